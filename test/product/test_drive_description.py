import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from product_robots import differential, mecanum, model_of, omni, reframed

from sm_bootstrap.bootstrap.actuator import Steering
from sm_bootstrap.bootstrap.description import describe
from sm_bootstrap.bootstrap.drives import named_side, recognise

KNOWN = {"scale": "user", "mirror": "user"}
shifts = st.tuples(st.floats(-1, 1), st.floats(-1, 1))


def places(model):
    return [wheel.place for wheel in recognise(model).wheels]


def test_a_differential_drive_in_words():
    text = str(describe(model_of(differential(right=0.0502), "ab", **KNOWN)))
    assert "`a` is the left wheel and `b` is the right wheel" in text
    assert "right wheel is 0.4% larger" in text
    # (0.0502 - 0.05) / 0.3 rad for every 0.0501 m.
    assert "veers left by 0.013 rad per metre" in text
    assert "The track is 0.3 m" in text
    assert "assumed" not in text


def test_the_lidar_is_placed_from_the_middle_of_the_axle():
    matrix = reframed(differential(right=0.052), shift=(0, 0.004))
    text = str(describe(model_of(matrix, "ab", lidar_pose=(0.1, 0.0039, -1e-5), **KNOWN)))
    assert "x = 0.100 m, y = 0.000 m from the middle of the axle, facing 0.0°" in text


def test_a_difference_within_the_errors_is_not_claimed():
    text = str(describe(model_of(differential(right=0.0502), "ab", error=0.01)))
    assert "same size to within" in text
    assert "larger" not in text


@pytest.mark.parametrize("matrix", [differential(right=0.051), mecanum(), omni(), np.eye(3)])
def test_an_assumed_scale_is_never_given_in_metres(matrix):
    text = str(describe(model_of(matrix, "abcd"[: matrix.shape[1]])))
    assert "length unit is assumed" in text
    assert "Left and right are assumed" in text
    assert "per metre" not in text
    assert "m" not in text.replace(".", " ").replace(",", " ").split()


@pytest.mark.parametrize("verdict", ["partial", "undetermined"])
def test_a_weak_verdict_names_no_drive(verdict):
    description = describe(model_of(differential(), "ab", verdict=verdict))
    assert description.kind == "unknown"
    assert "wheel" not in str(description)


@pytest.mark.parametrize("signs", [(1, -1), (-1, 1), (-1, -1)])
def test_reversed_wheels_keep_their_side_and_a_positive_radius(signs):
    drive = recognise(model_of(differential(0.05, 0.052) * signs, "ab"))
    assert [wheel.place for wheel in drive.wheels] == ["left", "right"]
    assert [wheel.reversed for wheel in drive.wheels] == [sign < 0 for sign in signs]
    assert [wheel.travel for wheel in drive.wheels] == pytest.approx([0.05, 0.052])


def test_swapped_wheels_are_claimed_only_when_the_mirror_is_known():
    names = "u_right", "u_left"
    assert "swapped" in str(describe(model_of(differential(), names, **KNOWN)))
    assert "swapped" not in str(describe(model_of(differential(), names)))
    assert "swapped" not in str(describe(model_of(differential(), names[::-1], **KNOWN)))


@pytest.mark.parametrize(
    ("name", "side"),
    [("frontLeft", "left"), ("u_RR", "right"), ("wheel_l_joint", "left"), ("bright", None)],
)
def test_the_side_in_a_name(name, side):
    assert named_side(name) == side


@given(scale=st.floats(1e-3, 1e3), shift=shifts)
def test_a_differential_drive_is_read_alike_from_any_origin(scale, shift):
    drive = recognise(model_of(reframed(differential(0.05, 0.06), scale, shift=shift), "ab", 0))
    assert drive.span == pytest.approx(0.3 * scale)
    assert drive.travel_at("right") == pytest.approx(0.06 * scale)


