"""A simulated robot that babbles, and then waits for calls to bootstrap/optimize or classify."""

from sm_bootstrap.ros import graph
from sm_bootstrap.ros.launching import describe

ARGUMENTS = {
    "robot": (
        "",
        "differential (the default), mecanum, SE3, sphere, quadruped, SET:INDEX or a YAML file.",
    ),
    "pattern": ("", "SA (the default), S, R, RA, loops, active, sox or package.module:Class."),
    "steps": ("", "How many steps to babble; 1000 by default."),
    "noise": ("", "The noise of both actuators and sensors; 0 by default."),
    "seed": ("", "Seeds the world, the noise and the pattern; 0 by default."),
    "speed": ("", "Simulated seconds per real one, at most; by default there is no limit."),
    "autostart": ("true", "Whether to babble without a call to babbler/start."),
}


def generate_launch_description():
    return describe(ARGUMENTS, graph.simulation)
