"""The sphere robot under Sox: floor covered, limit cycles, paths and phase portraits (MuJoCo)."""

from typing import Any

import numpy as np

from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.experiments.rolling import Roll, roll, roll_at_random
from sm_bootstrap.experiments.time_loop import gradient_error
from sm_bootstrap.report.style import BLUE, FAINT, drawing
from sm_bootstrap.sim.physics.engine import TICK

#: The length of a run, and of its end, on which cycles are judged.
SECONDS, SETTLED = 200, 80
#: How long each random command is held. Random commands get the best of these.
HOLDS = (0.1, 0.3, 1.0)
#: Ground, model rate and controller rate. After the first, these are the published experiments.
CASES = {
    "flat": ("flat", 0.1, 0.1),
    "pipe": ("pipe", 0.0, 0.0),
    "basin": ("basin", 0.0, 0.0),
    "learning_basin": ("basin", 0.3, 0.3),
    "ellipse": ("ellipse", 1.0, 0.0),
}
#: A circle is steady if the spread of its radius is below this share of the mean.
_STEADY = 0.05
#: Only every so many ticks is drawn.
_STRIDE = 5


def run(evaluation: Evaluation) -> dict[str, Any]:
    seeds = evaluation.seeds(full=20, quick=2)
    trials = evaluation.map(_trial, [(seed, seed == seeds[0]) for seed in seeds])
    rows = [row for row, _ in trials]
    evaluation.write_table("seeds", rows)
    _draw(evaluation, trials[0][1])

    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    random_areas = {f"{hold:g} s": columns[f"area_held_{hold:g}"].mean() for hold in HOLDS}

    def medians(case: str) -> dict[str, Any]:
        names = (name for name in columns if name.startswith(f"{case}_"))
        return {name.removeprefix(f"{case}_"): np.median(columns[name]) for name in names}

    def circling(case: str) -> dict[str, Any]:
        return medians(case) | {"steady_rate": np.mean(columns[f"{case}_radius_spread"] < _STEADY)}

    return {
        "coverage_ratio": columns["area"].mean() / max(random_areas.values()),
        "area": columns["area"].mean(),
        "random_area": random_areas,
        "pipe": medians("pipe") | {"cycle_rate": np.mean(columns["pipe_periodicity"] > 0.9)},
        "basin": circling("basin"),
        "learning_basin": circling("learning_basin"),
        "gradient_error": columns["gradient_error"].max(),
        "seeds": len(seeds),
    }


def _trial(seed: int, drawn: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    """One seed's measures, and its tracks if they are to be drawn."""
    rolls = {
        name: roll(ground, SECONDS, seed, *rates)
        for name, (ground, *rates) in CASES.items()
        if drawn or name != "ellipse"
    }
    pipe = rolls["pipe"].last(SETTLED)
    row = {
        "seed": seed,
        "area": rolls["flat"].area,
        **{f"area_held_{hold:g}": roll_at_random(rolls["flat"], hold, seed).area for hold in HOLDS},
        "pipe_periodicity": pipe.periodicity,
        "pipe_speed": abs(pipe.velocities[:, 1].mean()),
        "pipe_widest_swing": np.abs(rolls["pipe"].positions[:, 0]).max(),
        "pipe_last_swing": np.abs(pipe.positions[:, 0]).max(),
        "gradient_error": gradient_error(np.random.default_rng(seed)),
    }
    for name in "basin", "learning_basin":
        radii = rolls[name].last(SETTLED).radii
        row |= {f"{name}_radius": radii.mean(), f"{name}_radius_spread": radii.std() / radii.mean()}
    return row, {name: _track(each) for name, each in rolls.items() if drawn}


def _track(rolled: Roll) -> Any:
    return np.hstack([rolled.positions, rolled.velocities])[::_STRIDE]


def _draw(evaluation: Evaluation, tracks: dict[str, Any]) -> None:
    """The whole of each run faintly, and its settled end in full."""
    with drawing(16, 9) as figure:
        for column, (name, track) in zip(
            figure.subplots(3, len(tracks)).T, tracks.items(), strict=True
        ):
            x, y, vx, _ = np.transpose(track)
            ground, model_rate, controller_rate = CASES[name]
            away = (x, "x (m)") if ground == "pipe" else (np.hypot(x, y), "radius (m)")
            plots = (
                (x, y, "x (m)", "y (m)"),
                (x, vx, "x (m)", "velocity along x (m/s)"),
                (np.arange(len(x)) * TICK * _STRIDE, away[0], "time (s)", away[1]),
            )
            settled = slice(-round(SETTLED / TICK / _STRIDE), None)
            for axes, (across, up, xlabel, ylabel) in zip(column, plots, strict=True):
                axes.plot(across, up, color=FAINT, linewidth=0.4)
                axes.plot(across[settled], up[settled], color=BLUE, linewidth=0.6)
                axes.set(xlabel=xlabel, ylabel=ylabel)
            column[0].set_title(f"{ground}, rates {model_rate:g} and {controller_rate:g}")
            if ground != "pipe":
                column[0].set_aspect(1, adjustable="datalim")
        evaluation.write_figure("sphere", figure)
