"""The files of an export, which a command checks before it loads anything heavy."""

CALIBRATION, REPORT, CONTENTS = "calibration.yaml", "report.html", "contents.txt"
FILES = {
    "controller.yaml": "the drive controller's parameters",
    "covariance.yaml": "its odometry's covariance",
    "amcl.yaml": "AMCL's motion model",
    "mounts.launch.yaml": "the sensors' static transforms",
    "robot.urdf": "the robot's description with those mounts",
    "sensors.yaml": "each sensor's time offset, scale and bias",
}
