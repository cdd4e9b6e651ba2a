"""Cars and swerve bases, from their joints to a named drive, with no options."""

import numpy as np
import pytest
from drives import in_order, joints, pose_stamped, stream, write_bag

from sm_bootstrap import SE2, InputError, calibrate, load_log
from sm_bootstrap.bootstrap.drives import recognise
from sm_bootstrap.bootstrap.swerve import Module
from sm_bootstrap.logs.csv_writer import write_log
from sm_bootstrap.logs.steering import arranged

RATE, SECONDS, RADIUS, WHEELBASE, TRACK = 25, 50, 0.05, 0.4, 0.3
TIMES = np.arange(RATE * SECONDS) / RATE
SPEED, CURVE = 0.4 + 0.2 * np.sin(0.9 * TIMES), 1.7 * np.sin(0.55 * TIMES) * np.cos(0.13 * TIMES)
CAR = np.column_stack([SPEED, 0 * SPEED, SPEED * CURVE])
CRAB = np.column_stack([0.4 * np.sin(0.3 * TIMES + 1), 0.3 * np.sin(0.7 * TIMES), 0.5 * CURVE])
PLACES = {"fl": 0.2 + 0.15j, "fr": 0.2 - 0.15j, "rl": -0.2 + 0.15j, "rr": -0.2 - 0.15j}
ZEROS, RADII = np.array([0.1, -0.05, 0.0, 0.2]), np.array([0.05, 0.052, 0.05, 0.049])


def wheel(twists, place, radius=RADIUS, zero=0.0):
    """The positions of a wheel and of its steering joint, which keeps within a half turn."""
    velocity = twists[:, :2] @ [1, 1j] + 1j * twists[:, 2] * place
    sense = np.where(velocity.real < 0, -1, 1)
    rates = sense * np.abs(velocity) / radius
    return (rates.cumsum() - rates / 2) / RATE, np.angle(sense * velocity) + zero


def path(twists):
    slips = np.random.default_rng(0).normal(1, 0.02, twists.shape)
    x, y, cos, sin = SE2.fold((twists + np.roll(twists, 1, axis=0)) / 2 * slips / RATE).T
    return np.column_stack([x, y, np.arctan2(sin, cos)])


@pytest.fixture
def bag(tmp_path):
    def read(twists, columns, **options):
        def state(stamp, t):
            return joints(stamp, {name: x[round(t * RATE)] for name, x in columns.items()})

        poses = path(twists)
        seen = stream("/mocap", 5, lambda s, t: pose_stamped(s, *poses[round(t * RATE)]), SECONDS)
        events = in_order(stream("/joint_states", RATE, state, SECONDS), seen)
        return load_log(write_bag(tmp_path / "bag", events)[0], **options)

    return read


def swerve_joints(names=PLACES):
    each = [wheel(CRAB, *module) for module in zip(PLACES.values(), RADII, ZEROS, strict=True)]
    wheels = {f"{name}_drive": pair[0] for name, pair in zip(PLACES, each, strict=True)}
    return wheels, {f"{name}_azimuth": pair[1] for name, pair in zip(names, each, strict=True)}


def assert_swerve(model):
    drive = recognise(model)
    assert (model.verdict, drive.kind) == ("determined", "swerve")
    size = drive.travel / RADII.mean()
    places = [complex(*joint.position) / size for joint in drive.joints]
    np.testing.assert_allclose(places, list(PLACES.values()), atol=0.004)
    np.testing.assert_allclose([one.travel / size for one in drive.wheels], RADII, rtol=0.005)
    np.testing.assert_allclose([joint.zero for joint in drive.joints], ZEROS, atol=0.01)
    return size


def test_a_swerve_bag_gives_each_module(bag, tmp_path):
    wheels, angles = swerve_joints()
    chain = bag(CRAB, wheels | angles)
    assert assert_swerve(calibrate(chain)) == pytest.approx(1, abs=0.01)
    write_log(chain, tmp_path / "log.csv")
    assert load_log(tmp_path / "log.csv").input_names == chain.input_names


@pytest.mark.parametrize("steering", [None, "*_azimuth"])
def test_joints_that_are_not_named_alike_are_paired_by_their_motion(bag, steering):
    wheels, angles = swerve_joints("dcba")
    chain = bag(CRAB, wheels | angles, steering=steering)
    assert chain.input_names[:2] == Module("fl_drive", "d_azimuth").columns


