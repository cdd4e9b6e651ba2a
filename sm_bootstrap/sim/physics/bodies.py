"""The bodies with real physics, by name."""

from collections.abc import Callable
from functools import partial

from sm_bootstrap.sim.physics.sphere import GROUNDS, Sphere
from sm_bootstrap.sim.physics.wheeled import Wheeled
from sm_bootstrap.sim.simulator import Simulator

BODIES: dict[str, Callable[..., Simulator]] = {
    "wheeled": Wheeled,
    "sphere": Sphere,
    **{f"sphere:{ground}": partial(Sphere, ground) for ground in GROUNDS},
}
