"""What the names of topics, joints, fields and columns suggest. They propose; the data decide."""

import re


def _words(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


def _alone(*words: str) -> str:
    return f"(?<![a-z])({'|'.join(words)})(?![a-z])"


COMMAND = _words("cmd", "command", "setpoint", "target", "desired")
COUNTER = _words("(?<!s)tick", "encoder", "count", "(wheel|joint|motor).*pos")
RATE = _words("(?<![a-z])vel(?!od)", "speed", "rpm", "omega", "/s(?![a-z])", _alone("rate"))
STEERING = _words("steer", "servo")
#: A joint so named may turn a wheel about the vertical.
PIVOT = _words(STEERING.pattern, "azimuth|pivot|knuckle", _alone("turn", "turning", "yaw"))
CASTER = _words("cast[eo]r")
PASSIVE = _words(CASTER.pattern, "steer", "swivel")
MOTOR = _words(
    "odom|wheel|motor|joint|drive|steer|traction|throttle|(?<![a-z])vel(?!od)|speed|rpm|pwm",
    _alone("enc"),
    COMMAND.pattern,
    COUNTER.pattern,
)
INERTIAL = _words("imu", "gyro", "gps", "gnss", "angular_velocity")
PLAN = _words("goal", "plan", COMMAND.pattern)
TRUTH = _words("truth", "mocap", "vicon", "optitrack", "vrpn", "qualisys", "world")
#: A pose so named comes from a sensor or a localiser.
OBSERVED = _words(
    TRUTH.pattern,
    "visual|camera|realsense|lidar|laser|slam|loam|amcl|rtab|t265|rf2o",
    _alone("vo", "vio", "lio", "cam", "zed", "zed2i?", "scan", "icp", "gps", "gnss", "map", "utm"),
)
FUSED = _words("filter", "ekf", "ukf", "combined", "fused")
#: Odometry so named comes from the wheels, at least in part.
WHEEL_ODOMETRY = _words(
    "(^|/)odom(etry)?($|/)", "wheel|controller|drive|enc|raw|dead|base", FUSED.pattern
)

_SIDE = _words("left|right|front|rear|back", _alone("[fbr]?[lr]", "[xyz]"), r"\d+")


def family(name: str) -> str:
    """What the names of one quantity on several wheels have in common."""
    return _SIDE.sub("", name).lower()