@given(angle=st.floats(-3.1, 3.1), shift=shifts, order=st.permutations(range(4)))
def test_mecanum_wheels_are_placed_in_any_frame_and_order(angle, shift, order):
    model = model_of(reframed(mecanum(), angle=angle, shift=shift)[:, order], "abcd")
    corners = ["front left", "front right", "rear right", "rear left"]
    assert places(model) == [corners[k] for k in order]
    drive = recognise(model)
    assert (drive.travel, drive.span, drive.forward) == pytest.approx((0.07, 0.74, angle), abs=1e-9)


def test_a_reversed_mecanum_wheel_is_named():
    text = str(describe(model_of(mecanum() * [1, 1, -1, 1], "abcd")))
    assert "`c` is the rear right wheel" in text
    assert text.count("is reversed") == 1
    assert "`c` is reversed" in text


def test_wheels_that_never_slip_are_sized_from_the_known_combinations():
    inverse = np.linalg.pinv(mecanum()) / np.array([[1], [1.03], [1], [1]])
    unexcited = np.linalg.svd(inverse.T)[2][3]
    matrix = np.linalg.pinv(inverse) + np.outer([0.01, 0.02, 0], unexcited)
    model = model_of(matrix, "abcd", known=inverse.T)
    assert "The largest wheel, `b`, is 3% larger" in str(describe(model))


@given(angle=st.floats(-1, 1), shift=shifts)
def test_omni_wheels_are_placed_from_any_origin(angle, shift):
    drive = recognise(model_of(reframed(omni((60, 180, 300)), angle=angle, shift=shift), "abc"))
    assert (drive.kind, drive.span, drive.travel) == ("omni", *map(pytest.approx, (0.4, 0.05)))
    assert drive.wheels[0].bearing == pytest.approx(np.pi / 3 + angle)


def test_skid_steering_has_two_wheels_a_side():
    model = model_of(differential()[:, [0, 1, 0, 1]] / 2, "abcd")
    assert places(model) == ["left", "right", "left", "right"]
    assert recognise(model).travel == pytest.approx(0.05)


def test_an_idle_input_does_not_hide_the_drive():
    description = describe(model_of(np.column_stack([differential(), [1e-7, 0, 0]]), "abc"))
    assert description.kind == "differential"
    assert "No effect was found for `c`" in str(description)


def test_a_twist_and_its_veer():
    description = describe(model_of([[2, 0], [0, 0], [0.12, 0.98]], "vw", scale="input"))
    assert description.kind == "twist"
    assert "`v` drives forward by 2 m per unit, and veers left by 0.06 rad per metre" in str(
        description
    )


def test_a_steered_drive():
    steering = Steering("s", "steered wheel", gain=-2.0, offset=0.1)
    model = model_of([[0.1, 0], [0, 0], [0, 0.125]], steering.columns(("a",)), steering=steering)
    text = str(describe(model))
    assert "`s` steers right by 2 rad per unit" in text
    assert "goes straight where it is 0.05" in text
    assert "wheelbase is 8 wheel radii" in text


@pytest.mark.parametrize(
    ("group", "matrix", "kind"),
    [
        ("R2", np.eye(3)[:, :2], "planar translation"),
        ("SO2", [[0], [0], [2]], "turntable"),
        ("SE3", np.eye(6), "spatial"),
        ("SE2", [[1, 0, 1], [0, 1, 0], [0.6, 1, 0.8]], "general"),
    ],
)
def test_other_kinds(group, matrix, kind):
    assert describe(model_of(matrix, "abcdef"[: len(matrix[0])], group=group)).kind == kind


@given(data=st.data(), inputs=st.integers(1, 5), error=st.sampled_from([0, 1e-3, 1, np.inf]))
def test_any_matrix_has_a_description(data, inputs, error):
    entries = st.lists(st.sampled_from([0, 1, -1, 0.7, 1e-9]), min_size=inputs, max_size=inputs)
    matrix = data.draw(st.lists(entries, min_size=3, max_size=3))
    covariance = np.diag(np.full(3 * inputs, error))
    text = str(describe(model_of(matrix, "abcde"[:inputs], covariance=covariance, **KNOWN)))
    assert text.endswith(".")
    assert not {"nan", "inf", "nan%", "inf%"} & set(text.replace(".", " ").split())
