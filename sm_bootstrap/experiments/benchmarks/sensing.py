"""Sensor groups and layouts, information flow, and calibration without revisits."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from scipy.signal import lfilter
from scipy.spatial import procrustes
from scipy.stats import spearmanr

from sm_bootstrap.bootstrap.compare import turn_error
from sm_bootstrap.bootstrap.drives import recognise
from sm_bootstrap.calibration.calibrate import calibrate
from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.logs.load import load_log
from sm_bootstrap.sensing.sorting import sorting_transfer
from sm_bootstrap.sensing.structure import inspect
from sm_bootstrap.sensing.transfer import binned, transfer_entropy
from sm_bootstrap.sim.arrays import Camera, RingLidar
from sm_bootstrap.sim.drive import Drive
from sm_bootstrap.sim.nuisances import disturb
from sm_bootstrap.sim.simulate import simulate

_RADIUS, _TRACK, _MOUNT = 0.05, 0.3, (0.2, -0.05, 2.0)
_DRIVES: dict[str, dict[str, Any]] = {
    "1 cm range noise": {},
    "wheels slip 3% a row": {"slip": 0.03},
    "commands lag 0.33 s": {"lag": 0.33},
    "0.1 s sweep": {"sweep": 0.1},
    "stamps off by 0.05 s": {"jitter": 0.05},
    "three people": {"people": 3},
    "bare corridor": {"corridor": True},
}
_MINES_TURN, _MINES_TRAVEL = 7.33e-4, 1.21e-4


def run(evaluation: Evaluation) -> dict[str, Any]:
    seeds = [(seed,) for seed in evaluation.seeds(full=20, quick=2)]
    fewer = seeds[: -(-len(seeds) // 2)]
    cameras, flows = (evaluation.map(trial, seeds) for trial in (_camera, _flows))
    results: dict[str, Any] = {
        "29-channel robot, share of runs right": [
            {"steps": steps, **_means(evaluation.map(_robot, [(steps, *s) for s in seeds]))}
            for steps in (1000, 2500)
        ],
        "camera, Procrustes error": {"median": np.median(cameras), "worst": max(cameras)},
        "information flow, shares": _means(flows),
        "drives with a lidar": [
            {"drive": name, **_worst(evaluation.map(_scanned, [(name, *s) for s in fewer]))}
            for name in _DRIVES
        ],
        "drives with an unlabelled ring": _ring_summary(evaluation.map(_ringed, seeds)),
    }
    if evaluation.data is not None:
        data = evaluation.recordings()
        logs = [(data / "logs" / f"{name}.csv",) for name in ("intel", "mines1")]
        results["shuffled and warped beams"] = evaluation.map(_beams, logs, resume=False)
        results["mines1"] = _mines(data / "logs" / "mines1.csv")
        results["Neato"] = evaluation.map(_neato, [(b,) for b in sorted(data.glob("bags/neato_*"))])
    return results


def _robot(steps: int, seed: int) -> dict[str, bool]:
    run = simulate(steps=steps, sensors=["pierce_kuipers"], seed=seed)
    names = run.chain.channel_names
    found = inspect(disturb(run.chain, ["shuffle"], seed), information=False)
    ring = [names.index(name) for name in found.groups[0]]
    working = [k for k in range(24) if k != 20]
    groups = sorted(ring) == working and len(found.groups) == 7
    strides = np.diff(np.searchsorted(working, [*ring, ring[0]])) % 23
    actions = found.primitives[0][:2]
    wanted = np.array([[-1, 1], [1, 1]]) / np.sqrt(2)
    pure = all(abs(a.motor @ motor) > 0.98 for a, motor in zip(actions, wanted, strict=False))
    return {
        "groups": groups,
        "ring in order": found.sensors[0].shape == "ring" and set(strides) in ({1}, {22}),
        "turn, then travel": bool(pure and [a.name for a in actions] == ["turn", "travel"]),
    }


def _camera(seed: int) -> float:
    camera = Camera()
    chain = simulate(sensors=[camera], seed=seed).chain
    found = inspect(disturb(chain, ["shuffle"], seed), information=False)
    if len(found.groups) > 1 or found.sensors[0].shape != "sheet":
        return 1.0
    positions = found.positions
    return float(procrustes(camera.grid, [positions[n] for n in chain.channel_names])[2] ** 0.5)


def _flows(seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)

    def signal(memory: float, drive: Any = 0.0) -> Any:
        return lfilter([1], [1, -memory], drive + rng.normal(size=2000))

    def both(sender: Any, receiver: Any) -> Any:
        return transfer_entropy(binned(sender), binned(receiver)), sorting_transfer(
            sender, receiver
        )

    planted = []
    for delay in range(1, 11):
        sender = signal(0.5)
        found = both(sender, signal(0.5, np.roll(sender, delay)))
        planted.append([one.significant and one.delay == delay for one in found])
    chance = [
        [one.significant for one in both(signal(memory), signal(memory))]
        for memory in (0.0, 0.9) * 15
    ]
    shares = {"delay exact": np.mean(planted, axis=0), "false alarms": np.mean(chance, axis=0)}
    return {
        f"{what}, {measure}": share[k]
        for what, share in shares.items()
        for k, measure in enumerate(("transfer entropy", "sorting transfer"))
    }


def _scanned(name: str, seed: int) -> dict[str, float]:
    drive = Drive(**_DRIVES[name])
    model = calibrate(drive.record(RingLidar(mount=_MOUNT), seed))
    wheels = recognise(model)
    if model.verdict != "determined" or wheels is None or model.lidar_pose is None:
        return {"determined": 0.0}
    x, y, yaw = np.subtract(model.lidar_pose, _MOUNT)
    misses = np.abs(model.matrix - drive.robot.matrix)[[0, 2]] / model.matrix_std[[0, 2]]
    return {
        "determined": 1.0,
        "within 2 standard errors": float(np.mean(misses < 2)),
        "worst radius %": max(100 * abs(wheel.travel / _RADIUS - 1) for wheel in wheels.wheels),
        "worst track %": 100 * abs(wheels.span / _TRACK - 1),
        "worst lidar mm": 1000 * np.hypot(x, y),
        "worst lidar degrees": abs(np.degrees(yaw)),
    }


def _ringed(seed: int) -> tuple[str, float, float]:
    drive = Drive()
    chain = drive.record(RingLidar(mount=_MOUNT, declared=False), seed)
    model = calibrate(disturb(chain, ["shuffle", "warp", "flip"], seed))
    spread = np.linalg.norm(model.matrix_std[-1]) / np.linalg.norm(drive.robot.matrix[2])
    return model.verdict, turn_error(model.matrix, drive.robot.matrix), float(spread)


def _ring_summary(runs: list[Any]) -> dict[str, float]:
    errors, spreads = np.reshape([run[1:] for run in runs if run[0] == "determined"], (-1, 2)).T
    summary = {"determined": len(errors) / len(runs)}
    if len(errors):
        summary["median turn error %"] = 100 * float(np.median(errors))
        summary["worst turn error %"] = 100 * errors.max()
        summary["within 2 standard errors"] = float(np.mean(errors < 2 * spreads))
    return summary


def _beams(path: Path) -> dict[str, Any]:
    chain = load_log(path)
    hidden = disturb(chain, ["shuffle", "warp", "flip"])
    inspect(hidden.between(0, 120))  # Compiles.
    start = time.process_time()
    found = inspect(hidden)
    seconds = time.process_time() - start
    widest = found.sensors[0]
    order = spearmanr(chain.columns(widest.channels), widest.positions[:, 0])[0]
    return {
        "log": path.stem,
        "beams": len(chain.channel_names),
        "dead": list(found.faults.values()).count("dead"),
        "in the widest group": len(widest.channels),
        "shape": widest.shape,
        "rank correlation": abs(order),
        "CPU seconds": seconds,
    }


def _mines(path: Path) -> dict[str, Any]:
    model = calibrate(load_log(path, scan_angles=(-120, 120), scan_unit="mm", no_return="<20"))
    return {
        "verdict": model.verdict,
        "turn off nominal %": 100 * np.abs(model.matrix[2] / [-_MINES_TURN, _MINES_TURN] - 1).max(),
        "travel off nominal %": 100 * np.abs(model.matrix[0] / _MINES_TRAVEL - 1).max(),
        "lidar ahead m": model.lidar_pose and model.lidar_pose[0],
    }


def _neato(path: Path) -> dict[str, Any]:
    model = calibrate(load_log(path))
    x, y, yaw = model.lidar_pose or (np.nan,) * 3
    return {
        "bag": path.name,
        "verdict": model.verdict,
        "lidar x m": x,
        "lidar y m": y,
        "degrees off backwards": abs(np.degrees(yaw) % 360 - 180),
        "turn gain": model.matrix[2, -1],
        "its error": model.matrix_std[2, -1],
        "travel gain": model.matrix[0, 0],
        "lag s": model.lag,
    }


def _means(runs: list[dict[str, float]]) -> dict[str, float]:
    return {key: float(np.mean([run[key] for run in runs])) for key in runs[0]}


def _worst(runs: list[dict[str, float]]) -> dict[str, float]:
    """The worst of each error and the mean of each share, over the runs that have it."""
    values = {key: [run[key] for run in runs if key in run] for key in max(runs, key=len)}
    return {k: max(v) if k.startswith("worst") else float(np.mean(v)) for k, v in values.items()}
