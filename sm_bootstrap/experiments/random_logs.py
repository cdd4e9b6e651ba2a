"""Logs drawn at random from every drive, actuator, floor and sensor, each with its true gains."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sm_bootstrap.bootstrap.actuator import Actuator, Steering
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.groups import SE2
from sm_bootstrap.sim import instruments as kit
from sm_bootstrap.sim.outing import Outing, Trip, half_carpet, sagging, skidding
from sm_bootstrap.sim.robots import Robot, differential, mecanum, omnidirectional
from sm_bootstrap.sim.simulate import simulate

#: How often each is the log's first sensor. Revisits are slow, so they are drawn less often.
TERMS = {"scan": 4, "ranges": 2, "ring": 2, "pose": 3, "position": 3, "compass": 2, "gyro": 1}
TERMS |= {"sonars": 1, "beacons": 1, "babbling": 1}
DRIVES = {"differential": 6, "omni": 1, "mecanum": 1, "car": 1, "tricycle": 1}
MOTORS = {"feedback": 6, "delay": 1, "lag": 1, "acceleration": 1, "deadband": 1, "saturation": 1}
MOTORS |= {"several": 1}
GROUNDS = {
    "plain": (12, None),
    "skid": (1, skidding),
    "carpet": (1, half_carpet),
    "sag": (1, sagging),
}
_SONARS = ((-90, -45, 0, 45, 90, 180), (-60, -20, 20, 60), (0, 45, 90, 135, 180, 225, 270, 315))


@dataclass(frozen=True, eq=False)
class RandomLog:
    chain: Chain
    #: What was drawn, in words.
    labels: dict[str, Any]
    matrix: Array
    #: None for a walk in the published world.
    outing: Outing | None = None
    trip: Trip | None = None


def random_log(seed: int) -> RandomLog:
    rng = np.random.default_rng([seed, 5])
    term, drive, motors = (_pick(rng, table) for table in (TERMS, DRIVES, MOTORS))
    if term == "babbling":
        return _babbled(seed, rng)
    ground = _pick(rng, {name: weight for name, (weight, _) in GROUNDS.items()})
    ground = ground if drive == "differential" else "plain"
    robot, steering = _robot(drive, rng)
    speed, revisits = rng.uniform(0.3, 0.6), term in ("sonars", "beacons")
    actuator, lag = _motors(motors, speed * np.abs(np.linalg.pinv(robot.matrix)[:, 0]).max(), rng)
    inputs = len(robot.inputs)
    outing = Outing(
        robot,
        steering,
        _for_each(actuator, inputs),
        lag,
        seconds=rng.uniform(200, 400) if revisits else np.exp(rng.uniform(np.log(40), np.log(240))),
        speed=speed,
        slip=np.exp(rng.uniform(np.log(0.002), np.log(0.008 if revisits else 0.02))),
        floor=(7.0, 6.0) if steering else (rng.uniform(3, 5), rng.uniform(2.5, 4)),
        ground=GROUNDS[ground][1],
    )
    others = [] if revisits else [*["scan", "pose", "position", "compass", "gyro", "gyro"]]
    names = [term, *rng.choice(others, rng.choice(3, p=[0.6, 0.3, 0.1]) if others else 0)]
    declared = rng.random() < 0.6
    sensors = [_sensor(name, f"{name}{'abc'[k]}", declared, rng) for k, name in enumerate(names)]
    if motors == "feedback" and not steering and rng.random() < 0.2:
        nominal = robot.matrix * [[1], [1], [rng.uniform(0.92, 1.08)]]
        sensors.append(kit.Firmware(name="base", matrix=nominal, declared=declared))
    chain, trip = kit.record(outing, sensors, seed, rng.choice([0.1, 0.2]), motors != "feedback")
    labels = {"sensors": "+".join(names), "drive": drive, "motors": motors, "ground": ground}
    return RandomLog(chain, labels | {"seconds": round(outing.seconds)}, robot.matrix, outing, trip)


def _pick(rng: np.random.Generator, weights: dict[str, int]) -> str:
    return str(rng.choice(list(weights), p=np.array([*weights.values()]) / sum(weights.values())))


def _babbled(seed: int, rng: np.random.Generator) -> RandomLog:
    drive, pattern = (
        rng.choice(["differential", "omnidirectional", "mecanum"]),
        rng.choice(["S", "SA"]),
    )
    noise, steps = float(rng.choice([0, 0.01, 0.02, 0.05])), int(rng.choice([300, 600, 1200]))
    walk = simulate(str(drive), str(pattern), steps, noise=noise, seed=seed)
    labels = {"sensors": "babbling", "drive": str(drive), "motors": "feedback", "ground": "plain"}
    return RandomLog(walk.chain, labels | {"seconds": steps}, walk.matrix)


def _robot(drive: str, rng: np.random.Generator) -> tuple[Robot, Steering | None]:
    radius, size = rng.uniform(0.03, 0.1), rng.uniform(0.25, 0.5)
    if drive in ("car", "tricycle"):
        gain, offset = rng.choice([1.0, 0.01]) * rng.uniform(0.8, 1.2), rng.uniform(-0.05, 0.05)
        steering = Steering(
            "steer", "fixed axle" if drive == "car" else "steered wheel", gain, offset
        )
        return Robot(SE2, radius * np.array([[1, 0], [0, 0], [0, 1 / size]]), ("drive",)), steering
    make = {"differential": differential, "omni": omnidirectional, "mecanum": mecanum}[drive]
    robot = make(radius, size / 2 if drive == "omni" else size)
    unequal = rng.uniform(0.985, 1.015, len(robot.inputs)) if drive != "mecanum" else 1
    return replace(robot, matrix=robot.matrix * unequal), None


def _motors(kind: str, rate: float, rng: np.random.Generator) -> tuple[dict[str, float], float]:
    """The features of motors that cruise at ``rate``, and their delay."""
    features = {
        "lag": {"time_constant": rng.uniform(0.1, 0.5)},
        "acceleration": {"acceleration_limit": rate * rng.uniform(0.8, 3)},
        "deadband": {"deadband": rate * rng.uniform(0.03, 0.2)},
        "saturation": {"saturation": rate * rng.uniform(0.95, 1.2)},
    }
    kinds = rng.choice(list(features), 2, replace=False) if kind == "several" else [kind]
    chosen = {name: value for each in kinds for name, value in features.get(each, {}).items()}
    return chosen, 0.0 if kind == "feedback" else rng.uniform(0, 0.4)


def _for_each(features: dict[str, float], inputs: int) -> Actuator:
    values: dict[str, Any] = {
        name: value if name == "time_constant" else (value,) * inputs
        for name, value in features.items()
    }
    return Actuator(**values)


def _sensor(kind: str, name: str, declared: bool, rng: np.random.Generator) -> kit.Instrument:
    mount = rng.uniform(-0.2, 0.2), rng.uniform(-0.1, 0.1), rng.uniform(-3, 3)
    late = rng.choice([0, rng.uniform(0, 0.1), rng.uniform(-1.5, 1.5)], p=[0.4, 0.5, 0.1])
    common: dict[str, Any] = {"name": name, "mount": mount, "late": late, "declared": declared}
    if kind in ("scan", "ranges"):
        span, sweep = rng.choice([2 * np.pi, rng.uniform(3, 4.8)]), rng.choice([0, 0.08, -0.08])
        common |= {"declared": kind == "scan", "scale": rng.normal(1, 0.005)}
        return kit.Lidar(span=span, sweep=sweep, noise=rng.uniform(0.005, 0.02), **common)
    undeclared: dict[str, Any] = common | {"declared": False}
    return {
        "ring": kit.Ring(beams=int(rng.choice([90, 180])), **undeclared),
        "pose": kit.Tracker(noise=rng.uniform(0.001, 0.01), **common),
        "position": kit.Receiver(
            noise=rng.uniform(0.003, 0.05), memory=rng.choice([0.1, 10]), **common
        ),
        "compass": kit.Compass(noise=rng.uniform(0.01, 0.05), **common),
        "gyro": kit.Gyro(scale=rng.normal(1, 0.025), bias=rng.normal(0, 0.005), **common),
        "sonars": kit.Sonars(
            degrees=_SONARS[rng.integers(3)], cone=rng.choice([0, 6, 14]), **common
        ),
        "beacons": kit.Beacons(**common),
    }[kind]
