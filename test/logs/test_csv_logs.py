"""What the columns of a CSV file mean: times, counters, gaps, blocked steps and scans."""

import json

import click
import numpy as np
import pytest
from click.testing import CliRunner
from csv_files import CLEAN

from sm_bootstrap.chain import Scan
from sm_bootstrap.cli.log_options import log_options
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.load import list_contents, load_log


def test_other_files_are_read_with_options(load):
    columns = {
        "When": [0, 0.5, 2],
        "l": [10, 11, 14],
        "r": [0, -1, -1],
        "lux": [3, 4, 5],
        "who": "abc",
    }
    chain = load(columns, inputs="l,R", time="when", input_kind="cumulative")
    assert (chain.input_names, chain.channel_names) == (("l", "r"), ("lux",))
    assert chain.inputs.tolist() == [[0, 0], [1, -1], [3, 0]]
    assert chain.notes == ("Columns not used: who.",)
    chain = load(columns, inputs=["l"], sensors="lu*", time="When", input_kind="rate")
    assert chain.inputs[:, 0].tolist() == [0, 5.5, 21]


def test_rates_under_a_clock_of_whole_seconds_lose_no_row(load):
    stamps = np.r_[np.arange(40), np.arange(1000, 1040)] // 10
    chain = load({"t": stamps, "u_v": np.ones(80), "s_a": np.arange(80)}, input_kind="rate")
    assert chain.starts == (0, 40) and "share a stamp" in chain.notes[0]
    np.testing.assert_allclose(np.delete(chain.steps, [0, 40]), 0.1)


def test_rates_that_seem_to_last_for_ages_get_a_note(load):
    columns = {"t": [0, 20, 40], "u_v": [1, 1, 2], "s_a": [1, 2, 3]}
    assert "20 s apart" in load(columns, input_kind="rate").notes[0]


def test_odometry_is_no_sensor_unless_it_is_named(load):
    columns = {"l": [0, 1, 2], "Odom_x": [0, 1, 3], "lux": [3, 4, 5]}
    assert load(columns, inputs="l").channel_names == ("lux",)
    assert load(columns, inputs="l", sensors="odom*").channel_names == ("Odom_x",)


def test_columns_are_listed_with_their_roles(load, tmp_path):
    load(CLEAN)
    entries = list_contents(tmp_path / "log.csv", sensors="s_x")
    assert [entry.role.split(":")[0] for entry in entries] == [
        "time",
        "input",
        "input",
        "sensor",
        "unused",
    ]
    assert entries[3][2:4] == (2, 2.0)


@pytest.mark.parametrize(
    "times",
    [
        ["2024-05-01T10:00:00.000Z", "2024-05-01 10:00:00.500"],
        [1714557600 * 10**9, 17145576005 * 10**8],
        [1714557600000, 1714557600500],
    ],
)
def test_dates_and_counts_since_1970_become_seconds(load, times):
    chain = load({"time": times, "u_a": [0, 1], "s_x": [1, 2]})
    np.testing.assert_allclose(chain.times - 1714557600, [0, 0.5], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "half"), [("Time (s)", 0.5), ("t [ms]", 500), ("stamp_ns", 5e8), ("TIME_US", 5e5)]
)
def test_a_time_column_may_name_its_unit(load, name, half):
    chain = load({name: [0, half], "a": [0, 1], "x": [1, 2]}, inputs="a")
    assert (chain.times.tolist(), chain.channel_names) == ([0, 0.5], ("x",))


def test_totals_are_found_by_their_shape_where_the_sensors_cannot_tell(load):
    steps = 1 + np.sin(np.arange(100) / 5)
    columns = {"u_a": steps.cumsum(), "u_b": steps, "s_x": np.ones(100)}
    chain = load(columns)
    np.testing.assert_allclose(chain.inputs[1:], np.column_stack([steps, steps])[1:])
    assert "of u_a were" in chain.notes[0] and "--input-kind increment" in chain.notes[0]
    chain = load(columns, input_kind="increment")
    assert (chain.notes, chain.inputs[-1, 0]) == ((), columns["u_a"][-1])


@pytest.mark.parametrize(
    ("period", "low"), [(2**16, 0), (2**16, -(2**15)), (2**32, 0), (10_000, 0)]
)
def test_counters_and_steering_are_unwrapped(load, period, low):
    k = np.arange(400)
    counts, steer = np.round(50_000 * np.sin(k / 40)), np.round(2000 * np.sin(k / 15 - 1))
    columns = {"ticks": (counts - low) % period + low, "steer": steer % 8192, "x": k}
    chain = load(columns, inputs="ticks", steering="steer", input_kind="cumulative")
    np.testing.assert_array_equal(chain.inputs[:, 0].cumsum(), counts)
    np.testing.assert_array_equal(chain.steering, steer)


def test_large_honest_steps_are_not_taken_for_wraps(load):
    rng = np.random.default_rng(0)
    for rows in (5, 30, 300):
        steps, steer = rng.choice([-1.5, 1.5], rows), rng.uniform(-3.1, 3.1, rows)
        columns = {"u_a": steps.cumsum(), "steer": steer, "s_x": steps}
        chain = load(columns, steering="steer", input_kind="cumulative")
        np.testing.assert_array_equal(chain.inputs[1:, 0], steps[1:])
        np.testing.assert_array_equal(chain.steering, steer)


