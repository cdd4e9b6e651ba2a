"""Which nodes run, with which parameters. The launch files and the command line share this.

``ros2 launch`` may run in another Python than the nodes, so this needs neither rclpy nor Numba.
"""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any
from uuid import uuid4

import yaml

from sm_bootstrap.errors import InputError
from sm_bootstrap.files import replacing
from sm_bootstrap.ros.parameter_file import Layer, file_layers
from sm_bootstrap.ros.parameters import Rule, checked, read_settings, refuse_unknown, rules
from sm_bootstrap.ros.settings import (
    SETTINGS,
    STRATEGY_PREFIX,
    WORLD_CLOCK,
    default_directory,
    is_parameter,
    is_ros_name,
)
from sm_bootstrap.share import shared_file

NAMESPACE = "/sm_bootstrap"
PRESETS = ("twist_stamped", "twist", "joint_velocity")
_ROBOT_NODES = ("gate", "babbler", "mapper", "bootstrap", "pilot")
_STEERED = {"ackermann": "car", "tricycle": "car", "swerve": "swerve"}
#: These would carry a simulation's traffic beyond this machine.
_FAR_REACHING = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "CYCLONEDDS_URI")


@dataclass(frozen=True)
class Graph:
    namespace: str
    directory: Path
    parameters: Mapping[str, Mapping[str, Any]]
    #: Changes to the nodes' environment; None removes a variable.
    environment: Mapping[str, str | None] = field(default_factory=dict)

    def without(self, *nodes: str) -> "Graph":
        kept = {node: own for node, own in self.parameters.items() if node not in nodes}
        return replace(self, parameters=kept)

    @property
    def nodes(self) -> list[str]:
        return list(self.parameters)

    @property
    def remappings(self) -> list[tuple[str, str]]:
        """A simulation's clock stays in its namespace, where no other node will follow it."""
        simulated = any(own.get("simulation") for own in self.parameters.values())
        return [("/clock", WORLD_CLOCK)] if simulated else []

    def applied_to(self, environment: Mapping[str, str]) -> dict[str, str]:
        """The environment for the nodes, given that of whoever starts them."""
        # The nodes' matrices are small, and idle BLAS threads would spin on cores that others need.
        changed = {"OPENBLAS_NUM_THREADS": "1", **environment, **self.environment}
        return {name: value for name, value in changed.items() if value is not None}

    def write_parameters(self) -> Path:
        """The file that the nodes read, which so also records the settings of the run."""
        try:
            self.directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make {self.directory}: {error.strerror}") from error
        path = self.directory / "parameters_in_effect.yaml"
        # ROS cannot read an empty list, and takes text for a number unless it is quoted.
        content = {
            f"/**/{node}": {"ros__parameters": {k: [""] if v == [] else v for k, v in own.items()}}
            for node, own in self.parameters.items()
        }
        with replacing(path) as stream:
            yaml.dump(content, stream, Dumper=_Quoting, allow_unicode=True, width=10**6)
        return path


