"""Drift correction, localisation and goal following, in simulation and on recordings."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from sm_bootstrap.agents.patterns import SimpleAligned
from sm_bootstrap.agents.strategy import Body
from sm_bootstrap.bootstrap.compare import align
from sm_bootstrap.calibration.calibrate import calibrate
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.experiments.navigation_truth import (
    ROBOTS,
    STEP,
    ShortestPaths,
    look_alike_run,
    position_error,
    similarity,
)
from sm_bootstrap.groups import SE2
from sm_bootstrap.logs.load import load_log
from sm_bootstrap.navigation.correction import correct
from sm_bootstrap.navigation.localisation import Localiser
from sm_bootstrap.navigation.maps import Map, build_map
from sm_bootstrap.navigation.navigator import Navigator
from sm_bootstrap.sim.simulate import Run, record, simulate

NOISE = 0.05
_BABBLE, _STARTS, _GOALS, _LARGE_MAPS = 1000, 10, 20, 10


def run(evaluation: Evaluation) -> dict[str, Any]:
    steps = 1500 if evaluation.quick else 5000
    jobs = [
        (seed, [*ROBOTS][seed % 2], steps)
        for seed in evaluation.seeds(full=20, quick=2, first=2000)
    ]
    worlds = evaluation.map(world, jobs)
    corrections = [row for each in worlds for row in each["corrections"]]
    if evaluation.data is not None and not evaluation.quick:
        logs = [
            (evaluation.data / "logs" / f"{name}.csv",) for name in ("woods", "plaza1", "intel")
        ]
        corrections += evaluation.map(recording, logs)
    large = [] if evaluation.quick else [(seed, robot) for seed, robot, _ in jobs[:_LARGE_MAPS]]
    trips = [row for each in worlds for row in each["trips"]]
    evaluation.write_table("corrections", corrections)
    evaluation.write_table("trips", trips)
    cases = dict.fromkeys(row["case"] for row in corrections)
    return {
        "correction": [_summary([r for r in corrections if r["case"] == case]) for case in cases],
        "localised within a step after 30 steps": np.mean([w["localised"] for w in worlds]),
        "goals": [
            {
                "robot": robot,
                "trips": len(own),
                "within half a step": np.mean([trip["miss"] < STEP / 2 for trip in own]),
                "median miss": np.median([trip["miss"] for trip in own]),
                "median path / shortest": np.median([trip["detour"] for trip in own]),
            }
            for robot in ROBOTS
            if (own := [trip for trip in trips if trip["robot"] == robot])
        ],
        "10,000 steps": evaluation.map(timing, large, resume=False),
        "CPU ms per plan": {
            name: 1e3 * np.percentile([trip["plan seconds"] for trip in trips], share)
            for name, share in (("median", 50), ("longest", 100))
        },
    }


def world(seed: int, robot: str, steps: int) -> dict[str, Any]:
    """Calibrate on the first steps in a world, map all of them, and put the map to use."""
    babble = simulate(ROBOTS[robot], steps=steps, step=STEP, noise=NOISE, seed=seed)
    chain, early = babble.chain, babble.chain.between(0, _BABBLE + 1)
    # Only the body frame and the unit of length, which no log can tell, come from the truth.
    matrix = align(calibrate(early, "SE2").matrix, babble.matrix)
    twin = look_alike_run(robot, seed)
    corrections = [
        _scored(f"{_BABBLE} steps", early, matrix, babble.poses[: len(early)])[0],
        _scored("look-alike places", twin.chain, twin.matrix, twin.poses)[0],
    ]
    score, correction = _scored(f"{steps} steps", chain, matrix, babble.poses)
    chart = build_map(chain, SE2, matrix, correction)
    rng = np.random.default_rng([seed, 6])
    trips = _trips(chart, correction.poses, babble, rng)
    return {
        "corrections": [{"seed": seed, **row} for row in (*corrections, score)],
        "trips": [{"seed": seed, "robot": robot, **trip} for trip in trips],
        "localised": [_localised(chart, correction.poses, babble, rng) for _ in range(_STARTS)],
    }


def timing(seed: int, robot: str) -> dict[str, Any]:
    """The CPU time of correcting a large map with the true matrix, and of plans on it."""
    babble = simulate(ROBOTS[robot], steps=10_000, step=STEP, noise=NOISE, seed=seed)
    score, correction = _scored(robot, babble.chain, babble.matrix, babble.poses)
    chart = build_map(babble.chain, SE2, babble.matrix, correction)
    trips = _trips(chart, correction.poses, babble, np.random.default_rng(seed))
    return score | {"longest plan, ms": 1e3 * max(trip["plan seconds"] for trip in trips)}


def recording(path: Path) -> dict[str, Any]:
    chain = load_log(path)
    truth = np.genfromtxt(path.with_suffix(".truth.csv"), delimiter=",", skip_header=1)[:, 1:]
    return {"seed": 0, **_scored(path.stem, chain, calibrate(chain, "SE2").matrix, truth)[0]}


def _scored(case: str, chain: Chain, matrix: Array, truth: Array) -> tuple[dict[str, Any], Any]:
    start = time.thread_time()
    correction = correct(chain, SE2, matrix)
    seconds = time.thread_time() - start
    before = position_error(SE2.fold(chain.steps @ matrix.T, chain.starts), truth)
    after = position_error(correction.poses, truth)
    row = {"case": case, "dead reckoning": before, "corrected": after, "seconds": seconds}
    return row | {"accepted": bool(correction.accepted)}, correction


def _summary(rows: list[dict[str, Any]]) -> dict[str, Any]:
    before, after = (
        np.array([row[key] for row in rows]) for key in ("dead reckoning", "corrected")
    )
    ratios = (after + 1e-9) / (before + 1e-9)
    return {
        "case": rows[0]["case"],
        "runs": len(rows),
        "refused": sum(not row["accepted"] for row in rows),
        "dead reckoning": np.median(before),
        "corrected": np.median(after),
        "median ratio": np.median(ratios),
        "over a third": int(np.sum(ratios > 1 / 3)),
        "worst ratio": ratios.max(),
        "CPU seconds": np.median([row["seconds"] for row in rows]),
    }


def _trips(chart: Map, poses: Array, babble: Run, rng: np.random.Generator) -> list[dict[str, Any]]:
    """From one random anchor to the next. The goal is where the robot truly was at that anchor."""
    simulator, paths, trips = babble.simulator, ShortestPaths(babble.world), []
    navigator = Navigator(chart, start=poses[-1])
    for anchor in rng.permutation(len(chart.anchors))[:_GOALS]:
        goal = babble.poses[abs(poses - chart.anchors[anchor]).sum(axis=1).argmin(), :2]
        navigator.go(anchor)
        start = time.thread_time()
        navigator.plan()
        seconds, way = time.thread_time() - start, [simulator.pose[:2]]
        while (control := navigator.control()) is not None:
            share = simulator.move(control)
            navigator.observe(share * control, simulator.sense(), share < 1)
            way.append(simulator.pose[:2])
        length = np.linalg.norm(np.diff(way, axis=0), axis=1).sum()
        miss, detour = np.linalg.norm(way[-1] - goal), length / paths.length(way[0], goal)
        trips.append(
            {"state": navigator.state, "miss": miss, "detour": detour, "plan seconds": seconds}
        )
    return trips


def _localised(chart: Map, poses: Array, babble: Run, rng: np.random.Generator) -> bool:
    """Whether 30 steps of babbling from any free pose in the room show where the robot is."""
    simulator, half = babble.simulator, np.array(babble.world.size[:2]) / 2
    places = rng.uniform(-half, half, (100, 2))
    heading = SE2.exp([0, 0, rng.uniform(-np.pi, np.pi)])[2:]
    simulator.reset(np.r_[places[babble.world.clearance(places) > 0][0], heading])
    # A reset restarts the noise, so each walk skips ahead to noise of its own.
    for _ in range(rng.integers(1, 200)):
        simulator.sense()
    body = Body(len(chart.input_names), len(chart.channel_names), STEP)
    walk, localiser = record(simulator, SimpleAligned(body, rng), 30), Localiser(chart)
    for executed, sample in zip(walk.chain.steps, walk.chain.samples, strict=True):
        localiser.update(executed, sample)
    found = similarity(poses, babble.poses)(localiser.pose)
    return bool(np.linalg.norm(found - walk.poses[-1, :2]) < STEP)
