"""From a drive to a controller's file, and round a square by that controller's own kinematics."""

import numpy as np
import pytest
import yaml
from product_drives import NOMINAL, WORN, lidar_drive, on_odometry, on_wheels
from product_robots import differential, mecanum, model_of, omni

from sm_bootstrap import SE2, InputError, calibrate, save_ros2_control

RADIUS, WHEELBASE, TRACK = 0.052, 0.24, 0.2
CORNERS = ("front_left", "front_right", "rear_right", "rear_left")
KNOWN = {"scale": "scan", "mirror": "scan", "mount_known": True}


def diff_drive_controller(p, x, _, w):
    half = p["wheel_separation"] * p.get("wheel_separation_multiplier", 1) / 2
    return {
        p[f"{side}_wheel_names"][0]: (x + sign * w * half)
        / (p["wheel_radius"] * p.get(f"{side}_wheel_radius_multiplier", 1))
        for side, sign in (("left", -1), ("right", 1))
    }


def mecanum_drive_controller(p, x, y, w):
    w *= p["kinematics"]["sum_of_robot_center_projection_on_X_Y_axis"]
    rims = zip(CORNERS, (x - y - w, x + y + w, x - y + w, x + y - w), strict=True)
    radius = p["kinematics"]["wheels_radius"]
    return {p[f"{corner}_wheel_command_joint_name"]: rim / radius for corner, rim in rims}


def omni_wheel_drive_controller(p, x, y, w):
    names = p["wheel_names"]
    angles = p["wheel_offset"] + np.arange(len(names)) * 2 * np.pi / len(names)
    rims = np.sin(angles) * x - np.cos(angles) * y - w * p["robot_radius"]
    return dict(zip(names, rims / p["wheel_radius"], strict=True))


def bicycle_steering_controller(p, x, _, w):
    return {
        p["traction_joints_names"][0]: x / p["traction_wheel_radius"],
        p["steering_joints_names"][0]: np.arctan(w * p["wheelbase"] / x),
    }


def tricycle_steering_controller(p, x, _, w):
    rims = x + np.array([0.5, -0.5]) * w * p["traction_track_width"]
    speeds = dict(zip(p["traction_joints_names"], rims / p["traction_wheels_radius"], strict=True))
    return speeds | {p["steering_joints_names"][0]: np.arctan(w * p["wheelbase"] / x)}


def ackermann_steering_controller(p, x, y, w):
    rims = x + np.array([0.5, -0.5]) * w * p["traction_track_width"]
    knuckles = zip(p["steering_joints_names"], np.arctan(w * p["wheelbase"] / rims), strict=True)
    return tricycle_steering_controller(p, x, y, w) | dict(knuckles)


def tricycle_controller(p, x, _, w):
    angle = np.arctan(w * p["wheelbase"] / x)
    speed = x / (p["wheel_radius"] * np.cos(angle))
    return {p["traction_joint_name"]: speed, p["steering_joint_name"]: angle}


def wheeled(matrix, names):
    """A base, as its log and its twist under the joints' commands."""
    return lambda: on_wheels(matrix, names), lambda joints: matrix @ [joints[n] for n in names]


def car(driven, steered, beside=0.0, front=False):
    """``driven`` and ``beside`` say how far to the left the wheels and the steered one are."""

    def angle(twists):
        return np.arctan2(WHEELBASE * twists[:, 2], twists[:, 0] - beside * twists[:, 2] + 1e-12)

    def wheels(twists):
        rims = twists[:, :1] - twists[:, 2:] * list(driven.values())
        return rims / RADIUS / (np.cos(angle(twists))[:, None] if front else 1)

    def moves(joints):
        speed = RADIUS * np.mean([joints[name] for name in driven])
        speed *= np.cos(joints[steered]) if front else 1
        slope = np.tan(joints[steered])
        return np.array([speed, 0, speed * slope / (WHEELBASE + beside * slope)])

    return lambda: lidar_drive(tuple(driven), wheels, steering=angle, steering_name=steered), moves


AXLE = {"rear_left": TRACK / 2, "rear_right": -TRACK / 2}
BASES = {
    diff_drive_controller: wheeled(WORN, ("left", "right")),
    mecanum_drive_controller: wheeled(mecanum(), CORNERS),
    omni_wheel_drive_controller: wheeled(omni((70, 190, 310)), ("a", "b", "c")),
    bicycle_steering_controller: car({"rear": 0.0}, "fork"),
    tricycle_steering_controller: car(AXLE, "fork"),
    ackermann_steering_controller: car(AXLE, "left_knuckle", TRACK / 2),
    tricycle_controller: car({"front": 0.0}, "fork", front=True),
}


def square_error(controller, parameters, moves):
    """The farthest that a base strays on a 2 m square with rounded corners, over the side."""
    legs = np.array([[0, 0, 0], *[[1.2, 0, 0], [0.4 * np.pi / 2, 0, np.pi / 2]] * 4])
    driven = [legs[0], *(moves(controller(parameters, *leg)) for leg in legs[1:])]
    return np.linalg.norm((SE2.fold(np.array(driven)) - SE2.fold(legs))[:, :2], axis=1).max() / 2


def exported(log, folder, current=None):
    if current:
        (folder / "now.yaml").write_text(yaml.safe_dump({"base": {"ros__parameters": current}}))
    save_ros2_control(calibrate(log), folder / "new.yaml", current and folder / "now.yaml", log)
    ((name, node),) = yaml.safe_load((folder / "new.yaml").read_text()).items()
    return name, node["ros__parameters"]


