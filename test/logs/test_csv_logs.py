import csv
import json
from dataclasses import replace

import click
import numpy as np
import pytest
from click.testing import CliRunner
from drives import assert_same
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sm_bootstrap.chain import Chain, Scan
from sm_bootstrap.cli.log_options import log_options
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.csv_writer import write_log
from sm_bootstrap.logs.limits import LIMITS
from sm_bootstrap.logs.load import list_contents, load_log

CLEAN = "t,u_a,u_b,s_x,s_y\n0,0,0,1.5,2\n0.5,1.25,-2,,3.5\n1,0.5,0.001,inf,-4\n"


@pytest.fixture
def load(tmp_path):
    def read(text, **options):
        if not isinstance(text, str):
            rows = zip(*text.values(), strict=True)
            text = "\n".join(",".join(map(str, row)) for row in [text, *rows])
        (tmp_path / "log.csv").write_bytes(text.encode())
        return load_log(tmp_path / "log.csv", **options)

    return read


def rich_chain():
    return Chain(
        inputs=np.array([[0, 0], [0.1, 1 / 3], [0, 0], [-2, 1e-9]]),
        samples=np.array([[1.1, np.inf, 3], [np.nan, -np.inf, 0], [4, 5, 6], [7, 8, 9]], "f4"),
        input_names=("vx", '=a,"b"'),
        channel_names=("scan.0", "lüx", "scan.1"),
        times=np.array([5, 5.1, 2, 90]),
        scheduled=np.array([[0, 0], [0.2, 0.5], [0, 0], [-2, 0]]),
        blocked=np.array([False, True, False, False]),
        starts=(0, 2),
        steering=np.array([0, 0.1, 0.2, -0.3]),
        steering_name="rudder",
        input_axes={"vx": "vx"},
        commanded=True,
        scans=(Scan("scan", ("scan.0", "scan.1"), -1.0, 2.0, 0.01, True),),
    )


def test_a_plain_file(load):
    chain = load(CLEAN)
    assert (chain.input_names, chain.channel_names) == (("u_a", "u_b"), ("s_x", "s_y"))
    np.testing.assert_array_equal(chain.inputs, [[0, 0], [1.25, -2], [0.5, 0.001]])
    np.testing.assert_array_equal(chain.samples, [[1.5, 2], [np.nan, 3.5], [np.inf, -4]])
    assert (chain.times.tolist(), chain.notes, len(chain.sources[0].sha256)) == (
        [0, 0.5, 1],
        (),
        64,
    )


def test_a_plain_chain_is_written_plainly(load, tmp_path):
    write_log(load(CLEAN), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[:3] == [
        "t,u_a,u_b,s_x,s_y",
        "0.0,0.0,0.0,1.5,2.0",
        "0.5,1.25,-2.0,,3.5",
    ]


def test_a_chain_comes_back_whole_from_ordinary_csv(tmp_path):
    write_log(rich_chain(), tmp_path / "log.csv")
    assert_same(load_log(tmp_path / "log.csv"), rich_chain())
    with (tmp_path / "log.csv").open(encoding="utf-8") as stream:
        rows = list(csv.reader(stream))
    assert {len(row) for row in rows} == {12}
    assert not any(name[0] in "=+-@" for name in rows[0])


def test_the_first_format_still_opens(formats):
    assert_same(load_log(formats / "log_v1.csv"), rich_chain())


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ('""version"": 1', '""version"": 2', "version 2"),
        ('""scans""', "", "damaged"),
        ("s_scan.1", "s_z", "does not describe"),
    ],
)
def test_details_that_do_not_fit_are_refused(load, formats, old, new, says):
    with pytest.raises(InputError, match=says):
        load((formats / "log_v1.csv").read_text("utf-8").replace(old, new))


def test_any_numbers_and_names_come_back(tmp_path):
    names = st.lists(
        st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=4),
        min_size=2,
        max_size=2,
        unique=True,
    )

    @settings(max_examples=60)
    @given(arrays(float, (3, 2), elements=st.floats(-1e300, 1e300)), arrays(float, (3, 2)), names)
    @example(np.eye(3, 2), np.eye(3, 2), ["a ", "%41\r"])
    @example(np.eye(3, 2), np.eye(3, 2), ["a", "A"])
    def check(inputs, samples, names):
        names, blocked = tuple(names), np.zeros(3, bool)
        chain = Chain(inputs, samples, names, names, scheduled=inputs[::-1], blocked=blocked)
        write_log(chain, tmp_path / "log.csv")
        assert_same(load_log(tmp_path / "log.csv"), chain)

    check()


