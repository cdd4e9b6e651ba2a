"""The parameters of every node. Launch files import this, so it needs neither ROS nor Numba."""

# ruff: noqa: RUF009  (`parameter` returns a dataclass field)

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sm_bootstrap.errors import InputError
from sm_bootstrap.ros.parameters import parameter, rules

#: The only topic on which a simulation sends commands. No driver listens there.
WORLD_COMMANDS = "world/commands"
WORLD_CLOCK = "clock"
WORLD_FEEDBACK = "world/joint_states"
#: The feedback once more, without its history: the tick that the world is waiting in.
WORLD_TICK = "world/tick"

CALIBRATION = "calibration.yaml"
#: The babbler's parameters that start with this go to its strategy.
STRATEGY_PREFIX = "strategy."

EXPORT = "export"
Names = tuple[str, ...]
AXES = ("vx", "vy", "vz", "wx", "wy", "wz")


def default_directory() -> Path:
    return Path(os.getenv("ROS_HOME") or Path.home() / ".ros") / "sm_bootstrap"


def is_ros_name(name: str) -> bool:
    return bool(re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII))


def _check_topics(*topics: str) -> None:
    for topic in topics:
        if not is_ros_name(topic):
            raise InputError(f"{topic!r} is not a topic's name")


@dataclass
class Shared:
    simulation: str = parameter(
        "", "Names the simulation that the node belongs to, and turns on lock-step. Set at launch."
    )
    directory: str = parameter("", "The folder for the log, the calibration and the map.")

    def path(self, name: str) -> Path:
        return Path(self.directory or default_directory()).expanduser().absolute() / name


@dataclass
class Wiring(Shared):
    command_topic: str = parameter(WORLD_COMMANDS, "Where the driver takes velocities.")
    command_type: str = parameter(
        "array",
        "The message that the driver takes; array is std_msgs/Float64MultiArray.",
        choices=("array", "twist", "twist_stamped"),
    )
    motors: Names = parameter(
        (), "The joints in the controller's order, or the axes of the Twist, such as [vx, wz]."
    )
    steering: Names = parameter(
        (), "A car's one or two steering joints, or one for each swerve module, in their order."
    )
    echoes_commands: bool = parameter(
        False, "The feedback only repeats the commands, as on a base without encoders."
    )
    feedback: Names = parameter(
        (), "JointState or Odometry topics. With none, the commands stand for the motion."
    )
    sensors: Names = parameter((), "Topics with numbers in them. The first times the log's rows.")

    def __post_init__(self) -> None:
        if self.simulation and self.command_topic != WORLD_COMMANDS:
            raise InputError(f"a simulation sends commands on {WORLD_COMMANDS} and nowhere else")
        if len(set(self.motors)) < len(self.motors):
            raise InputError("motors names one motor twice")
        if self.command_type != "array" and not set(self.motors) <= set(AXES):
            raise InputError(f"the motors of a Twist must be among {', '.join(AXES)}")
        if len({*self.motors, *self.steering}) < len(self.motors) + len(self.steering):
            raise InputError("steering names a joint twice, or one of the motors")
        if self.steering and not (self.command_type == "array" and self.feedback and self.motors):
            raise InputError("steering needs motors, their feedback and the command_type array")
        if not self.sensors:
            raise InputError("sensors must name at least one topic")
        _check_topics(self.command_topic, *self.feedback, *self.sensors)

    @property
    def inputs(self) -> Names:
        """The topics that tell what the motors did."""
        return self.feedback or (self.command_topic,)

    @property
    def names_inputs(self) -> bool:
        """Whether the motors' names stand in those topics. An array of commands has none."""
        return bool(self.feedback) or self.command_type != "array"

    def input_names(self, motors: Sequence[str]) -> list[str]:
        """What each motor is called in the log."""
        numbered = (f"{self.command_topic.strip('/')}.{k}" for k in range(len(motors)))
        return list(motors if self.names_inputs else numbered)