@pytest.mark.parametrize("controller", BASES, ids=lambda controller: controller.__name__)
def test_a_square_closes_under_the_exported_file(tmp_path, controller):
    record, moves = BASES[controller]
    name, parameters = exported(record(), tmp_path)
    assert name == controller.__name__
    assert square_error(controller, parameters, moves) < 0.01


CURRENT = {
    diff_drive_controller: {
        "left_wheel_names": ["left"],
        "right_wheel_names": ["right"],
        "wheel_separation": 0.25,
        "wheel_separation_multiplier": 1.2,
        "wheel_radius": 0.05,
    },
    mecanum_drive_controller: {
        **{f"{corner}_wheel_command_joint_name": corner for corner in CORNERS},
        "kinematics": {"wheels_radius": 0.072, "sum_of_robot_center_projection_on_X_Y_axis": 0.35},
    },
    omni_wheel_drive_controller: {
        "wheel_names": ["a", "b", "c"],
        "wheel_offset": float(np.radians(70)),
        "robot_radius": 0.21,
        "wheel_radius": 0.049,
    },
    bicycle_steering_controller: {
        "traction_joints_names": ["rear"],
        "steering_joints_names": ["fork"],
        "wheelbase": 0.25,
        "traction_wheel_radius": 0.05,
    },
}
ODOMETRY = {
    diff_drive_controller: (WORN, NOMINAL),
    mecanum_drive_controller: (mecanum(), mecanum(0.072, 0.35)),
    omni_wheel_drive_controller: (omni((70, 190, 310)), omni((70, 190, 310), 0.049, 0.21)),
    # Its columns are the wheel's angle, and that times the tangent of the steering.
    bicycle_steering_controller: tuple(
        np.array([[r, 0], [0, 0], [0, r / base]]) for r, base in ((RADIUS, WHEELBASE), (0.05, 0.25))
    ),
}


@pytest.mark.parametrize("controller", CURRENT, ids=lambda controller: controller.__name__)
def test_odometry_alone_corrects_the_file_that_it_was_computed_by(tmp_path, controller):
    current, moves = CURRENT[controller], BASES[controller][1]
    _, parameters = exported(on_odometry(*ODOMETRY[controller]), tmp_path, current)
    assert square_error(controller, current, moves) > 0.05
    assert square_error(controller, parameters, moves) < 0.01


def test_without_that_file_the_multipliers_are_named(tmp_path):
    model = model_of((WORN @ np.linalg.pinv(NOMINAL))[:, [0, 2]], ("vx", "wz"), **KNOWN)
    with pytest.raises(
        InputError, match=r"separation_multiplier by 1.0500 .* 0.9950.*--controller"
    ):
        save_ros2_control(model, tmp_path / "new.yaml")


def corrected(folder, text):
    (folder / "now.yaml").write_bytes(text.encode())
    model = model_of(differential(0.049, 0.051, 0.33), ("l", "r"), **KNOWN)
    save_ros2_control(model, folder / "new.yaml", folder / "now.yaml")
    return (folder / "new.yaml").read_bytes().decode()


USERS = """\ufeff# Größe
/**:
  ros__parameters: {use_sim_time: false}
/**:
  base:  # ours
    ros__parameters:
      wheel_separation: 0.30   # by ruler
      left_wheel_radius_multiplier: &one 1.0  # worn
      right_wheel_radius_multiplier: *one
      wheel_radius: 5e-2 # new tyres

      linear.x.max_velocity: *one
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_the_calibrated_values_of_a_users_file_change(tmp_path, newline):
    expected = (
        USERS.replace("&one 1.0", "&one 0.98")
        .replace("multiplier: *one", "multiplier: 1.02")
        .replace("velocity: *one", "velocity: 1.0")
        .replace("tyres\n", "tyres\n      wheel_separation_multiplier: 1.1\n")
    )
    assert corrected(tmp_path, USERS.replace("\n", newline)) == expected.replace("\n", newline)


@pytest.mark.parametrize(
    "text",
    [
        "a: {ros__parameters: {wheel_separation: 0.3, wheel_radius: 0.05}}",
        "a:\n ros__parameters:\n  wheel_separation: 0.3\n  wheel_radius: 0.05",
        "s: &s {wheel_separation_multiplier: 2.0, wheel_radius: 0.05}\n"
        "a:\n ros__parameters:\n  <<: *s\n  wheel_separation: 0.3\n",
    ],
)
def test_any_spelling_of_the_file_gets_the_same_values(tmp_path, text):
    found = yaml.safe_load(corrected(tmp_path, text))["a"]["ros__parameters"]
    multipliers = (found[f"{key}_multiplier"] for key in ("wheel_separation", "left_wheel_radius"))
    assert (*multipliers, found["wheel_radius"]) == (1.1, 0.98, 0.05)


SIZES = "ros__parameters: {wheel_separation: 0.3, wheel_radius: 0.05"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: [", "not valid YAML"),
        (f"a: {{{SIZES}}}}}\nb: {{{SIZES}}}}}", "several drive controllers, a and b"),
        (f"a: {{{SIZES.replace('0.3', '$(var track)')}}}}}", "wheel_separation of a"),
        (f"a: {{{SIZES}, left_wheel_names: [r]}}}}", "r is on the right"),
        (
            "a: {ros__parameters: {robot_radius: 0.2, wheel_radius: 0.05, wheel_names: [a, b, c]}}",
            "moves as a differential drive",
        ),
    ],
)
def test_a_file_that_does_not_fit_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        corrected(tmp_path, text)
    assert not (tmp_path / "new.yaml").exists()
