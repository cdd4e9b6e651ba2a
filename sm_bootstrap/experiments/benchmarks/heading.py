"""The echo-state actor-critic learning to hold a heading, on legs and on wheels (MuJoCo)."""

from typing import Any

import numpy as np

from sm_bootstrap.agents.echo_state import Critic
from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.report.style import BLUE, FAINT, RED, drawing
from sm_bootstrap.sim.simulate import simulate
from sm_bootstrap.sim.world import World

#: The published noise of the compass, target and steps; and our aim for the error, in degrees.
NOISE, TARGET, PUBLISHED_STEPS, AIM = 0.05, 135.0, 14_400, 20
#: The steps of a run, and of its end, on which it is scored.
STEPS, SCORED = 3600, 400
#: The robot, the strategy's settings, and the share of the seeds and of the steps.
CASES: dict[str, tuple[str, dict[str, Any], int, int]] = {
    "quadruped": ("bounding", {}, 1, 1),
    "quadruped, as published": ("bounding", {"published": True, "learning": 2400}, 4, 1),
    "wheeled base": ("wheeled", {}, 2, 3),
}
_BLOCK = 100


def run(evaluation: Evaluation) -> dict[str, Any]:
    seeds, steps = evaluation.seeds(full=20, quick=2), STEPS // (3 if evaluation.quick else 1)
    rows = []
    with drawing(12, 4.2) as figure:
        learning, paths = figure.subplots(1, 2, width_ratios=[2, 1])
        for (case, (*_, fewer, shorter)), colour in zip(
            CASES.items(), (BLUE, RED, FAINT), strict=True
        ):
            length = min(steps, STEPS // shorter)
            trials = evaluation.map(_trial, [(case, length, seed) for seed in seeds[::fewer]])
            errors, falls, tracks = (np.array(part) for part in zip(*trials, strict=True))
            curves = errors.reshape(len(trials), -1, _BLOCK).mean(axis=2)
            final = errors[:, -SCORED:].mean(axis=1)
            under = np.flatnonzero(curves.mean(axis=0) < AIM)
            rows.append(
                {
                    "case": case,
                    "steps": length,
                    "seeds": len(trials),
                    "within_aim": int(np.sum(final < AIM)),
                    "error_degrees": final.mean(),
                    "worst": final.max(),
                    "steps_to_aim": _BLOCK * (under[0] + 1) if len(under) else None,
                    "falls_at_first": falls[:, :_BLOCK].mean(),
                    "falls_at_last": falls[:, -SCORED:].mean(),
                }
            )
            ends = _BLOCK * np.arange(1, curves.shape[1] + 1)
            learning.plot(ends, curves.mean(axis=0), color=colour, label=case)
            learning.fill_between(
                ends, curves.min(axis=0), curves.max(axis=0), color=colour, alpha=0.15, lw=0
            )
            for track in tracks if case == "quadruped" else ():
                paths.plot(*track.T, color=colour, linewidth=0.6)
        learning.set(xlabel="steps", ylabel="heading error (degrees)", ylim=(0, None))
        learning.legend()
        paths.set(xlabel="north (m)", ylabel="west (m)", aspect=1, title="the quadruped's paths")
        evaluation.write_figure("heading", figure)
    evaluation.write_table("cases", rows)
    worst = max(gradient_error(np.random.default_rng(seed)) for seed in seeds)
    return {"cases": rows, "paper_steps": PUBLISHED_STEPS, "gradient_error": worst}


def _trial(case: str, steps: int, seed: int) -> tuple[Any, ...]:
    """The true heading error and the tumbles of each step, and the path."""
    robot, settings, *_ = CASES[case]
    field: dict[str, Any] = {"sensors": ["compass"], "world": World(size=(1e5, 1e5, 1e5))}
    options = field if robot == "wheeled" else {}
    settings = settings | {"target": TARGET}
    walk = simulate(
        robot, "heading", steps, sensor_noise=NOISE, seed=seed, settings=settings, **options
    )
    assert walk.chain.blocked is not None
    headings = np.degrees(np.arctan2(walk.poses[1:, 3], walk.poses[1:, 2]))
    falls = np.diff(walk.chain.blocked.astype(int)) > 0
    return np.abs((headings - TARGET + 180) % 360 - 180), falls, walk.poses[:1000:5, :2]


def gradient_error(rng: np.random.Generator) -> float:
    """The action gradient of a critic with a past, against central differences."""
    critic = Critic(4, 2, rng)
    for _ in range(20):
        critic.learn(critic.advance(rng.normal(size=4), rng.normal(size=2)), rng.normal())
    state, action, nudges = rng.normal(size=4), rng.normal(size=2), 1e-5 * np.eye(2)
    slope = (critic.value(state, action + nudges) - critic.value(state, action - nudges)) / 2e-5
    return float(np.linalg.norm(critic.gradient(state, action) - slope) / np.linalg.norm(slope))
