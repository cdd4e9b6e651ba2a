"""The nodes for a real robot. Nothing moves until babbler/start is called."""

from sm_bootstrap.ros import graph
from sm_bootstrap.ros.launching import describe

ARGUMENTS = {
    "preset": ("twist_stamped", f"What the driver takes: {', '.join(graph.PRESETS)}."),
    "motors": ("", "For joint_velocity: the joints in the controller's order, as [left,right]."),
    "max_command": ("", "The top speed in the driver's units. joint_velocity has no default."),
    "directory": ("", "The folder for the log and the calibration; by default a new one."),
    "calibration": ("", "A calibration file for the pilot, in place of babbling."),
    "use_sim_time": ("", "Whether the nodes follow /clock; false by default."),
}


def generate_launch_description():
    return describe(
        ARGUMENTS, lambda values, *rest: graph.robot(values.pop("preset"), values, *rest)
    )
