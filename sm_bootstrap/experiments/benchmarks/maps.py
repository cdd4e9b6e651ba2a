"""Maps from scans: look-alike corridors, exploring a flat and driving in it, and their cost."""

import time
import tracemalloc
from dataclasses import replace
from typing import Any

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.experiments.buildings import LIMITS, PERIOD, Base, flat, wander
from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.groups import SE2
from sm_bootstrap.navigation.floor import Floor
from sm_bootstrap.navigation.localisation import Localiser
from sm_bootstrap.navigation.occupancy import FREE, Grid
from sm_bootstrap.navigation.planar import as_xy, heading, place
from sm_bootstrap.navigation.routes import Ground
from sm_bootstrap.navigation.validation import mismatch
from sm_bootstrap.sim.world import World
from sm_bootstrap.slam.charting import map_log
from sm_bootstrap.slam.driver import Driver, Explorer
from sm_bootstrap.slam.localiser import ScanLocaliser
from sm_bootstrap.slam.survey import survey

#: Metres: closing loops has made a map worse if it adds more than a cell to the error.
_WORSE = 0.05


def run(evaluation: Evaluation) -> dict[str, Any]:
    alike = evaluation.map(
        look_alike, [(seed,) for seed in evaluation.seeds(full=50, quick=2, first=2000)]
    )
    flats = evaluation.map(explored, [(seed,) for seed in evaluation.seeds(full=5, quick=1)])
    sonars = evaluation.map(by_sonar, [(seed,) for seed in evaluation.seeds(full=5, quick=1)])
    evaluation.write_table("look_alike", alike)
    evaluation.write_table("flats", flats)
    usual, large = (cost(size) for size in (1, 2 if evaluation.quick else 10))
    return {
        "look-alike corridors": {
            **{f"median {key}": np.median([row[key] for row in alike]) for key in alike[0]},
            "made worse": sum(row["closed"] > row["open"] + _WORSE for row in alike),
        },
        "flats": {key: [row[key] for row in flats] for key in flats[0]},
        "sonars": {key: [row[key] for row in sonars] for key in sonars[0]},
        "large over usual": {key: large[key] / usual[key] for key in usual},
    }


def look_alike(seed: int) -> dict[str, float]:
    """The path's error by the wheels, with matched scans, and with closed loops too."""
    base = wander(np.random.default_rng(seed), legs=24)
    chain, model = base.chain(), base.model
    paths = {"wheels": model.trajectory(chain)}
    for name in ("open", "closed"):
        found = survey(chain, model, close_loops=name == "closed")
        paths[name] = found.poses if found else paths["wheels"]
    return {
        name: mismatch(SE2, path, np.array(base.poses), [slice(None)])
        for name, path in paths.items()
    }


def explored(seed: int, goals: int = 20) -> dict[str, float]:
    """Explore a flat, map it from the log, find the robot on that map, and go to random goals."""
    rng = np.random.default_rng(seed)
    base = Base(flat(rng), rng)
    base.walk(np.array([0.3, 0.3j, -0.3, 0]), stride=0.1)
    explorer = Explorer(_floor(base).lidar, LIMITS, base.pose)
    seconds = base.drive(explorer.twist, explorer.observe)
    floor, truth = _floor(base), Ground(_true_grid(base.world), LIMITS.radius)
    mapped = floor.grid.cells[floor.grid.index(truth.grid.centres(*np.nonzero(truth.free)))] == FREE

    driver = Driver(ScanLocaliser(floor), LIMITS)
    driver.observe(*base.move(np.zeros(2)), PERIOD)
    unaided = driver.localiser.found
    if not unaided:
        driver.localiser.reset(explorer.localiser.pose)
        driver.observe(*base.move(np.zeros(2)), PERIOD)
    spots, misses, ratios = truth.grid.centres(*np.nonzero(truth.gaps > 0.1)), [], []
    first, began = len(base.poses), time.process_time()
    for _ in range(goals):
        here = complex(place(base.pose))
        goal = complex(rng.choice(spots[np.abs(spots - here) > 1]))
        driver.go(goal)
        taken = base.drive(driver.twist, driver.observe)
        ratios.append(taken * LIMITS.speed / _shortest(truth, here, goal))
        misses.append(abs(place(base.pose) - goal))
    return {
        "seconds to explore": seconds,
        "found by one scan": unaided,
        "share mapped": mapped.mean(),
        "goals within 5 cm and twice the time": np.sum(
            (np.array(misses) < 0.05) & (np.array(ratios) <= 2)
        ),
        "worst miss": max(misses),
        "worst time ratio": max(ratios),
        "least gap": base.world.clearance(np.array(base.poses)[:, :2]).min(),
        "share of a core at 10 Hz": 10 * (time.process_time() - began) / (len(base.poses) - first),
    }


