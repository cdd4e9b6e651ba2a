"""From a log to how the robot moves."""

from collections.abc import Sequence
from dataclasses import replace

from sm_bootstrap.bootstrap.folding import fold_model
from sm_bootstrap.bootstrap.grounding import ground
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.bootstrap.sharpening import sharpened, worth_sharpening
from sm_bootstrap.bootstrap.units import facing_ahead, sided_as_named
from sm_bootstrap.bootstrap.verdict import with_steering_doubt
from sm_bootstrap.bootstrap.witness import cross_checked
from sm_bootstrap.chain import Chain, join
from sm_bootstrap.common import Progress, silent, small_algebra
from sm_bootstrap.errors import InputError
from sm_bootstrap.sensing.body import body_channels

GROUPS = ("auto", "SE2", "SE3")


@small_algebra()
def calibrate(
    log: Chain | Sequence[Chain],
    group: str = "auto",
    *,
    uninterpreted: bool = False,
    progress: Progress = silent,
) -> Model:
    """Find the group that a robot moves on, and the matrix from its inputs to its motion.

    ``log`` is one chain, or several of the same robot. A log that does not determine the answer
    gives a model that says so. ``uninterpreted`` ignores what a laser scan says about its geometry.
    """
    if group not in GROUPS:
        raise InputError(f"unknown group {group!r}; choose from {', '.join(GROUPS)}")
    chain = join(log)

    def solve(channels: Sequence[str]) -> Model:
        return _solved(_only(chain, channels), group, uninterpreted, progress)

    model = cross_checked(solve(chain.channel_names), chain, solve)
    return sided_as_named(facing_ahead(with_steering_doubt(model, chain), chain))


def _solved(chain: Chain, group: str, uninterpreted: bool, progress: Progress) -> Model:
    body = body_channels(chain)
    world = _only(chain, [name for name in chain.channel_names if name not in body])
    world = replace(world, scans=()) if uninterpreted else world
    model, case = fold_model(world, group, progress)
    notes = (f"Left out, as they sense the robot's own motion: {', '.join(body)}.",) if body else ()
    settings = {"group": group, "uninterpreted": uninterpreted, **model.settings}
    model = replace(model, notes=chain.notes + notes, settings=settings, sources=chain.sources)
    model = ground(model, chain, uninterpreted=uninterpreted, progress=progress)
    if case and worth_sharpening(case, model, world):
        return sharpened(model, case, world, progress)
    return model


def _only(chain: Chain, channels: Sequence[str]) -> Chain:
    """Without copying a long log whose channels are all wanted."""
    return chain if len(channels) == len(chain.channel_names) else chain.with_channels(channels)
