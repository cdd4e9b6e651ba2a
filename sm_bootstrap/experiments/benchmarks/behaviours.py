"""Learned wall following, graphs of places and servoing, with channels and motors scrambled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from sm_bootstrap.agents.places import Places
from sm_bootstrap.errors import InputError
from sm_bootstrap.experiments import behaviour_trials as trials
from sm_bootstrap.experiments.floor_plans import (
    STEP,
    FloorPlan,
    figure_of_eight,
    room,
    scrambled_run,
    tee,
)
from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.experiments.time_loop import gradient_error
from sm_bootstrap.report.style import BLUE, FAINT, RED, drawing
from sm_bootstrap.sim.nuisances import invertible
from sm_bootstrap.sim.simulate import Run

_Planner = Callable[[np.random.Generator], FloorPlan]


def run(evaluation: Evaluation) -> dict[str, Any]:
    seeds = evaluation.seeds(full=20, quick=3)
    rows = evaluation.map(_trial, [(seed,) for seed in seeds])
    evaluation.write_table("seeds", rows)
    _draw(evaluation, seeds[0])

    def column(name: str) -> list[Any]:
        return [row[name] for row in rows]

    rates = ("lap", "open_loop_lap", "topology", "looped_topology", "servo", "differential_servo")
    return {
        **{f"{name}_rate": np.mean(column(name)) for name in rates},
        "servo_miss": np.median(column("servo_miss")),
        "mixing_change": max(column("mixing_change")),
        "gradient_error": max(column("gradient_error")),
        "seeds": len(seeds),
    }


def _trial(seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    world = room(rng).world
    servoing = scrambled_run("servo", world, seed, trials.MOST_STEPS, "omnidirectional")
    mixing = invertible(len(servoing.chain.channel_names), rng)
    mixed = scrambled_run("servo", world, seed, trials.MOST_STEPS, "omnidirectional", mixing)
    misses = trials.servo_misses(servoing)
    two_wheeled = trials.servo_misses(scrambled_run("servo", world, seed, trials.MOST_STEPS))
    return {
        "seed": seed,
        "lap": _laps(seed, closed_loop=True),
        "open_loop_lap": _laps(seed, closed_loop=False),
        "topology": _maps(tee, seed),
        "looped_topology": _maps(figure_of_eight, seed),
        "servo": np.mean(misses < 0.1),
        "differential_servo": np.mean(two_wheeled < 0.1),
        "servo_miss": np.median(misses),
        "mixing_change": _command_change(servoing, mixed),
        "gradient_error": gradient_error(rng),
    }


def _laps(seed: int, closed_loop: bool) -> bool:
    with suppress(InputError):  # A robot that fails to learn has failed the trial.
        world = room(np.random.default_rng(seed)).world
        return trials.completes_lap(trials.follow_walls(world, seed, closed_loop))
    return False


def _maps(planner: _Planner, seed: int) -> bool:
    with suppress(InputError):
        return trials.has_true_graph(*_explore(planner, seed))
    return False


def _explore(planner: _Planner, seed: int) -> tuple[Run, FloorPlan]:
    plan = planner(np.random.default_rng(seed))
    return scrambled_run("places", plan.world, seed, trials.MOST_STEPS), plan


def _command_change(first: Run, second: Run) -> float:
    """The largest difference between the commands of two runs, in steps."""
    ours, theirs = (np.asarray(each.chain.scheduled) for each in (first, second))
    shared = min(len(ours), len(theirs))
    return float(np.abs(ours[:shared] - theirs[:shared]).max() / STEP)


def _draw(evaluation: Evaluation, seed: int) -> None:
    with suppress(InputError), drawing(13, 3.2) as figure:
        lap, *maps = figure.subplots(1, 3)
        _draw_run(lap, trials.follow_walls(tee(np.random.default_rng(seed)).world, seed), 0)
        lap.set_title("Learned wall following")
        for axes, planner in zip(maps, (tee, figure_of_eight), strict=True):
            explored = _explore(planner, seed)[0]
            assert isinstance(explored.strategy, Places)
            _draw_run(axes, explored, explored.strategy.learned_at or 0)
            graph = explored.strategy.graph
            spots = explored.poses[[place.rows[0] for place in graph.places], :2]
            for edge in graph.edges:
                axes.plot(*spots[list(edge)].T, "o--", color=RED, linewidth=1)
            axes.set_title(f"{len(spots)} places on {len(graph.paths)} paths")
        evaluation.write_figure("behaviours", figure)


def _draw_run(axes: Axes, run: Run, learned_at: int) -> None:
    """The babbling faintly, and what came after it in full."""
    for box in run.world.boxes:
        (x, y, _), (width, depth, _) = box.centre, box.size
        axes.add_patch(Rectangle((x - width / 2, y - depth / 2), width, depth, color=FAINT))
    axes.plot(*run.poses[:learned_at, :2].T, color=FAINT, linewidth=0.3)
    axes.plot(*run.poses[learned_at:, :2].T, color=BLUE, linewidth=1)
    x, y, _ = np.divide(run.world.size, 2)
    axes.set(xlim=(-x, x), ylim=(-y, y), aspect=1, xlabel="metres")
    axes.spines[:].set_visible(True)
