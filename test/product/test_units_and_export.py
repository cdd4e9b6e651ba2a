from dataclasses import replace

import numpy as np
import pytest
import yaml
from product_robots import differential, mecanum, model_of, omni, reframed

from sm_bootstrap import InputError, calibrate
from sm_bootstrap.bootstrap.actuator import Steering
from sm_bootstrap.bootstrap.drives import recognise
from sm_bootstrap.bootstrap.units import sided_as_named, to_si
from sm_bootstrap.export.ros2_control import save_ros2_control
from sm_bootstrap.sim.arrays import RingLidar
from sm_bootstrap.sim.drive import Drive

WHEELS = differential(0.05, 0.052)
KNOWN = {"scale": "user", "mirror": "user"}


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize(
    ("truth", "length"),
    [
        (WHEELS, {"track": 0.3}),
        (WHEELS, {"wheel_radius": 0.051}),
        (WHEELS * 2 * np.pi / 2048, {"wheel_radius": 0.051, "ticks_per_turn": 2048}),
        (mecanum(), {"wheel_radius": 0.07}),
        (mecanum(), {"track": 0.34, "wheelbase": 0.4}),
        (mecanum() * [-1, 1, 1, -1], {"wheel_radius": 0.07, "wheels": "mecanum"}),
        (-omni(), {"track": 0.4}),
        (np.array([[0.9, 0], [0, 0], [0.05, 1]]), {"moves": ("a", 0.9)}),
    ],
)
def test_a_length_and_a_turn_give_the_true_matrix(truth, length, mirror):
    found = model_of(reframed(truth, 17, mirror), "abcd"[: truth.shape[1]])
    model = to_si(found, turns_left="b", **length)
    assert model.matrix == pytest.approx(truth)
    assert (model.scale, model.mirror) == ("user", "user")


def test_a_steered_robot_takes_its_wheelbase():
    steering = Steering("s", "fixed axle", gain=-1.0, offset=0.0)
    found = model_of([[3, 0], [0, 0], [0, 0.125]], steering.columns(("a",)), steering=steering)
    model = to_si(found, wheelbase=0.8, turns_left="s")
    twist = model.matrix @ steering.expand(np.ones((1, 1)), np.array([0.3]))[0]
    assert twist == pytest.approx([0.1, 0, 0.1 * np.tan(0.3) / 0.8])


def test_the_lidar_and_the_drift_are_carried_along():
    found = model_of(
        reframed(WHEELS, 10, mirror=True), "ab", lidar_pose=(1, 2, 0.5), drift=np.ones(3)
    )
    model = to_si(found, track=0.3, turns_left="b")
    assert model.lidar_pose == pytest.approx((0.1, -0.2, -0.5))
    assert model.drift == pytest.approx([0.01, 0.01, 1])


def test_naming_the_front_turns_the_frame_round():
    found = model_of(reframed(WHEELS, angle=np.pi), "ab", lidar_pose=(1, 2, 0.5))
    model = to_si(found, drives_forward="a")
    assert model.matrix == pytest.approx(WHEELS)
    assert model.lidar_pose == pytest.approx((-1, -2, 0.5 - np.pi))


def test_the_covariance_is_that_of_converted_samples():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(6, 6)) * 1e-4
    found = model_of(reframed(WHEELS, 3, mirror=True), "ab", covariance=root @ root.T)
    known = {"track": 0.3, "turns_left": "b"}
    draws = found.matrix + (rng.normal(size=(500, 6)) @ root.T).reshape(-1, 3, 2)
    exact = replace(found, covariance=np.zeros((6, 6)))
    converted = [to_si(replace(exact, matrix=draw), **known).matrix.ravel() for draw in draws]
    covariance = to_si(found, **known).covariance
    scales = np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    assert np.abs((np.cov(np.transpose(converted)) - covariance) / scales).max() < 0.2


def test_an_open_mirror_follows_the_names():
    found = model_of(WHEELS, ("u_right", "u_left"))
    assert recognise(sided_as_named(found)).wheels[0].place == "right"
    assert recognise(sided_as_named(replace(found, mirror="scan"))).wheels[0].place == "left"


def test_the_case_of_a_name_need_not_match():
    model = to_si(model_of(WHEELS, ("Left ticks", "Right ticks")), turns_left="left ticks")
    assert model.matrix[2] == pytest.approx(-WHEELS[2])


def test_a_weak_model_is_not_scaled():
    model = to_si(model_of(WHEELS, "ab", verdict="partial"), track=1.0, turns_left="a")
    assert (model.scale, model.mirror) == ("assumed", "assumed")
    assert "not applied" in model.notes[-1]


@pytest.mark.parametrize(
    ("matrix", "measurements", "cause"),
    [
        (WHEELS, {"track": -1}, "positive"),
        (WHEELS, {"track": float("nan")}, "positive"),
        (WHEELS, {"track": 0.3, "wheel_radius": 0.05}, "one length"),
        (WHEELS, {"turns_left": "z"}, "one of a, b"),
        (WHEELS / 400, {"wheel_radius": 0.05}, "--ticks-per-turn"),
        (mecanum(), {"track": 0.3}, "--track with --wheelbase"),
        (np.eye(3), {"track": 0.3}, "--moves"),
        (np.eye(3), {"turns_left": "a"}, "does not measurably turn"),
        (np.eye(3), {"moves": ("c", 1)}, "does not measurably move"),
    ],
)
def test_measurements_that_cannot_apply(matrix, measurements, cause):
    with pytest.raises(InputError, match=cause):
        to_si(model_of(matrix, "abcd"[: matrix.shape[1]]), **measurements)


