"""A mapper that joins a running simulation, with the history in any order."""

import time
from dataclasses import replace

import pytest

from sm_bootstrap.ros.control.catch_up import CatchUp
from sm_bootstrap.ros.control.interlock import Interlock
from sm_bootstrap.ros.settings import GateSettings


def state(tick, age=0):
    report = Interlock(GateSettings(motors=("a",), sensors=("s",), max_command=(1.0,))).report()
    return replace(report, time=tick, issued=time.monotonic() - age)


@pytest.mark.parametrize(
    ("logged", "passed"),
    [(0, [5, 6, 7, 8]), (2, [5, 6, 7, 8]), (7, [7, 8]), (8, [8]), (900, [5, 6, 7, 8])],
    ids=["no log", "before the history", "within", "up to date", "of an earlier world"],
)
def test_ticks_pass_from_the_last_logged_one_on_once_the_gate_s_history_is_in(logged, passed):
    catch_up = CatchUp(logged)
    assert not catch_up.on_message(("s", None, 5)) + catch_up.on_state(state(1, age=60))
    assert not catch_up.on_message(("s", None, 6)) + catch_up.on_message(("s", None, 7))
    arrivals = catch_up.on_state(state(8)) + catch_up.on_message(("s", None, 8))
    assert [stamp for *_, stamp in arrivals] == passed

    catch_up.on_state(state(1))  # The world is reset.
    assert catch_up.on_message(("s", None, 1)) == [("s", None, 1)]
