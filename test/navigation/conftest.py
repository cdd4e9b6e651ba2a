import pytest

from sm_bootstrap.navigation.correction import correct
from sm_bootstrap.navigation.maps import build_map
from sm_bootstrap.sim.simulate import simulate
from sm_bootstrap.sim.world import Box, World, published_world


@pytest.fixture(scope="session")
def room():
    """Small, so that a short walk covers it, with a box between the start and the east wall."""
    box = Box((2.2, 0.0, 0.0), (1.0, 3.0, 2.0))
    lights = ((-3.0, 4.0, 0.0), (4.5, -4.5, 0.0))
    return World((11.0, 11.0, 11.0), [box], lights, permutation=published_world(1).permutation)


@pytest.fixture(scope="session")
def walk(room):
    return simulate("SE2", steps=700, actuator_noise=0.04, sensor_noise=0.01, world=room, seed=1)


@pytest.fixture(scope="session")
def correction(walk):
    return correct(walk.chain, walk.group, walk.matrix)


@pytest.fixture(scope="session")
def chart(walk, correction):
    return build_map(walk.chain, walk.group, walk.matrix, correction)
