"""The Markov controller choosing the quadruped's gaits, as published and generalising (MuJoCo)."""

from typing import Any

import numpy as np

from sm_bootstrap.agents.gaits import GAITS, STRIDE, STRIDES
from sm_bootstrap.agents.markov import Markov
from sm_bootstrap.agents.strategy import Body
from sm_bootstrap.common import Array
from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.report.style import BLUE, FAINT, RED, drawing
from sm_bootstrap.sim.physics.quadruped import GROUNDS, Quadruped
from sm_bootstrap.sim.simulate import record

NOISE = 0.02
EPOCHS = {"random": 300, "published": 1400, "generalising": 300}
#: About when the published controller had found its gaits.
PUBLISHED_EPOCHS = 1000
#: The epochs that a value is averaged over while learning.
_SMOOTHING = 50


class _Random(Markov):
    """Values its epochs like the controller, and chooses without regard to them."""

    def choose(self, epoch: Array | None) -> int:
        super().choose(epoch)
        return int(self.rng.integers(len(GAITS)))


def run(evaluation: Evaluation) -> dict[str, Any]:
    seeds, shorter = evaluation.seeds(full=3, quick=1), 2 if evaluation.quick else 1
    jobs = [
        (g, kind, n // shorter, s) for g in GROUNDS for kind, n in EPOCHS.items() for s in seeds
    ]
    trials = iter(evaluation.map(_trial, jobs))
    rows = []
    with drawing(14, 3.8) as figure:
        for ground, axes in zip(
            GROUNDS, figure.subplots(1, len(GROUNDS), sharey=True), strict=True
        ):
            own = {kind: [next(trials) for _ in seeds] for kind in EPOCHS}
            values = {kind: np.mean([v for v, _ in each], axis=0) for kind, each in own.items()}
            ended = {kind: each[len(each) // 2 :].mean() for kind, each in values.items()}
            ended["random"] = values["random"].mean()
            row: dict[str, Any] = {"ground": ground, **ended}
            for kind, colour in ("published", RED), ("generalising", BLUE):
                curve = np.convolve(values[kind], np.ones(_SMOOTHING) / _SMOOTHING, "valid")
                reached = np.flatnonzero(curve >= ended["published"]) + _SMOOTHING
                row[f"{kind}_epochs"] = reached[0] if len(reached) else None
                axes.plot(np.arange(len(curve)) + _SMOOTHING, curve, color=colour, label=kind)
            played = np.concatenate([gaits[len(gaits) // 2 :] for _, gaits in own["generalising"]])
            rows.append(row | {"favourite": list(GAITS)[np.bincount(played).argmax()]})
            axes.axhline(ended["random"], color=FAINT, label="random gaits")
            axes.set(title=ground, xlabel="epochs")
        figure.axes[0].set_ylabel(f"value, over the last {_SMOOTHING} epochs")
        figure.axes[0].legend()
        evaluation.write_figure("markov", figure)
    evaluation.write_table("grounds", rows)
    return {"grounds": rows, "paper_epochs": PUBLISHED_EPOCHS, "seeds": len(seeds)}


def _trial(ground: str, kind: str, epochs: int, seed: int) -> tuple[list[float], list[int]]:
    robot = Quadruped(ground, sensor_noise=NOISE, seed=seed)
    body = Body(4, len(robot.channels), robot.step, robot.channels)
    rng = np.random.default_rng(seed)
    walker = (_Random if kind == "random" else Markov)(body, rng, generalise=kind == "generalising")
    record(robot, walker, epochs * STRIDE * STRIDES + 1)
    return walker.values, walker.played
