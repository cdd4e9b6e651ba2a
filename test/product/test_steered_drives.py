import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from product_robots import differential, model_of, reframed

from sm_bootstrap.bootstrap.actuator import Knuckle, Steering
from sm_bootstrap.bootstrap.description import describe
from sm_bootstrap.bootstrap.drives import recognise
from sm_bootstrap.bootstrap.model import SensorFit
from sm_bootstrap.bootstrap.records import model_from_record, model_record
from sm_bootstrap.bootstrap.swerve import Module
from sm_bootstrap.bootstrap.units import mirrored, to_si

KNOWN = {"scale": "user", "mirror": "user"}
PLACES = np.array([0.3 + 0.2j, 0.3 - 0.2j, -0.3 + 0.2j, -0.3 - 0.2j])
RADII, ZEROS = [0.05, 0.051, 0.049, 0.05], [0.1, -0.2, 0.0, 0.3]


def swerve_model(rigid, senses=(1, 1, 1, 1), **frame):
    """Built from each wheel's velocity, turned into its module's frame."""
    rims, motors = [], []
    for place, radius, zero, sense in zip(PLACES, RADII, ZEROS, senses, strict=True):
        cos, sin = np.cos(sense * zero), np.sin(sense * zero)
        rim = np.diag([1, sense]) @ [[cos, -sin], [sin, cos]]
        rims.extend(rim @ [[1, 0, -place.imag], [0, 1, place.real]])
        motors += [radius, radius]
    matrix = reframed(np.linalg.pinv(rims) * motors, **frame)
    known = np.linalg.qr(np.array(rims) / np.c_[motors])[0].T if rigid else None
    inputs = [name for k in "abcd" for name in Module(k, f"{k}_steer").columns]
    return model_of(matrix, inputs, known=known, **KNOWN)


@pytest.mark.parametrize("rigid", [True, False])
@settings(max_examples=15)
@given(angle=st.floats(-3, 3), x=st.floats(-1, 1), sense=st.sampled_from([1, -1]))
def test_swerve_modules_are_read_alike_in_any_frame(rigid, angle, x, sense):
    drive = recognise(swerve_model(rigid, (1, sense, 1, 1), angle=angle, shift=(x, 0.2)))
    assert [complex(*joint.position) for joint in drive.joints] == pytest.approx(PLACES)
    assert [wheel.travel for wheel in drive.wheels] == pytest.approx(RADII)
    assert [joint.zero for joint in drive.joints] == pytest.approx(ZEROS, abs=1e-9)
    assert [joint.gain for joint in drive.joints] == [1, sense, 1, 1]


def test_a_swerve_drive_in_words():
    description = describe(swerve_model(True))
    assert description.kind == "swerve"
    assert (
        "`b` is at x = 0.3 m, y = -0.2 m, rolls 0.051 m per unit, and points forward where "
        "`b_steer` is -0.2000." in description.findings
    )


def steered(driven, gain_std):
    steering = Steering("s", driven, 2.0, 0.0, gain_std)
    matrix = [[0.1, 0], [0, 0], [0, 0.125]]
    return describe(model_of(matrix, steering.columns(("a",)), steering=steering, **KNOWN))


def test_the_driven_part_names_the_drive():
    assert steered("fixed axle", 0).kind == "ackermann"
    assert steered("steered wheel", 0).kind == "tricycle"


def test_a_loose_steering_gain_gives_the_ratio_and_no_wheelbase():
    assert "The wheelbase is 0.8 m" in str(steered("fixed axle", 0.01))
    text = str(steered("fixed axle", 0.5))
    assert "2.5 rad per metre of travel for each unit" in text and "The wheelbase" not in text


def test_knuckles_make_a_car_of_an_axle_in_any_unit_and_mirror():
    knuckles = Knuckle("l", 1.0, 0.02, 1.5, 0.4), Knuckle("r", 1.0, 0.0, 1.5, -0.4)
    model = model_from_record(model_record(model_of(differential(), "ab", knuckles=knuckles)))
    drive = recognise(to_si(model, track=0.6))
    assert (drive.kind, drive.span, drive.axle) == ("ackermann", *map(pytest.approx, (0.9, 0.6)))
    assert (drive.joints[0].gain, drive.joints[0].zero) == (1, -0.02)
    assert drive.joints[0].position == pytest.approx((0.9, 0.24))
    assert recognise(mirrored(model)).joints[0].gain == -1


def test_a_skid_steer_has_an_effective_track_and_a_centre_of_turning():
    lidar = SensorFit("scan", True, mount=(0.05, 0, *[None] * 4), declared_mount=(0.2, *[0] * 5))
    matrix = differential()[:, [0, 1, 0, 1]] / 2
    text = str(describe(model_of(matrix, "abcd", sensors={"/scan": lidar}, front="scan", **KNOWN)))
    assert text.startswith("Skid-steer drive") and "effective track is 0.3 m" in text
    assert "turns about x = 0.150 m, y = 0.000 m of base_link" in text