SPREADSHEET = CLEAN.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize(
    "text",
    [
        SPREADSHEET,
        CLEAN.replace(",", "\t"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", " , "),
        CLEAN.rstrip(),
        CLEAN.upper(),
        "# " + CLEAN + "# the end\n",
        "Run 3, in the lab\n\n" + CLEAN,
        "# rate,10\n" + CLEAN,
        "Robot,2\nRate,10\n" + CLEAN,
        CLEAN.replace("s_y\n", "s_y\ns,m,rad,lx,lx\n"),
        CLEAN.replace("\n", ",,\n,,,,,,\n\n  \n"),
        CLEAN.replace(",,", ",NA,"),
        "\n".join(
            ",".join(f'"{cell}"' for cell in line.split(";")) for line in SPREADSHEET.split()
        ),
        "\ufeffFahrt 1;;;;\r\n;;;;\r\n" + SPREADSHEET.upper().replace("\n", "\r\n;;;;\r\n"),
        "sep=;\n" + SPREADSHEET,
    ],
)
def test_what_a_spreadsheet_saves_gives_the_clean_result(load, text):
    chain = load(text)
    lower = {
        key: tuple(map(str.lower, getattr(chain, key))) for key in ("input_names", "channel_names")
    }
    assert_same(replace(chain, **lower), load(CLEAN))


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "header"),
        ("t,u_a,s_x\n", "header"),
        ("1,2,3\n4,5,6\n", "header"),
        ("t,a,s_x\n0,1,2\n", "give --inputs from among: t, a, s_x"),
        ("t,u_a,x\n0,1,2\n", "give --sensors"),
        ("u_a,s_x,s_x\n0,1,2\n", "'s_x' more than once"),
        ("u_a,s_x\n,1\n,2\n", "'u_a' has no numbers"),
        (CLEAN.replace("3.5", "3.5m"), "line 3, column 's_y': '3.5m' is not a number"),
        (CLEAN.replace("1.25,", ""), "line 3 has 4 cells"),
        (CLEAN.replace("1.25", "1,25"), "line 3 has 6 cells"),
        (CLEAN.replace("\n0,", "\n#DIV/0!,"), "line 2, column 't': '#DIV/0!' is not"),
        pytest.param("u_a," * 10**6, "a line is longer", id="endless"),
        ("t,u_a,s_x\n0,1\n1,2,3\n2,3,4\n", "line 2 has 2 cells"),
        ("t,u_a,s_x\nzero,one,2\n1,2,3\n2,3,4\n", "line 2"),
        ('u_a,s_x\n"1,250",2\n3,4\n', "line 2, column 'u_a': '1,250' is ambiguous"),
        ("u_a;s_x\n1.250;2,5\n", "ambiguous"),
    ],
)
def test_bad_files_are_refused_in_one_line(load, text, says):
    with pytest.raises(InputError, match=f"^[^\n]*log.csv: [^\n]*{says}[^\n]*$"):
        load(text)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"inputs": "u_c"}, "no column 'u_c'; there are: t, u_a"),
        ({"input_kind": "speed"}, "--input-kind must be one of"),
        ({"input": "u_a"}, "no option 'input'"),
        ({"steering": "u_*"}, "takes one column"),
        ({"scan_unit": "mm"}, "needs --scan-angles"),
        ({"scan_angles": (0, 900)}, "at most 360"),
        ({"no_return": "far"}, "--no-return takes"),
    ],
)
def test_bad_options_are_refused(load, options, says):
    with pytest.raises(InputError, match=says):
        load(CLEAN, **options)


def test_missing_files_and_other_folders_are_refused(tmp_path):
    for path, says in [
        (tmp_path / "no.csv", "No such file"),
        (tmp_path / "no.bag", "No such file"),
        (tmp_path, "not a ROS 2 bag"),
    ]:
        with pytest.raises(InputError, match=says):
            load_log(path)


@pytest.mark.parametrize("what", LIMITS)
def test_limits_are_checked_before_any_row_is_parsed(load, monkeypatch, what):
    monkeypatch.setitem(LIMITS, what, 1)
    with pytest.raises(InputError, match=f"more {what} than the limit of 1$"):
        load(CLEAN + "not,a,number,at,all\n")


def test_a_mangled_file_gives_one_line_or_a_sound_chain(tmp_path, formats):
    texts = st.sampled_from([CLEAN.encode(), (formats / "log_v1.csv").read_bytes()])
    words = b'nan inf -inf 1e308 -1e308 x , ; " \n \0 \xff null [] true 1e999'.split(b" ")
    edits = st.lists(
        st.tuples(st.floats(0, 1), st.integers(0, 6), st.sampled_from(words)), max_size=3
    )
    kinds = st.sampled_from(["increment", "cumulative", "rate"])

    @settings(max_examples=300)
    @given(texts, edits, kinds)
    def check(text, edits, kind):
        for share, width, word in edits:
            at = int(share * len(text))
            text = text[:at] + word + text[at + width :]
        (tmp_path / "log.csv").write_bytes(text)
        try:
            chain = load_log(tmp_path / "log.csv", input_kind=kind)
        except InputError as error:
            assert "\n" not in str(error)
        else:
            assert np.isfinite(chain.steps.sum())
            assert chain.times is None or all(
                (np.diff(chain.times[s]) > 0).all() for s in chain.segments
            )

    check()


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
    raw = {"inputs": "traction_ticks", "steering": "steering_ticks", "input_kind": "cumulative"}
    files = [f for f in (recordings / "logs").glob("*.csv") if ".truth" not in f.name]
    assert files
    for file in files:
        chain = load_log(file, **(raw if "raw" in file.name else {}))
        assert (len(chain), chain.starts) == (len(file.read_text().splitlines()) - 1, (0,)), file
        if chain.steering is not None:
            assert np.abs(chain.steering).max() < 8192 / 3
            assert np.abs(chain.inputs).max() < 50_000
