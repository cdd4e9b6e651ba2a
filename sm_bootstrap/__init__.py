"""Find how a robot moves from its motor inputs and uninterpreted sensors.

The names below load on first use, which keeps ``import sm_bootstrap`` instant.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "Chain": "chain",
    "InputError": "errors",
    "Model": "bootstrap.model",
    "SE2": "groups",
    "SE3": "groups",
    "Strategy": "agents.strategy",
    "analyse_gaze": "gaze.analysis",
    "calibrate": "calibration.calibrate",
    "check": "calibration.check",
    "classify": "bootstrap.classifier",
    "cluster_terrain": "terrain.clustering",
    "describe": "bootstrap.description",
    "hypothesis_set": "bootstrap.hypotheses",
    "inspect": "sensing.structure",
    "learn_terrain": "terrain.recogniser",
    "load_calibration": "bootstrap.calibration_file",
    "load_log": "logs.load",
    "load_terrain": "terrain.terrain_file",
    "save_calibration": "bootstrap.calibration_file",
    "save_ros2_control": "export.ros2_control",
    "save_terrain": "terrain.terrain_file",
    "simulate": "sim.simulate",
    "to_si": "bootstrap.units",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
