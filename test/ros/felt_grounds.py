"""Two grounds under a stand-in base: how its IMU shakes on each, and how well it turns there."""

import numpy as np
from stand_in import SWAPPED, TICK

from sm_bootstrap import Chain, Model, learn_terrain

#: The spread of the vertical acceleration, and the share of the calibrated turn that is left.
GROUNDS = {"tile": (0.1, 1.0), "snow": (1.0, 0.6)}
MATRIX = np.column_stack(list(SWAPPED.values()))
CALIBRATION = Model(
    "SE2",
    tuple(SWAPPED),
    MATRIX,
    1e-12 * np.eye(6),
    "determined",
    scale="user",
    mirror="user",
    front="user",
)
CHANNELS = ("imu.linear_acceleration.z", "imu.angular_velocity.z")


def learned(grounds=GROUNDS, gyro_sign=1):
    rng = np.random.default_rng(0)

    def drive(shake, grip, rows=2000):
        speeds = rng.uniform(-5, 5, (rows // 20, 2)).repeat(20, axis=0)
        yaw_rate = gyro_sign * grip * speeds @ MATRIX[2] + rng.normal(0, 0.01, rows)
        samples = np.column_stack([rng.normal(9.8, shake, rows), yaw_rate])
        return Chain(speeds * TICK, samples, tuple(SWAPPED), CHANNELS, TICK * np.arange(rows))

    logs = {name: drive(*ground) for name, ground in grounds.items()}
    return learn_terrain(logs, 1.0, channels=CHANNELS[0], yaw_rate=CHANNELS[1])
