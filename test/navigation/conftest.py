import numpy as np
import pytest

from sm_bootstrap.experiments.buildings import Base, flat
from sm_bootstrap.navigation.correction import correct
from sm_bootstrap.navigation.maps import build_map
from sm_bootstrap.sim.simulate import simulate
from sm_bootstrap.sim.world import Box, World, published_world
from sm_bootstrap.slam.charting import map_log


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


@pytest.fixture(scope="session")
def toured():
    """A base with a lidar that has been round the larger room of a flat."""
    rng = np.random.default_rng(0)
    base = Base(flat(rng), rng)
    base.walk(np.array([0.6 + 0.6j, 0.6 - 1.3j, -1.2 - 1.2j, -1.6, -3.0, 0]), stride=0.15)
    return base


@pytest.fixture(scope="session")
def plan(toured):
    return map_log(toured.chain(), toured.model)[0]
