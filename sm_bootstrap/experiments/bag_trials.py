"""How far a calibration is from the truth behind a simulated bag."""

from typing import Any

import numpy as np

from sm_bootstrap.bootstrap.model import Model, SensorFit
from sm_bootstrap.calibration.motion import wrapped
from sm_bootstrap.sim.bags.devices import Device, Imu
from sm_bootstrap.sim.bags.recording import Recording


def misses(model: Model, recording: Recording) -> dict[str, Any]:
    """The errors of the gains and of the first sensor, and under ``sigmas`` the worst of all.

    Gains and scales are off by a share, a place by metres, angles by degrees and stamps by seconds.
    """
    order = [model.inputs.index(name) for name in recording.joints]
    true, found, std = recording.robot.matrix, model.matrix[:, order], model.matrix_std[:, order]
    rows = {"turn": 2} | ({"travel": 0} if model.scale == "sensor" else {})
    errors = {
        name: np.linalg.norm(found[row] - true[row]) / np.linalg.norm(true[row])
        for name, row in rows.items()
    }
    sigmas = [np.abs((found[row] - true[row]) / std[row]).max() for row in rows.values()]
    for device in reversed(recording.devices):
        if (fit := model.sensors.get(device.topic)) and fit.used:
            own = sensor_misses(fit, device)
            errors |= {name: np.linalg.norm(error) for name, (error, _) in own.items()}
            sigmas += [np.abs(error / std).max() for error, std in own.values()]
    return {"verdict": model.verdict, **errors, "sigmas": max(sigmas)}


def sensor_misses(fit: SensorFit, device: Device) -> dict[str, tuple[Any, Any]]:
    """Whatever was found of one sensor: its errors, with their standard errors."""
    found = {}
    if fit.mount and fit.mount_std:
        error, std = np.array(fit.mount, float) - device.mount, np.array(fit.mount_std, float)
        error[3:], std[3:] = np.degrees(wrapped(error[3:])), np.degrees(std[3:])
        for name, axes in ("place", np.arange(3)), ("angles", np.arange(3, 6)):
            if len(known := axes[np.isfinite(error[axes])]):
                found["imu_tilt" if isinstance(device, Imu) else name] = error[known], std[known]
    if fit.time_offset is not None:
        found["time_offset"] = np.array(fit.time_offset - device.late), fit.time_offset_std
    if isinstance(device, Imu) and fit.scale is not None:
        found["gyro_scale"] = np.array(fit.scale - device.scale), fit.scale_std
    return found
