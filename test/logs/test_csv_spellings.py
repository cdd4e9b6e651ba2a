"""However a CSV file is spelled, it gives the same chain or one line that says why not."""

from dataclasses import replace

import numpy as np
import pytest
from csv_files import CLEAN
from drives import assert_same
from hypothesis import given, settings
from hypothesis import strategies as st

from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.limits import LIMITS
from sm_bootstrap.logs.load import load_log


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
        ("t,a,s_x\n0,1,2\n", "give --inputs from among: a"),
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
