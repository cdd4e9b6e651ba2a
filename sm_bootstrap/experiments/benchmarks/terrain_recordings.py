"""Telling a real robot's grounds apart, and steering by their gains (BorealTC)."""

from functools import lru_cache
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold

from sm_bootstrap.chain import Chain
from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.experiments.terrain_scores import accuracies, clustering, named, tally
from sm_bootstrap.logs.load import load_log
from sm_bootstrap.report.style import BLUE, FAINT, RED, drawing
from sm_bootstrap.report.terrain import draw_confusion
from sm_bootstrap.terrain.folders import labelled_logs
from sm_bootstrap.terrain.recogniser import UNKNOWN, Recogniser, learn_terrain
from sm_bootstrap.terrain.turning import turns
from sm_bootstrap.terrain.windows import steps_of, times_of

#: The protocol of LaRocque and others (2024), and the accuracy of their CNN under it.
PART, WINDOW, FOLDS, PUBLISHED = 5.0, 1.7, 5, 0.9396
#: Seconds between the windows that are scored.
HOP = 0.3
YAW_RATE = "s_gyro_z"
STEERINGS = ("one gain", "recognised", "true labels")

Logs = dict[str, list[Chain]]


def run(evaluation: Evaluation) -> dict[str, Any]:
    """The folder of recordings holds a folder of runs for each ground."""
    folder = evaluation.recordings()
    grounds = list(labelled_logs(folder))
    splits = [
        (s, k) for s in evaluation.seeds(1, 1) for k in range(1 if evaluation.quick else FOLDS)
    ]
    results: dict[str, Any] = {"published": PUBLISHED}
    with drawing(14, 4.4) as figure:
        *squares, bars = figure.subplots(1, 3)
        for axes, unit in zip(squares, ("parts", "runs"), strict=True):
            folds = evaluation.map(
                _fold, [(folder, unit, *split) for split in splits], resume=False
            )
            counts = np.sum([counts for counts, _ in folds], axis=0)
            results[unit] = accuracies(counts) | {"learning_seconds": max(s for _, s in folds)}
            draw_confusion(axes, counts / counts.sum(axis=1)[:, None], grounds, f"{unit} held out")
        if YAW_RATE in _runs(folder)[grounds[0]][0].channel_names:
            errors = np.vstack(evaluation.map(_heading, [(folder, *split) for split in splits]))
            spread = np.degrees(np.sqrt(np.mean(errors**2, axis=0)))
            results["heading"] = [
                {"gains": name, "error_degrees": error, "cut": 1 - error / spread[0]}
                for name, error in zip(STEERINGS, spread, strict=True)
            ]
            bars.bar(STEERINGS, spread, color=[RED, BLUE, FAINT])
            bars.set(title=f"heading error after {PART:g} s", ylabel="degrees, RMS")
        evaluation.write_figure("terrain-recordings", figure)
    if not evaluation.quick:
        if len(grounds) > 2:
            shares = evaluation.map(_unlearned, [(folder, ground) for ground in grounds])
            results["unknown_when_left_out"] = dict(zip(grounds, shares, strict=True))
        found = evaluation.map(_clusters, [(folder, len(grounds)), (folder, None)])
        results["clustering"] = dict(zip(("counted", "uncounted"), found, strict=True))
    return results


@lru_cache(1)
def _runs(folder: Path) -> Logs:
    return {name: [load_log(path) for path in own] for name, own in labelled_logs(folder).items()}


def _parts(log: Chain) -> list[Chain]:
    times = times_of(log)
    ends = np.searchsorted(times, np.arange(times[0], times[-1], PART) - 1e-6).tolist()
    return list(map(log.between, ends, ends[1:]))


def _split(folder: Path, unit: str, seed: int, fold: int) -> tuple[Logs, Logs]:
    """The logs to learn from, and those to score."""
    runs = _runs(folder)
    units = [
        (name, piece)
        for name, own in runs.items()
        for log in own
        for piece in (_parts(log) if unit == "parts" else [log])
    ]
    labels = [name for name, _ in units]
    sides = list(StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(labels, labels))[
        fold
    ]
    learned, held = (
        {g: [units[k][1] for k in side if labels[k] == g] for g in runs} for side in sides
    )
    return learned, held


def _fold(folder: Path, unit: str, seed: int, fold: int) -> tuple[Any, float]:
    learned, held = _split(folder, unit, seed, fold)
    began = process_time()
    recogniser = learn_terrain(learned, WINDOW)
    seconds = process_time() - began
    return tally({name: named(recogniser, own, HOP) for name, own in held.items()}), seconds


def _heading(folder: Path, seed: int, fold: int) -> Any:
    """For each part of the held-out runs, the heading error under each of ``STEERINGS``."""
    learned, held = _split(folder, "runs", seed, fold)
    channels = [name for name in next(iter(learned.values()))[0].channel_names if name != YAW_RATE]
    recogniser = learn_terrain(learned, WINDOW, channels=channels, yaw_rate=YAW_RATE)
    return np.vstack(
        [_misses(recogniser, log, k) for k, own in enumerate(held.values()) for log in own]
    )


def _misses(recogniser: Recogniser, log: Chain, ground: int) -> Any:
    """Each row is reckoned with the gains from the last window that ended before it."""
    assert recogniser.turning is not None
    inputs, times = recogniser.windows.inputs, times_of(log)
    rows = np.r_[0, recogniser.windows.every(log, HOP)]
    gains = recogniser.turn_gains(recogniser.probabilities(log, rows))[0]
    latest = gains[np.searchsorted(rows, np.arange(len(log)), "right") - 1]
    steps = steps_of(log, inputs)
    true = turns(log, inputs, YAW_RATE, PART)[:, -1]
    ends = times[0] + PART * np.arange(len(true) + 1)
    reckoned = (
        np.diff(np.interp(ends, times, np.sum(steps * each, axis=1).cumsum()))
        for each in (recogniser.turning.common, latest, recogniser.turning.gains[ground])
    )
    return np.column_stack([turn - true for turn in reckoned])


def _unlearned(folder: Path, ground: str) -> float:
    runs = _runs(folder)
    recogniser = learn_terrain({name: own for name, own in runs.items() if name != ground}, WINDOW)
    names = named(recogniser, runs[ground], WINDOW)
    return names.count(UNKNOWN) / len(names)


def _clusters(folder: Path, count: int | None) -> dict[str, float]:
    return clustering(_runs(folder), count)
