"""Logs of a made-up skid-steer base, whose grounds differ in how they ring and how it turns."""

import numpy as np
from scipy.signal import lfilter

from sm_bootstrap import Chain

RATE = 50
#: The frequency at which the body rings, and the turn per unit of the wheels' difference.
GROUNDS = {"tile": (18, 1.25), "grass": (6, 1.0), "snow": (11, 0.4), "grating": (24.5, 1.0)}


def drive(ground, seconds=40, seed=0):
    """Speeds change every 2 s, and shake the body far more than the ground does."""
    rng = np.random.default_rng([seed, list(GROUNDS).index(ground)])
    (frequency, gain), rows = GROUNDS[ground], round(seconds * RATE) + 1
    speeds = rng.uniform(0.1, 1, (rows // 100 + 1, 2)).repeat(100, axis=0)[:rows]
    pole = (0.99 if ground == "grating" else 0.8) * np.exp(2j * np.pi * frequency / RATE)
    ringing = lfilter([1], np.poly([pole, pole.conjugate()]).real, rng.normal(size=rows))
    yaw_rate = gain * (speeds[:, 1] - speeds[:, 0]) + 0.02 + 0.03 * rng.normal(size=rows)
    current = np.where(np.arange(rows) % 10, np.nan, speeds.sum(axis=1) + rng.normal(size=rows))
    return Chain(
        inputs=speeds / RATE,
        samples=np.column_stack([9.8 + speeds.sum(axis=1) * ringing, yaw_rate, current]),
        input_names=("u_left", "u_right"),
        channel_names=("s_shake", "s_yaw", "s_current"),
        times=np.arange(rows) / RATE,
    )
