"""Short drives with a lidar, as robots of any kind would log them."""

from dataclasses import replace
from functools import cache

import numpy as np
from product_robots import differential

from sm_bootstrap.chain import Mount, Readings, Sensor
from sm_bootstrap.sim.arrays import RingLidar
from sm_bootstrap.sim.drive import Drive
from sm_bootstrap.sim.robots import Robot
from sm_bootstrap.sim.robots import differential as two_wheels

#: The wheels as they are, and as the robot's controller believes them to be.
WORN, NOMINAL = differential(0.049, 0.0505, 0.315), differential(0.05, 0.05, 0.3)
AT_THE_ORIGIN = Mount(0.0, 0.0, 0.3, 0.0, 0.0, 0.0)


@cache
def _recorded(slides, seed, slip):
    template: Robot = two_wheels()
    axes = ("vx", "vy", "wz") if slides else ("left", "right")
    robot = replace(template, matrix=np.eye(3) if slides else WORN, inputs=axes)
    chain = Drive(robot, seconds=24, rate=8, weave=0.6, slip=slip).record(RingLidar(), seed)
    return chain, chain.inputs @ robot.matrix.T


def lidar_drive(names, inputs, slides=False, seed=0, slip=0.0, declared=AT_THE_ORIGIN, **fields):
    """``inputs`` gives what is logged from the ``(rows, 3)`` twists that the wheels made."""
    chain, twists = _recorded(slides, seed, slip)
    scan, rows = chain.scans[0], np.arange(len(chain))
    readings = Readings(rows, chain.times, np.empty((len(rows), 0)))
    lidar = Sensor(scan.name, "scan", scan.channels, readings, "laser", declared)
    fields = {key: value(twists) if callable(value) else value for key, value in fields.items()}
    return replace(chain, inputs=inputs(twists), input_names=names, sensors=(lidar,), **fields)


def on_wheels(matrix, names, **options):
    slides = np.linalg.matrix_rank(matrix) == 3
    return lidar_drive(names, lambda twists: twists @ np.linalg.pinv(matrix).T, slides, **options)


def on_odometry(matrix=WORN, believed=NOMINAL, **options):
    axes = ("vx", "vy", "wz") if np.linalg.matrix_rank(matrix) == 3 else ("vx", "wz")
    stated = (believed @ np.linalg.pinv(matrix))[[0, 1, 2] if "vy" in axes else [0, 2]]
    options |= {"input_axes": {axis: axis for axis in axes}, "input_source": "/odom"}
    return lidar_drive(axes, lambda twists: twists @ stated.T, "vy" in axes, **options)
