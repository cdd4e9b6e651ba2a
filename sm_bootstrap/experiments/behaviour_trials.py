"""One seed of each learned behaviour, judged against the simulator's truth."""

import numpy as np

from sm_bootstrap.agents.follow import Follow
from sm_bootstrap.agents.places import Places
from sm_bootstrap.agents.servo import Servo
from sm_bootstrap.common import Array
from sm_bootstrap.experiments.floor_plans import STEP, FloorPlan, scrambled_run
from sm_bootstrap.groups import SE2
from sm_bootstrap.sim.simulate import Run, record
from sm_bootstrap.sim.world import World

#: The most steps that any trial gets, babbling included.
MOST_STEPS = 8000
#: Steps to reach a wall once babbling has ended, and then for the lap.
_APPROACH, _LAP = 100, 900
#: In metres: how far a lap may stray from the walls, and a place from the true one.
_STRAY, _MISPLACED = 1.3, 0.8


def follow_walls(world: World, seed: int, closed_loop: bool = True) -> Run:
    """The part of a run in which the robot should be going round."""
    run = scrambled_run("follow", world, seed, _APPROACH, closed_loop=closed_loop)
    assert isinstance(run.strategy, Follow)
    while run.strategy.learned_at is None or run.strategy.row < run.strategy.learned_at + _APPROACH:
        record(run.simulator, run.strategy, _APPROACH)
    return record(run.simulator, run.strategy, _LAP)


def completes_lap(run: Run) -> bool:
    """Whether it goes right round the middle, near the walls and without touching one."""
    x, y = run.poses[:, :2].T
    angles = np.unwrap(np.arctan2(y, x))
    closing = np.flatnonzero(np.abs(angles - angles[0]) >= 2 * np.pi)
    if not len(closing):
        return False
    gaps = run.world.clearance(run.poses[: closing[0], :2])
    return bool(gaps.min() > 1e-3 and gaps.max() + run.world.radius < _STRAY)


def has_true_graph(run: Run, plan: FloorPlan) -> bool:
    """Whether exploring ended, with every arrival at the right place and exactly the true ways."""
    assert isinstance(run.strategy, Places)
    graph = run.strategy.graph
    visits = [run.poses[place.rows, None, :2] for place in graph.places]
    farthest = [np.linalg.norm(spots - plan.places, axis=2).max(axis=0) for spots in visits]
    true = [int(distances.argmin()) for distances in farthest]
    return (
        len(run.chain) <= MOST_STEPS
        and sorted(true) == list(range(len(plan.places)))
        and all(distances.min() < _MISPLACED for distances in farthest)
        and sorted(sorted((true[a], true[b])) for a, b in graph.edges)
        == sorted(map(sorted, plan.links))
    )


def servo_misses(run: Run) -> Array:
    """How many steps from the remembered pose each return ends, if it began a full step away."""
    assert isinstance(run.strategy, Servo) and run.chain.blocked is not None
    goals, ends = np.reshape(run.strategy.returns, (-1, 2)).T
    offsets = SE2.log(SE2.between(run.poses[goals], run.poses[ends]))
    matrix = run.matrix
    if not matrix[1].any():  # A base that cannot go sideways is charged as much as for going on.
        matrix = np.column_stack([matrix, [0, np.linalg.norm(matrix[0]), 0]])
    misses = np.linalg.norm(offsets @ np.linalg.pinv(matrix).T, axis=1) / STEP
    return misses[~run.chain.blocked[goals + 1]]