@dataclass
class GateSettings(Wiring):
    max_command: tuple[float, ...] = parameter(
        (), "The top speed, in the driver's units: one number, or one per motor.", 1e-6, 1e9
    )
    steering_topic: str = parameter("", "Where the driver takes the steering joints' positions.")
    max_steering: float = parameter(
        0.0, "The most radians that a joint steers to either side.", 0, 7
    )
    ramp_time: float = parameter(0.25, "Seconds from rest to top speed, at the least.", 0, 10)
    rate: float = parameter(20.0, "Commands per second.", 0.1, 1000)
    data_timeout: float = parameter(
        0.0, "Seconds until a topic is late; 0 takes it from the rate.", 0, 1000
    )
    source_timeout: float = parameter(0.3, "Seconds until a silent source is dead.", 0.01, 1000)
    clock_timeout: float = parameter(
        0.3, "Real seconds until the clock or the gate has stalled.", 0.01, 1000
    )
    estop: str = parameter("estop", "A std_msgs/Bool topic: true stops, and holds until false.")
    bumpers: Names = parameter((), "std_msgs/Bool topics that are true on contact.")
    guard_distance: float = parameter(
        0.35, "Metres from a LaserScan or Range sensor at which a step ends; 0 is off.", 0, 100
    )
    robot_radius: float = parameter(0.0, "Metres from base_frame to the edge; 0 is unknown.", 0, 10)
    footprint: str = parameter("", "The outline instead, as Nav2 takes it: '[[x, y], ...]'.")
    base_frame: str = parameter("base_link", "The frame of the robot's body.")

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_topics(self.estop, *self.bumpers)
        if not self.max_command:
            raise InputError("max_command has no default: give a slow speed in the driver's units")
        if not self.motors and not self.simulation:
            raise InputError("motors has no default: name the joints in the controller's order")
        if self.steering and not (self.max_steering and (self.steering_topic or self.simulation)):
            raise InputError("steering needs steering_topic and max_steering")
        if self.steering_topic and (self.simulation or not self.steering):
            raise InputError("steering_topic is for a real robot, whose joints steering names")
        _check_topics(*filter(None, [self.steering_topic]))
        if len(self.max_command) not in (1, len(self.motors)):
            raise InputError("max_command must be one number, or one for each of the motors")
        if self.corners and self.robot_radius:
            raise InputError("give robot_radius or footprint, not both")

    @property
    def corners(self) -> tuple[complex, ...]:
        """Those of the footprint, as ``x + iy``."""
        try:
            corners = tuple(
                complex(x + 0.0, y + 0.0) for x, y in json.loads(self.footprint or "[]")
            )
            if len(set(corners)) not in (1, 2) and all(abs(corner) <= 10 for corner in corners):
                return corners
        except (ValueError, TypeError, OverflowError, RecursionError):
            pass
        raise InputError(
            "footprint must be three or more [x, y] in metres, within 10 m of the base"
        )


@dataclass
class BabblerSettings(Shared):
    pattern: str = parameter("loops", "A built-in strategy, or package.module:Class.")
    step: float = parameter(
        0.0, "The size of a step in motor units; 0 is two seconds at top speed.", 0, 1e9, live=True
    )
    steps: int = parameter(0, "Stop after this many steps; 0 is no limit.", 0, 10**7, live=True)
    time_limit: float = parameter(180.0, "Stop after this many seconds.", 1, 1e7, live=True)
    settle: float = parameter(0.5, "Seconds of rest after a step; above the driver's lag.", 0, 10)
    seed: int = parameter(0, "Seeds the strategy.", 0, 2**31)
    autostart: bool = parameter(False, "Start without a call to babbler/start. Simulation only.")

    def __post_init__(self) -> None:
        if self.autostart and not self.simulation:
            raise InputError("autostart is for simulations; a robot waits for babbler/start")


@dataclass
class MapperSettings(Wiring):
    shortest_step: float = parameter(0.09, "The least seconds between two rows of the log.", 0, 60)
    longest_pause: float = parameter(
        30.0, "Seconds of standing still after which no more rows are logged.", 0, 1e9
    )
    stall_is_obstacle: bool = parameter(
        False, "A step that executes only part of its command was blocked. Not for real motors."
    )
    correct: bool = parameter(True, "Correct the map's drift once there is a model.", live=True)
    map_frame: str = parameter("sensorimotor_map", "The frame of the markers.")