def exported(model, folder, controller):
    save_ros2_control(model, folder / "base.yaml")
    return yaml.safe_load((folder / "base.yaml").read_text())[controller]["ros__parameters"]


def moved(model, speeds):
    """The twist of the robot when a controller gives its joints these speeds."""
    return model.matrix @ [speeds[name] for name in model.inputs]


def test_the_diff_drive_controller_moves_the_robot_as_told(tmp_path):
    model = model_of(WHEELS[:, ::-1], "ab", **KNOWN)
    file = exported(model, tmp_path, "diff_drive_controller")
    half = file["wheel_separation"] * file["wheel_separation_multiplier"] / 2
    speeds = {
        file[f"{side}_wheel_names"][0]: (0.4 + sign * 0.7 * half)
        / (file["wheel_radius"] * file[f"{side}_wheel_radius_multiplier"])
        for side, sign in (("left", -1), ("right", 1))
    }
    assert moved(model, speeds) == pytest.approx([0.4, 0, 0.7], abs=1e-4)


def test_the_mecanum_controller_moves_the_robot_as_told(tmp_path):
    model = model_of(mecanum()[:, [2, 0, 3, 1]], "abcd", **KNOWN)
    file = exported(model, tmp_path, "mecanum_drive_controller")
    x, y, w = 0.4, 0.2, 0.7 * file["kinematics"]["sum_of_robot_center_projection_on_X_Y_axis"]
    rims = {
        "front_left": x - y - w,
        "front_right": x + y + w,
        "rear_right": x - y + w,
        "rear_left": x + y - w,
    }
    speeds = {
        file[f"{place}_wheel_command_joint_name"]: rim / file["kinematics"]["wheels_radius"]
        for place, rim in rims.items()
    }
    assert moved(model, speeds) == pytest.approx([0.4, 0.2, 0.7], abs=1e-4)


@pytest.mark.parametrize("degrees", [(180, 60, 300), (315, 135, 45, 225)])
def test_the_omni_controller_moves_the_robot_as_told(tmp_path, degrees):
    model = model_of(omni(degrees), "abcd"[: len(degrees)], **KNOWN)
    file = exported(model, tmp_path, "omni_wheel_drive_controller")
    angles = file["wheel_offset"] + np.arange(len(degrees)) * 2 * np.pi / len(degrees)
    rims = np.sin(angles) * 0.4 - np.cos(angles) * 0.2 - 0.7 * file["robot_radius"]
    speeds = dict(zip(file["wheel_names"], rims / file["wheel_radius"], strict=True))
    assert moved(model, speeds) == pytest.approx([0.4, 0.2, 0.7], abs=1e-4)


def test_ticks_are_exported_as_a_radius_in_metres(tmp_path):
    found = model_of(WHEELS * 2 * np.pi / 2048, ("u_a", "u_b"))
    model = to_si(found, track=0.3, turns_left="u_b", ticks_per_turn=2048)
    file = exported(model, tmp_path, "diff_drive_controller")
    assert (file["wheel_radius"], file["left_wheel_names"]) == (0.051, ["a"])


@pytest.mark.parametrize(
    ("matrix", "fields", "cause"),
    [
        (WHEELS, {"verdict": "partial"}, "verdict is partial"),
        (WHEELS, {"scale": "assumed"}, "scale is assumed"),
        (WHEELS, {"mirror": "assumed"}, "--turns-left"),
        (WHEELS * [1, -1], {}, "expects b to count the other way"),
        (WHEELS / 400, {}, "--ticks-per-turn"),
        (-omni(), {}, "expects a, b, c to count the other way"),
        (omni((60, 180, 320)), {}, "even spacing"),
        (np.eye(3), {}, "not the wheels"),
    ],
)
def test_an_unsupported_export_is_refused_and_loses_nothing(tmp_path, matrix, fields, cause):
    path = tmp_path / "base.yaml"
    path.write_text("earlier")
    with pytest.raises(InputError, match=cause):
        save_ros2_control(model_of(matrix, "abcd"[: matrix.shape[1]], **KNOWN | fields), path)
    assert path.read_text() == "earlier"


def test_a_lidar_of_unknown_mount_exports_only_sides_that_are_borne_out(tmp_path):
    chain = Drive(seconds=15).record(RingLidar())
    found = calibrate(replace(chain, scans=(replace(chain.scans[0], upside_down=None),)))
    unsure = {"scale": found.scale, "mirror": found.mirror, "mount_known": found.mount_known}

    def left_wheels(names, **known):
        model = to_si(model_of(WHEELS, names, **unsure), **known)
        return exported(model, tmp_path, "diff_drive_controller")["left_wheel_names"]

    assert left_wheels(("left", "right")) == ["left"]
    assert left_wheels("ab", turns_left="a") == ["b"]
    for names in ("ab", ("right", "left")):
        with pytest.raises(InputError, match="--scan-mount or --turns-left"):
            left_wheels(names)
