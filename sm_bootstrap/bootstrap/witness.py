"""Checking a model that may rest on dead reckoning against one from the other channels."""

import numpy as np

from sm_bootstrap.bootstrap.compare import turn_error
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.chain import Chain
from sm_bootstrap.sensing.reckoned import reckoned_channels

#: Two turn rows that are this many standard errors apart cannot both be right.
_APART = 3.0


def suspects_of(model: Model, chain: Chain) -> tuple[str, ...]:
    """The channels that may have misled a model. Only turn gains can be wrong in this way."""
    return () if model.verdict == "determined" and not _turns(model) else reckoned_channels(chain)


def cross_checked(model: Model, witness: Model | None, suspects: tuple[str, ...]) -> Model:
    """The ``witness``, which saw none of the suspect channels, if it knows better."""
    names = ", ".join(dict.fromkeys(name.partition(".")[0] for name in suspects))
    if witness is None or witness.verdict != "determined" or not _turns(witness):
        caveat = (
            f"Nothing else confirms {names}. If that comes from odometry or from a gyro, the "
            "result only repeats the gains that were assumed there."
        )
        return model if model.verdict == "undetermined" else model.noted(caveat)
    if model.verdict != "determined":
        return witness.noted(f"Left out, as the other channels give a clearer answer: {names}.")
    gap = turn_error(model.matrix, witness.matrix)
    errors = [np.linalg.norm(each.matrix_std[each.parent.space :]) for each in (model, witness)]
    if gap * np.linalg.norm(witness.matrix[witness.parent.space :]) < _APART * np.linalg.norm(
        errors
    ):
        return model
    return witness.noted(
        f"Left out, as the other channels show turn gains that differ by {gap:.1%}: {names}. "
        "That may come from odometry or from a gyro."
    )


def _turns(model: Model) -> bool:
    return bool(model.matrix[model.parent.space :].any())
