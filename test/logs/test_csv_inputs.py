"""Finding what the motor columns of a CSV file hold, with no options."""

import numpy as np
import pytest
import tour
from tour import ANGLES, BODY, PATH, RATES, SPEED, assert_inputs, at

from sm_bootstrap.errors import InputError

EVEN = np.arange(0, tour.SECONDS, 0.05)
UNEVEN = np.r_[0, np.cumsum(np.where(np.arange(330) // 20 % 2, 0.03, 0.11))]


def tracked(times, path=PATH):
    x, y, heading = at(path, times).T
    return {"s_a": x, "s_b": y, "s_c": np.cos(heading), "s_d": np.sin(heading)}


def steps(totals, times):
    return np.diff(at(totals, times), axis=0, prepend=at(totals, times[:1]))


@pytest.mark.parametrize(
    ("names", "times", "make"),
    [
        ("u_a u_b", EVEN, lambda t: steps(ANGLES, t)),
        ("u_a u_b", UNEVEN, lambda t: steps(ANGLES, t)),
        ("u_a u_b", EVEN, lambda t: at(ANGLES, t)),
        ("u_a u_b", UNEVEN, lambda t: at(RATES, t)),
        ("left_ticks right_ticks", EVEN, lambda t: steps(ANGLES, t)),
        ("left_ticks right_ticks", EVEN, lambda t: at(ANGLES, t) % (2 * np.pi)),
        ("left_speed right_speed", EVEN, lambda t: at(RATES, t)),
    ],
)
def test_increments_counts_and_rates_are_told_apart(load, names, times, make):
    chain = load(
        {"t": times, **dict(zip(names.split(), make(times).T, strict=True)), **tracked(times)}
    )
    assert chain.input_names == tuple(names.split())
    assert_inputs(chain, ANGLES, start=0)


def test_counts_that_only_go_to_and_fro_are_found(load):
    speed = SPEED - 0.25
    totals = np.column_stack([speed - 0.15 * tour.TURN, speed + 0.15 * tour.TURN]).cumsum(axis=0)
    scans = np.array([tour.ranges(place) for place in at(tour.path(speed), EVEN)])
    columns = {"t": EVEN, "u_a": at(totals, EVEN)[:, 0], "u_b": at(totals, EVEN)[:, 1]}
    columns |= {f"s_{k}": beam for k, beam in enumerate(scans.T)}
    assert_inputs(load(columns, scan_angles=(-180, 176)), totals, start=0)


def test_a_gyro_does_not_make_counts_of_increments(load):
    left, right = steps(ANGLES, EVEN).T
    chain = load({"t": EVEN, "u_a": left, "u_b": right, "s_z": at(tour.TURN, EVEN)})
    assert_inputs(chain, ANGLES, start=0)


@pytest.mark.parametrize(
    ("names", "unit"),
    [("odom_x odom_y odom_theta", 1), ("u_x u_y u_yaw", 180 / np.pi), ("odomX odomY odomTh", -1)],
)
def test_odometry_may_be_poses(load, names, unit):
    x, y, heading = at(PATH, EVEN).T
    poses = x, y, unit * np.angle(np.exp(1j * heading))
    chain = load({"t": EVEN, **dict(zip(names.split(), poses, strict=True)), **tracked(EVEN)})
    assert chain.input_axes == {"vx": "vx", "wz": "wz"}
    assert_inputs(chain, BODY, 2e-3, start=0)


def test_a_short_log_of_poses_needs_no_evidence(load):
    times = EVEN[:240:2]
    columns = dict(zip(("odom_x", "odom_y", "odom_theta"), at(PATH, times).T, strict=True))
    chain = load(columns | {"t": times, "lux": 0 * times})
    np.testing.assert_allclose(chain.steps, steps(BODY, times), atol=1e-3)


def test_poses_under_any_name_can_be_declared_and_may_restart(load):
    poses = np.r_[at(PATH, EVEN[:300]), at(PATH, EVEN[300:]) + np.array([5, 0, 0])]
    columns = {"t": EVEN, **dict(zip("pqr", poses.T, strict=True)), **tracked(EVEN)}
    chain = load(columns, inputs="p,q,r", input_kind="pose")
    assert chain.starts == (0, 300)
    assert_inputs(chain, BODY, 2e-3, start=0)
    with pytest.raises(InputError, match="three inputs"):
        load(columns, inputs="p,q", input_kind="pose")


@pytest.mark.parametrize("name", ["steer", "u_steer", "delta"])
def test_a_steering_column_is_found(load, name):
    level = 0.9 * np.sin(1.1 * tour.TIMES)
    car = tour.path(SPEED, SPEED * np.tan(level) / 0.3)
    columns = {"t": EVEN, "u_drive": steps(BODY[:, 0], EVEN), name: at(level, EVEN)}
    chain = load(columns | {"battery": 12 - EVEN / 50} | tracked(EVEN, car))
    assert (chain.input_names, chain.steering_name) == (("u_drive",), name)


def test_a_turn_rate_that_is_called_steer_stays_an_input(load):
    forward, turn = steps(BODY, EVEN).T
    chain = load({"t": EVEN, "u_drive": forward, "u_steer": turn, **tracked(EVEN)})
    assert (chain.input_names, chain.steering) == (("u_drive", "u_steer"), None)


def test_of_several_accounts_the_wheels_are_taken_and_none_is_a_sensor(load):
    columns = {"time": EVEN, "index": np.arange(len(EVEN))}
    columns |= dict(zip(("cmd_v", "cmd_w"), steps(BODY, EVEN).T, strict=True))
    columns |= dict(zip(("enc_l", "enc_r"), at(ANGLES, EVEN).T, strict=True))
    columns |= dict(zip(("odom_x", "odom_y", "odom_yaw"), at(PATH, EVEN).T, strict=True))
    chain = load(columns | {"sonar_left": at(PATH, EVEN)[:, 0], "imu_speed": EVEN})
    assert (chain.input_names, chain.channel_names) == (
        ("enc_l", "enc_r"),
        ("sonar_left", "imu_speed"),
    )


def test_a_column_with_a_badly_spelled_number_is_not_dropped(load):
    with pytest.raises(InputError, match=r"line 3, column 'lux': '\(2\)'"):
        load({"left": [1, 2], "right": [1, 2], "lux": [1, "(2)"], "heat": [1, 2]})


def test_a_log_is_trimmed_by_seconds_from_its_first_row(load):
    columns = {"t": 500 + EVEN, "u_a": steps(BODY[:, 0], EVEN), **tracked(EVEN)}
    assert load(columns, start=2, end=5).times[[0, -1]].tolist() == pytest.approx([502, 505])
    assert len(load(columns, end=1)) == 21
    for options in {"start": 100}, {"start": 5, "end": 2}, {"end": -1}, {"start": "soon"}:
        with pytest.raises(InputError, match=r"--start|--end"):
            load(columns, **options)