@dataclass
class BootstrapSettings(Shared):
    search: str = parameter(
        "default", "What bootstrap/optimize runs.", choices=("default", "swarm"), live=True
    )
    group: str = parameter(
        "auto", "The group to search on.", choices=("auto", "SE2", "SE3"), live=True
    )
    hypotheses: str = parameter(
        "", "The set or YAML file for bootstrap/classify; by default all that fit.", live=True
    )
    conflict: str = parameter(
        "predictive",
        "The conflict of the classifier and the swarm.",
        choices=("predictive", "nw", "rbfn"),
        live=True,
    )
    precision: float = parameter(
        0.002, "Stop babbling at this relative standard error; 0 never does.", 0, 1, live=True
    )
    period: float = parameter(
        30.0,
        "The most seconds of driving between calibrations; 0 waits to be called.",
        0,
        1e6,
        live=True,
    )
    explore: bool = parameter(
        False,
        "Once babbling has reached the precision, leave the spot and map all that is in reach.",
    )
    controller: str = parameter("", "The controller's file, for a corrected copy.", live=True)
    urdf: str = parameter("", "The robot's URDF file, for a corrected copy.", live=True)


@dataclass
class PilotSettings(Wiring):
    calibration: str = parameter("", "A calibration file; by default what bootstrap finds.")
    wheel_radius: float = parameter(0.0, "Metres; fixes the scale. 0 is unknown.", 0, 10, live=True)
    track: float = parameter(0.0, "Metres; fixes the scale. 0 is unknown.", 0, 100, live=True)
    turns_left: str = parameter("", "An input that turns left; fixes the mirror.", live=True)
    drives_forward: str = parameter("", "An input that drives ahead; fixes the front.", live=True)
    cmd_vel: str = parameter("cmd_vel", "The topic on which the pilot takes velocities.")
    enable_stamped_cmd_vel: bool = parameter(True, "Take TwistStamped rather than Twist.")
    cmd_vel_timeout: float = parameter(0.3, "Seconds for which one cmd_vel holds.", 0.01, 1000)
    odom: str = parameter("odom", "The topic on which the pilot publishes odometry.")
    odom_frame: str = parameter("odom", "The frame of the odometry.")
    base_frame: str = parameter("base_link", "The frame of the robot's body.")
    publish_tf: bool = parameter(False, "Publish the odometry on /tf too. Needs tf2_msgs.")
    terrain: str = parameter("", "A terrain file: publish the ground, and go by its turn gains.")
    map: str = parameter("", "A saved map for goals; by default what mapper/save last wrote.")
    goal: str = parameter(
        "start", "Where pilot/go goes: start, anchor NUMBER or highest CHANNEL.", live=True
    )
    tolerance: float = parameter(
        0.05, "The change of gain at which the calibration no longer holds.", 0.001, 1
    )
    settle: float = parameter(0.5, "Seconds of rest after a step; above the driver's lag.", 0, 10)
    map_frame: str = parameter("sensorimotor_map", "The frame of a map that is not in metres.")
    global_frame: str = parameter("map", "The frame of a real robot's map in metres.")
    publish_map_tf: bool = parameter(
        True, "Publish global_frame to odom_frame, if nobody else does."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_topics(self.cmd_vel, self.odom)


@dataclass
class WorldSettings(Shared):
    robot: str = parameter("differential", "A drive, a group, SET:INDEX, a body or a YAML file.")
    plan: str = parameter(
        "published", "The floor plan.", choices=("published", "room", "tee", "figure_of_eight")
    )
    noise: float = parameter(0.0, "The noise of both actuators and sensors.", 0, 10)
    seed: int = parameter(0, "Seeds the world and the noise.", 0, 2**31)
    rate: float = parameter(20.0, "Ticks per simulated second.", 0.1, 1000)
    speed: float = parameter(
        0.0, "Simulated seconds per real one, at most; 0 is no limit.", 0, 1e6, live=True
    )
    sensors: Names = parameter((), "The topic of each sensor; its last word names the sensor.")


SETTINGS: dict[str, type[Shared]] = {
    "world": WorldSettings,
    "gate": GateSettings,
    "babbler": BabblerSettings,
    "mapper": MapperSettings,
    "bootstrap": BootstrapSettings,
    "pilot": PilotSettings,
}
ALL_PARAMETERS = frozenset(name for kind in SETTINGS.values() for name in rules(kind))


def is_parameter(name: str) -> bool:
    """Whether any of our nodes may have it. Only the babbler knows its strategy's settings."""
    return name in ALL_PARAMETERS or name.startswith(STRATEGY_PREFIX)
