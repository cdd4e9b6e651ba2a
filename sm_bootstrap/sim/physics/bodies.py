"""The bodies that are more than a matrix, by name."""

from collections.abc import Callable
from functools import partial

from sm_bootstrap.sim.mounted import Arm, PanTilt
from sm_bootstrap.sim.physics import quadruped
from sm_bootstrap.sim.physics.sphere import GROUNDS, Sphere
from sm_bootstrap.sim.physics.wheeled import Wheeled
from sm_bootstrap.sim.simulator import Simulator

BODIES: dict[str, Callable[..., Simulator]] = {
    "wheeled": Wheeled,
    "sphere": Sphere,
    **{f"sphere:{ground}": partial(Sphere, ground) for ground in GROUNDS},
    "quadruped": quadruped.Quadruped,
    **{f"quadruped:{name}": partial(quadruped.Quadruped, name) for name in quadruped.GROUNDS},
    "bounding": quadruped.Bounding,
    **{f"bounding:{name}": partial(quadruped.Bounding, name) for name in quadruped.GROUNDS},
    "arm": Arm,
    "arm:prism": partial(Arm, prism=11.4, after=500),
    "pan_tilt": PanTilt,
}
