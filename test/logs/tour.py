"""A differential robot's tour of a room, as columns and as the topics of a bag."""

import numpy as np
from drives import START, TYPES, header, imu, joints, odometry, pose, scan, stream, twist

from sm_bootstrap.groups import SE2

STEP, SECONDS = 0.01, 24
TIMES = np.arange(0, SECONDS + 3, STEP)
SPEED = 0.25 + 0.3 * np.sin(0.9 * TIMES)
TURN = 0.9 * np.sin(1.3 * TIMES) + 0.5 * np.sin(0.4 * TIMES + 1)
RATES = np.column_stack([SPEED - 0.15 * TURN, SPEED + 0.15 * TURN]) / 0.05
ANGLES = RATES.cumsum(axis=0) * STEP


def path(speed=SPEED, turn=TURN):
    """Rows of x, y and heading."""
    x, y, _, _ = SE2.fold(np.column_stack([speed, 0 * speed, turn]) * STEP).T
    return np.column_stack([x, y, (turn.cumsum() - turn[0]) * STEP])


PATH = path()


def at(series, t):
    return series[np.round(np.divide(t, STEP)).astype(int)]


def topic(name, make, rate=20, **settings):
    return stream(name, rate, make, **{"seconds": SECONDS} | settings)


def wheel_joints(angles=ANGLES, names=("left_wheel", "right_wheel"), name="/joint_states"):
    return topic(name, lambda s, t: joints(s, dict(zip(names, at(angles, t), strict=True))))


def odom(name="/odom", places=PATH):
    return topic(name, lambda s, t: odometry(s, at(places, t), (at(SPEED, t), at(TURN, t))))


def commands(name="/cmd_vel"):
    return topic(name, lambda s, t: twist(at(SPEED, t + 0.05), at(TURN, t + 0.05)), 10)


def gyro(turn=TURN):
    return topic("/imu", lambda s, t: imu(s, at(turn, t), 0), phase=0.01)


def tracker(places=PATH):
    noise = np.random.default_rng(0).normal(0, 1e-3, places.shape)
    seen = places + noise
    return topic(
        "/mocap",
        lambda s, t: TYPES["PoseStamped"](header(s, "world"), pose(*at(seen, t))),
        10,
        phase=0.01,
    )


def ranges(place, beams=90):
    """To the walls of a room of 16 by 12 m."""
    rays = np.exp(1j * (place[2] - np.pi + np.arange(beams) * 2 * np.pi / beams + 1e-6))
    ahead = (8 * np.sign(rays.real) - place[0]) / rays.real
    return np.minimum(ahead, (6 * np.sign(rays.imag) - place[1]) / rays.imag)


def scans(name="/scan", frame="laser"):
    return topic(name, lambda s, t: scan(s, ranges(at(PATH, t)), frame=frame), 5, phase=0.01)


def assert_inputs(chain, totals, tolerance=0.02, start=START):
    """Within each segment, the inputs add up to the changes of these running totals."""
    assert len(chain.starts) <= 2 and chain.times[-1] - chain.times[0] > SECONDS - 2
    for rows in chain.segments:
        truth = at(totals, chain.times[rows] - start)
        found = chain.steps[rows].cumsum(axis=0)
        np.testing.assert_allclose(found, truth - truth[0], atol=tolerance * np.ptp(totals))


BODY = np.column_stack([SPEED, TURN]).cumsum(axis=0) * STEP