def test_a_swerve_table_in_degrees(load):
    wheels, angles = swerve_joints()
    steps = {f"u_{name}": np.gradient(x) for name, x in wheels.items()}
    levels = {name: np.degrees(x) for name, x in angles.items()}
    seen = dict(zip(("s_x", "s_y", "s_yaw"), path(CRAB).T, strict=True))
    assert_swerve(calibrate(load({"t": TIMES} | steps | levels | seen)))
    with pytest.raises(InputError, match="one for each input"):
        load({"t": TIMES} | steps | levels | seen, steering="fl_azimuth,t")


def car_joints(driven):
    found = {}
    for side, y in ("left", 0.5j * TRACK), ("right", -0.5j * TRACK):
        front, found[f"{side}_steering"] = wheel(CAR, WHEELBASE + y, zero=0.03)
        found[f"front_{side}_wheel"] = front * (driven in ("front", "all"))
        found[f"rear_{side}_wheel"] = wheel(CAR, y * (driven != "locked"))[0] * (driven != "front")
    return found


@pytest.mark.parametrize("driven", ["all", "locked", "front"])
def test_a_car_is_found_from_its_joints(bag, driven):
    model = calibrate(bag(CAR, car_joints(driven)))
    drive = recognise(model)
    assert (model.verdict, drive.kind) == ("determined", "ackermann")
    assert drive.steered_wheels == (driven == "front")
    assert drive.travel == pytest.approx(RADIUS, rel=0.02)
    assert drive.effective_wheelbase == pytest.approx(WHEELBASE, rel=0.02)
    assert [joint.zero for joint in drive.joints] == pytest.approx(
        [0.03] * len(drive.joints), abs=0.005
    )
    if driven == "all":
        assert drive.axle == pytest.approx(TRACK, rel=0.01)


def test_a_tricycle_is_found_beside_wheels_without_encoders(bag):
    rolled, angle = wheel(CAR, WHEELBASE)
    idle = {"left_wheel": 0 * TIMES, "right_wheel": 0 * TIMES}
    drive = recognise(calibrate(bag(CAR, idle | {"traction": rolled, "steering": angle / 0.9})))
    assert (drive.kind, drive.joints[0].gain) == ("tricycle", pytest.approx(0.9, abs=0.03))
    assert drive.span == pytest.approx(WHEELBASE, rel=0.03)


def test_a_joint_that_steers_something_else_makes_no_car(bag):
    axle = {name: x for name, x in car_joints("rear").items() if "rear" in name}
    drive = recognise(calibrate(bag(CAR, axle | {"camera_servo": np.sin(1.3 * TIMES)})))
    assert drive.kind == "differential"


@pytest.mark.parametrize(
    ("wheels", "steering", "modules"),
    [
        ("wheel_0 wheel_1 wheel_2", "steer_2 steer_0 steer_1", 3),
        ("front_wheel back_wheel", "rear_steer front_steer", 2),
        ("LF_drive RF_drive LM_drive RM_drive", "frontLeftSteer frontRightSteer", 0),
        ("fl_w fr_w ml_w mr_w bl_w br_w", "lf_steer rf_steer lr_steer rr_steer", 4),
        ("left_wheel right_wheel", "left_steer right_steer", 0),
    ],
)
def test_modules_are_paired_by_name(wheels, steering, modules):
    assert len(arranged(wheels.split(), steering.split()).modules) == modules


def test_a_car_that_is_steered_in_jerks_is_not_taken_for_a_tricycle(load):
    rng = np.random.default_rng(0)
    level = np.repeat(rng.choice([-0.45, 0, 0, 0.45], 40) * rng.uniform(0.5, 1, 40), 15)
    ahead = rng.normal(0.12, 0.0012, len(level))
    twists = np.column_stack([ahead, 0 * ahead, ahead * np.tan(0.9 * level + 0.05) / 0.32])
    x, y, cos, sin = (SE2.fold(twists) + rng.normal(0, 0.002, (len(level), 4))).T
    seen = {"s_x": x, "s_y": y, "s_yaw": np.arctan2(sin, cos)}
    inputs = {"t": 0.2 * np.arange(len(level)), "u_drive": 0 * level + 2.4, "u_steer": level}
    steering = calibrate(load(inputs | seen, steering="u_steer")).steering
    assert (steering.driven, steering.gain) == ("fixed axle", pytest.approx(0.9, abs=0.1))
