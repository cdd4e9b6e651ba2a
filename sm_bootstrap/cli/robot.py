"""``sm-bootstrap robot``"""

import time
from contextlib import suppress
from pathlib import Path

import click

from sm_bootstrap.cli.output import remark
from sm_bootstrap.cli.ros_options import node_options, parameter_values, prepare_for_nodes


@click.command("robot")
@click.option(
    "--preset",
    metavar="NAME",
    required=True,
    help="What the driver takes: twist_stamped, twist or joint_velocity.",
)
@node_options
def command(
    preset: str, params_file: Path | None, assignments: tuple[str, ...], namespace: str
) -> None:
    """Run the nodes on a real robot. Nothing moves until babbler/start is called.

    \b
    Examples:
      sm-bootstrap robot --preset twist_stamped
      sm-bootstrap robot --preset joint_velocity --params-file my_robot.yaml
      sm-bootstrap robot --preset twist --set guard_distance=0.5 --set sensors=[/front/scan]
    """
    prepare_for_nodes()
    from sm_bootstrap.ros import graph
    from sm_bootstrap.ros.processes import Processes

    nodes = graph.robot(preset, parameter_values(assignments), params_file or "", namespace)
    with suppress(KeyboardInterrupt), Processes(nodes, quiet=False) as processes:
        service = f"{nodes.namespace.rstrip('/')}/babbler/start"
        remark(f"The log and the calibration go to {nodes.directory}.")
        remark(f"To start the robot moving: ros2 service call {service} std_srvs/srv/Trigger")
        while True:
            time.sleep(0.2)
            for node in processes.revive():
                remark(f"{node} ended, and was started again.")
