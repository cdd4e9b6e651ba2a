"""Where the guard's sensors are on the robot, by TF and by the calibration."""

import cmath

import numpy as np
from transforms3d import affines, euler

from sm_bootstrap.common import Array
from sm_bootstrap.logs.topics.frames import Frames
from sm_bootstrap.ros.control.sweep import Placement


def pose_in(frames: Frames, frame: str, base: str) -> Array | None:
    """The 4 by 4 pose of one frame in another, if rigid links join the two."""
    if frame == base:
        return np.eye(4)
    ours, theirs = frames.mount(frame), frames.mount(base)
    if not (ours and theirs) or frames.lineage(frame)[-1] != frames.lineage(base)[-1]:
        return None
    poses = [affines.compose(m[:3], euler.euler2mat(*m[3:]), np.ones(3)) for m in (ours, theirs)]
    return np.linalg.inv(poses[1]) @ poses[0]


def stated(frames: Frames, frame: str, base: str) -> Placement | None:
    pose = pose_in(frames, frame, base)
    return None if pose is None else Placement(*(complex(*pose[:2, k]) for k in (3, 0, 1)))


def placements(by_tf: Placement | None, lidar: list[float] | None) -> tuple[Placement, ...]:
    """Every place that a sensor may have. The way must be clear by all of them.

    ``lidar`` is as in a request. On a miswired base it differs from TF, and so it does once the
    lidar has been moved.
    """
    found = [by_tf] if by_tf else []
    if lidar:
        x, y, yaw, hand = lidar
        hand = hand or (np.sign((by_tf.y * by_tf.x.conjugate()).imag) if by_tf else 0)
        ahead = cmath.rect(1, yaw)
        found += [Placement(complex(x, y), ahead, 1j * h * ahead) for h in (1, -1) if h != -hand]
    return tuple(found)