@pytest.mark.parametrize(
    ("column", "change", "starts"),
    [
        ("t", lambda t: t + 60 * (t > 4.95), (0, 50)),
        ("t", lambda t: t - 3 * (t > 4.95), (0, 50)),
        ("t", lambda t: np.floor(t * 2) / 2, (0,)),
        ("u_a", lambda u: np.where(np.arange(100) == 50, np.nan, u), (0, 50)),
        ("u_a", lambda u: np.where(np.arange(100) == 50, np.inf, u), (0, 50)),
    ],
)
def test_nothing_is_folded_across_what_cannot_be_known(load, column, change, starts):
    columns = {"t": np.arange(100) / 10, "u_a": np.ones(100), "s_x": np.arange(100)}
    chain = load(columns | {column: change(columns[column])})
    assert (len(chain), chain.starts, len(chain.notes)) == (100, starts, len(starts) - 1)
    assert all((np.diff(chain.times[rows]) > 0).all() for rows in chain.segments)


def test_a_row_logged_twice_is_one_step(load):
    chain = load(CLEAN + CLEAN.splitlines()[-1])
    assert (len(chain), chain.inputs[:, 0].sum()) == (4, 1.75)


def test_a_counter_that_restarts_starts_a_segment(load):
    chain = load({"u_a": 7 * (np.arange(200) % 120), "s_x": range(200)}, input_kind="cumulative")
    assert (chain.starts, np.abs(chain.steps).max()) == ((0, 120), 7)


def test_motors_and_sensors_on_rows_of_their_own(load):
    chain = load("t,u_a,s_x\n0,0,\n1,,7\n4,8,\n5,,9\n6,4,\n")
    assert (chain.inputs[:, 0].tolist(), chain.starts) == ([0, 2, 6, 2, 2], (0,))


@pytest.mark.parametrize(
    ("done", "blocked"),
    [
        ([1, 1, 0.25, 1, 0], [2, 4]),
        ([0.98, 0.99, 0.25, 0.97, 1], None),
        ([1, 1, 1.02, 1, 0.5], None),
    ],
)
def test_only_exact_fractions_count_as_blocked(load, done, blocked):
    done = np.array(done)
    chain = load({"u_a": 2 * done, "u_b": -done, "c_a": [2] * 5, "c_b": [-1] * 5, "s_x": done})
    assert (chain.blocked if blocked is None else np.flatnonzero(chain.blocked).tolist()) == blocked


@pytest.mark.parametrize(
    ("nothing", "rule"),
    [(0, None), ("inf", None), ("nan", None), (8183, 8183), (7, "<20"), (9000, ">8000")],
)
def test_a_declared_scan_is_in_metres_with_one_no_return(load, nothing, rule):
    columns = {
        "u_a": [0, 1],
        "s_r0": [1500, ""],
        "s_r1": [nothing, ""],
        "s_r2": [250, ""],
        "s_lux": [7, 0],
    }
    chain = load(
        columns,
        scan="s_r*",
        scan_angles=(-90, 90),
        scan_unit="mm",
        no_return=rule,
        scan_mount="upside-down",
    )
    np.testing.assert_array_equal(chain.samples, [[1.5, np.inf, 0.25, 7], [np.nan] * 3 + [0]])
    assert chain.scans == (Scan("scan", ("s_r0", "s_r1", "s_r2"), -np.pi / 2, np.pi / 2, 0, True),)


def test_millimetres_are_not_taken_for_metres(load):
    columns = {"u_a": [0, 1], "s_r0": [1500, 0], "s_r1": [250, 900]}
    with pytest.raises(InputError, match=r"around 900.*--scan-unit"):
        load(columns, scan_angles=(0, 90))
    assert load(columns, scan_angles=(0, 90), scan_unit="m").samples[0, 0] == 1500


def test_the_command_line_options_are_those_of_load_log(load):
    @click.command()
    @log_options
    def command(log_options):
        click.echo(json.dumps(log_options))

    words = "--inputs u_b --inputs u_a --scan-angles -90 0 --no-return <2 --input-kind rate"
    chain = load(CLEAN, **json.loads(CliRunner().invoke(command, words.split()).output))
    assert (chain.input_names, chain.scans[0].angle_min) == (("u_b", "u_a"), -np.pi / 2)
    assert chain.samples[0].tolist() == [np.inf, 2]


def test_real_csv_recordings_keep_every_row_in_one_segment(recordings):
    files = [f for f in (recordings / "logs").glob("*.csv") if ".truth" not in f.name]
    assert files
    for file in files:
        chain = load_log(file)
        assert (len(chain), chain.starts) == (len(file.read_text().splitlines()) - 1, (0,)), file
        assert (chain.steering is not None) == ("tricycle" in file.name)
        assert any("were read as" in note for note in chain.notes) == ("raw" in file.name)
        if chain.steering is not None:
            assert np.abs(chain.steering).max() < 8192 / 3
            assert np.abs(chain.inputs).max() < 50_000