class _Quoting(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


_Quoting.add_representer(
    str, lambda d, text: d.represent_scalar("tag:yaml.org,2002:str", text, '"')
)


def simulation(
    values: Mapping[str, Any], params_file: str | Path = "", namespace: str = NAMESPACE
) -> Graph:
    """``values`` are parameters by name. They override the file, which overrides the defaults."""
    namespace = _absolute(namespace)
    layers = [*file_layers(params_file, namespace), {"**": values}]
    base = _defaults("simulation")
    robot = str(_merge(("world", *_ROBOT_NODES), [*base, *layers])["world"].get("robot", ""))
    body = robot.partition(":")[0]
    described = _robot_file(robot)
    drive = str(described.get("drive", robot))
    base.append({"**": {"echoes_commands": bool(described.get("motors"))}})
    if drive in _STEERED:
        base += _defaults(f"simulation_{_STEERED[drive]}")
    elif body in ("wheeled", "sphere", "quadruped", "bounding", "arm", "pan_tilt"):
        base += _defaults(f"simulation_{body}")
    elif robot == "differential":
        # One wheel's step moves this robot little, so it takes longer ones to find the walls.
        drives = str(shared_file("config/differential_drives.yaml"))
        base.append({"**": {"hypotheses": drives, "step": 3.0}})
    elif body != robot and not Path(robot).exists():
        base.append({"**": {"hypotheses": body}})
    identity = {"**": {"simulation": uuid4().hex[:8], "use_sim_time": True}}
    return _graph(("world", *_ROBOT_NODES), [*base, *layers, identity], namespace, loopback())


def robot(
    preset: str, values: Mapping[str, Any], params_file: str | Path = "", namespace: str = NAMESPACE
) -> Graph:
    if preset not in PRESETS:
        raise InputError(f"preset must be one of {', '.join(PRESETS)}, not {preset!r}")
    namespace = _absolute(namespace)
    files = (*_defaults(preset), *file_layers(params_file, namespace))
    layers = [*files, {"**": values}, {"**": {"simulation": ""}}]
    return _graph(_ROBOT_NODES, layers, namespace, {})


def loopback() -> dict[str, str | None]:
    """The changes to the environment that keep a node's traffic on this machine."""
    return dict.fromkeys(_FAR_REACHING) | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}


def _robot_file(robot: str) -> dict[str, Any]:
    """What a simulated robot's file says, if it is one. The world reports any fault in it."""
    with suppress(OSError, ValueError, RecursionError, yaml.YAMLError):
        if isinstance(content := yaml.safe_load(Path(robot).read_bytes()), dict):
            return content
    return {}


def _absolute(namespace: str) -> str:
    namespace = "/" + namespace.strip("/")
    if namespace != "/" and not is_ros_name(namespace):
        raise InputError(f"{namespace!r} is not a ROS namespace")
    return namespace


def _defaults(name: str) -> list[Layer]:
    return file_layers(shared_file(f"config/{name}.yaml"), NAMESPACE)


def _graph(
    nodes: Sequence[str], layers: list[Layer], namespace: str, environment: Mapping[str, Any]
) -> Graph:
    parameters = _merge(nodes, layers)
    run = time.strftime("%Y-%m-%d_%H-%M-%S_") + uuid4().hex[:4]
    directory = Path(str(parameters["mapper"].get("directory") or default_directory() / run))
    directory = directory.expanduser().absolute()
    for node, own in parameters.items():
        own["directory"] = str(directory)
        checked("use_sim_time", own.get("use_sim_time", False), bool, Rule(""))
        settings = read_settings(SETTINGS[node], own)
        for name in own.keys() & vars(settings).keys():
            value = getattr(settings, name)
            own[name] = list(value) if isinstance(value, tuple) else value
    return Graph(namespace, directory, parameters, environment)


def _merge(nodes: Sequence[str], layers: Sequence[Layer]) -> dict[str, dict[str, Any]]:
    def taken(node: str, names: Iterable[str]) -> set[str]:
        # Only the babbler can load its strategy, and so it checks these names itself.
        settings = (n for n in names if node == "babbler" and n.startswith(STRATEGY_PREFIX))
        return {*rules(SETTINGS[node]), "use_sim_time", *settings}

    merged: dict[str, dict[str, Any]] = {node: {} for node in nodes}
    for target, values in (item for layer in layers for item in layer.items()):
        if target != "**" and target not in SETTINGS:
            # The file may serve other programs too, and they may share a name such as odom_frame.
            ours = [name for name in values if is_parameter(name)]
            if ours and (len(ours) == len(values) or get_close_matches(target, SETTINGS)):
                refuse_unknown([target], SETTINGS, f"one of our nodes, but is given {ours[0]}")
            continue
        meant = {node: taken(node, values) for node in (nodes if target == "**" else [target])}
        refuse_unknown(values, set().union(*meant.values()), f"a parameter of {' or '.join(meant)}")
        if blank := [name for name, value in values.items() if value is None]:
            raise InputError(f"{blank[0]} has no value")
        for node in meant.keys() & merged.keys():
            merged[node] |= {name: value for name, value in values.items() if name in meant[node]}
    return merged
