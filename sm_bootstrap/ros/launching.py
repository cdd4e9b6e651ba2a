"""A graph as actions of ``ros2 launch``. Only the launch files import this."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

from ament_index_python.packages import get_package_prefix
from launch.actions import (
    DeclareLaunchArgument,
    LogInfo,
    OpaqueFunction,
    Shutdown,
)
from launch.launch_description import LaunchDescription
from launch_ros.actions import Node

from sm_bootstrap.ros.graph import NAMESPACE, Graph
from sm_bootstrap.ros.parameter_file import parse_value
from sm_bootstrap.ros.parameters import refuse_unknown
from sm_bootstrap.share import shared_file

#: A launch argument's default and description. Those left empty keep the files' values.
Arguments = Mapping[str, tuple[str, str]]

_COMMON: Arguments = {
    "namespace": (NAMESPACE, "The namespace of all nodes."),
    "params_file": ("", "A parameter file whose values override the defaults."),
    "rviz": ("false", "Whether to start RViz."),
}


def describe(arguments: Arguments, make_graph: Callable[..., Graph]) -> LaunchDescription:
    """``make_graph`` gets the values of ``arguments``, the parameter file and the namespace."""

    def start(context: Any) -> list[Any]:
        # Launch ignores unknown arguments. A file that includes ours may have more of them.
        if "sm_bootstrap" in sys.argv:
            typed = (argument.partition(":=")[0] for argument in context.argv)
            refuse_unknown(typed, [*arguments, *_COMMON], "a launch argument (see params_file)")
        given = context.launch_configurations
        values = {name: parse_value(given[name]) for name in arguments if given[name]}
        graph = make_graph(values, given["params_file"], given["namespace"])
        return _actions(graph, context.environment, rviz=given["rviz"].lower() in ("true", "1"))

    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in {**arguments, **_COMMON}.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])


def _actions(graph: Graph, environment: Mapping[str, str], rviz: bool) -> list[Any]:
    if rviz:
        get_package_prefix("rviz2")  # It is optional, so miss it before any node has started.
    actions: list[Any] = [LogInfo(msg=f"The log and the calibration go to {graph.directory}.")]
    # Given to each node, since an action that sets a variable would set it for whoever includes us.
    shared: dict[str, Any] = {
        "namespace": graph.namespace,
        "output": "screen",
        "remappings": graph.remappings,
    }
    shared["env"] = graph.applied_to(environment)
    parameters = [str(graph.write_parameters())]
    # No node moves a robot by starting, so on a robot one that has died is simply started again.
    ending = (
        {"on_exit": Shutdown()}
        if "world" in graph.nodes
        else {"respawn": True, "respawn_delay": 2.0}
    )
    for node in graph.nodes:
        actions.append(
            Node(package="sm_bootstrap", executable=node, parameters=parameters, **shared, **ending)
        )
    if rviz:
        name = "sm_bootstrap" if "world" in graph.nodes else "robot"
        layout = ["-d", str(shared_file(f"config/{name}.rviz"))]
        actions.append(Node(package="rviz2", executable="rviz2", arguments=layout, **shared))
    return actions
