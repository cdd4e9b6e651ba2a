"""What ``write_log`` writes comes back whole."""

import csv

import numpy as np
import pytest
from csv_files import CLEAN
from drives import assert_same
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sm_bootstrap.chain import Chain, Scan
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.csv_writer import write_log
from sm_bootstrap.logs.load import load_log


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
        ('""version"": 1', '""version"": 3', "version 3"),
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