def by_sonar(seed: int) -> dict[str, float]:
    """Map a flat on 40 straight runs with five sonars and a compass, and localise on 12 more."""
    rng = np.random.default_rng(seed)
    base = Base(flat(rng), rng, beams=2, slip=0.01)
    ends: list[int] = []
    while len(ends) < 52:
        here, target = place(base.pose), rng.uniform(-0.5, 0.5, 2) * base.world.size[:2] @ [1, 1j]
        if base.world.clearance(as_xy(np.linspace(here, target, 80))).min() > LIMITS.radius:
            base.walk(np.array([target]), stride=0.08)
            ends.append(len(base.poses))
    truth, cones = np.array(base.poses), np.radians(np.add.outer(range(-90, 91, 45), [-10, 0, 10]))
    beams = as_xy(heading(truth)[:, None, None] * np.exp(1j * cones))
    ranges = base.world.cast(truth[:, None, None, :2], beams).min(axis=2).clip(0, 4)
    samples = np.hstack([rng.normal(ranges, 0.01), rng.normal(truth[:, 2:], 0.02)])
    chain, last = (
        replace(base.chain(), samples=samples, channel_names=tuple("abcdexy"), scans=()),
        ends[39],
    )
    chart, correction = map_log(chain.between(0, last), replace(base.model, sensors={}))
    localiser, found = Localiser(chart, correction.poses[-1]), []
    for row in range(last, len(chain)):
        localiser.update(chain.inputs[row], samples[row])
        found.append(place(localiser.steady))
    # The map as a whole may be turned and shifted against the room.
    ours, theirs = place(correction.poses), place(truth[:last])
    turn = np.exp(1j * np.angle(np.vdot(ours - ours.mean(), theirs - theirs.mean())))
    errors = np.abs((np.array(found) - ours.mean()) * turn + theirs.mean() - place(truth[last:]))
    return {"median error": float(np.median(errors)), "worst error": errors.max()}


def cost(size: int) -> dict[str, float]:
    """Of mapping ``size`` times the blocks, on a walk that is as many times as long."""
    base = wander(np.random.default_rng(0), 24 * size, *{1: (3, 2), 2: (4, 3), 10: (10, 6)}[size])
    chain, began = base.chain(), time.process_time()
    map_log(chain, base.model)
    seconds = time.process_time() - began
    tracemalloc.start()
    map_log(chain, base.model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"rows": len(chain), "CPU time": seconds, "memory": peak}


def _shortest(ground: Ground, start: complex, goal: complex) -> float:
    """The length of a route that is pulled tight, until the robot would graze the corners."""
    route, length = ground.route(start, goal), 0.0
    while len(route) > 1:
        lines = route[0] + (route[:, None] - route[0]) * np.linspace(0, 1, 200)
        farthest = max(np.flatnonzero(ground.gap(lines).min(axis=1) >= 0).max(initial=1), 1)
        route, length = route[farthest:], length + abs(route[farthest] - route[0])
    return length


def _floor(base: Base) -> Floor:
    floor = map_log(base.chain(), base.model)[0].floor
    assert floor is not None
    return floor


def _true_grid(world: World, resolution: float = 0.025) -> Grid:
    corner = -np.array(world.size[:2]) / 2 - 2 * resolution
    cells: Array = np.zeros((-2 * corner[::-1] / resolution).astype(int), np.int8)
    grid = Grid(cells, resolution, (corner[0], corner[1]))
    cells[world.clearance(as_xy(grid.centres(*np.indices(cells.shape)))) < -world.radius] = 100
    return grid
