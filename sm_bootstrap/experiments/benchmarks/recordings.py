"""Calibration of public recordings of real robots, against their known answers."""

from typing import Any

from sm_bootstrap.errors import InputError
from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.experiments.known_answers import TARGETS, score_recording


def run(evaluation: Evaluation) -> dict[str, Any]:
    """They run one after another, since each is timed and uses all cores."""
    folder = evaluation.recordings()
    names = [name for name in TARGETS if (folder / name).exists()]
    if not names:
        raise InputError(f"{folder} holds none of the recordings, such as {next(iter(TARGETS))}")
    rows = []
    for done, name in enumerate(names[:4] if evaluation.quick else names):
        evaluation.progress(name, done / len(names))
        rows.append(score_recording(folder / name) | {"target": TARGETS[name]})
    evaluation.write_table("recordings", rows)
    return {"recordings": rows}
