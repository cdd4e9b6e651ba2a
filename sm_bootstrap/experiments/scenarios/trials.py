"""The jobs of the scenarios: one condition in the world of one seed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sm_bootstrap.agents.patterns import Returning
from sm_bootstrap.agents.registry import strategy_class
from sm_bootstrap.bootstrap import compare
from sm_bootstrap.bootstrap.classifier import classify
from sm_bootstrap.bootstrap.swarm import swarm
from sm_bootstrap.common import Array
from sm_bootstrap.experiments.scenarios.conditions import Condition
from sm_bootstrap.groups import SE2
from sm_bootstrap.mapping.anchors import AnchorMap, Neighbourhoods
from sm_bootstrap.mapping.hypothesis import Hypothesis
from sm_bootstrap.mapping.published import Conflict
from sm_bootstrap.sim.sensors import read_all
from sm_bootstrap.sim.simulate import Run, simulate
from sm_bootstrap.sim.simulator import make_sensors
from sm_bootstrap.sim.world import World, published_world

STAGES = 20


def classification(
    condition: Condition, hypotheses: Sequence[Hypothesis], seed: int
) -> dict[str, Any]:
    """With each hypothesis as the true robot: all conflicts, the winner's odds, a map's size."""
    conflicts, claims, sizes = [], [], []
    rng = np.random.default_rng([seed, 6])
    for truth in hypotheses:
        run = _babble(condition, truth, seed)
        if condition.conflict == "truth":
            conflicts.append(np.array([baseline(run, each) for each in hypotheses]))
        else:
            measure = _measure(condition, seed)
            result = classify(run.chain, hypotheses, measure, step=condition.step)
            conflicts.append(result.conflicts)
            claims.append(result.confidence)
        # The published sizes are means over all hypotheses' maps, for which a random one stands.
        other = hypotheses[int(rng.integers(len(hypotheses)))]
        hoods = AnchorMap.from_chain(run.chain, other, condition.step).neighbourhoods()
        samples = np.count_nonzero(hoods.members < len(run.chain))
        sizes.append((len(hoods.offsets) - 1, samples, len(hoods.members)))
    return {"conflicts": conflicts, "claims": claims, "sizes": sizes}


def optimisation(condition: Condition, truth: Hypothesis, seed: int) -> dict[str, float]:
    """How far the swarm ends from one true robot."""
    found = swarm(
        _babble(condition, truth, seed).chain,
        truth.group.name,
        condition.algebra,
        condition.particles,
        condition.iterations,
        conflict=_measure(condition, seed),
        step=condition.step,
        seed=seed,
    ).hypothesis.matrix
    return {
        "delta": compare.commutativity_delta(found, truth.matrix, aligned=False),
        "aligned_delta": compare.commutativity_delta(found, truth.matrix),
        "turn_error": compare.turn_error(found, truth.matrix),
    }


def baseline(run: Run, hypothesis: Hypothesis) -> float:
    """How far the data points are from what the noise-free world has at their folded poses."""
    fold = AnchorMap.from_chain(run.chain, hypothesis)
    poses, obstructions = map(hypothesis.group.as_spatial, (fold.poses, fold.obstructions))
    expected = read_all(run.simulator.sensors, run.world, poses)
    both = np.isfinite(expected) & np.isfinite(run.chain.samples)
    misses = np.subtract(expected, run.chain.samples, where=both, out=np.zeros(both.shape))
    wrong = np.r_[~_free(run.world, poses), _free(run.world, obstructions)]
    return float(np.square(misses).sum(axis=1).mean() + wrong.mean())


def displacement(condition: Condition, seed: int) -> Array:
    """The conflict of a grid of data points, as every other one moves away by up to a step."""
    world, step = published_world(seed), condition.step
    count = int(world.size[0] / step) + 1
    cells = np.indices((count, count)).reshape(2, -1).T
    poses = np.tile(SE2.identity, (len(cells), 1))
    poses[:, :2] = step * (cells - (count - 1) / 2)
    spatial = SE2.as_spatial(poses)
    values = read_all(make_sensors(condition.sensor_names), world, spatial)
    if condition.occupancy:
        values = np.column_stack([values, _free(world, spatial)])
    angles = np.random.default_rng([seed, 5]).uniform(0, 2 * np.pi, len(cells))
    shift = np.zeros_like(poses)
    shift[:, 0], shift[:, 1] = step * np.cos(angles), step * np.sin(angles)
    shift[cells.sum(axis=1) % 2 == 0] = 0
    measure, plane = condition.measure(seed), Hypothesis(SE2, np.eye(3))
    everyone, conflicts = np.arange(len(cells)), []
    for share in np.linspace(0, 1, STAGES + 1):
        hood = Neighbourhoods(poses + share * shift, everyone, np.array([0, len(cells)]), everyone)
        errors, counts = measure.errors(hood, values, plane, step)
        conflicts.append((errors.sum(axis=0) / np.maximum(counts.sum(axis=0), 1)).sum())
    return np.array(conflicts)


def _babble(condition: Condition, truth: Hypothesis, seed: int) -> Run:
    there_and_back = issubclass(strategy_class(condition.pattern), Returning)
    return simulate(
        truth,
        condition.pattern,
        condition.steps * (2 if there_and_back else 1),
        condition.step,
        actuator_noise=condition.actuator_noise,
        sensor_noise=condition.sensor_noise,
        sensors=condition.sensor_names,
        seed=seed,
    )


def _measure(condition: Condition, seed: int) -> str | Conflict:
    return "predictive" if condition.conflict == "predictive" else condition.measure(seed)


def _free(world: World, poses: Array) -> Array:
    """A blocked step ends in contact, which rounding must not turn into a collision."""
    return world.clearance(poses[:, :3]) > -1e-6
