"""Stamps that cannot be believed, clocks that jump, and gaps."""

import pytest
from drives import (
    START,
    assemble,
    assert_paired,
    assert_same,
    header,
    in_order,
    joints,
    lidar,
    motor,
    wheels,
)


def restamped(events, change):
    for _, message, received in events:
        message.header = header(change(received - 0.005), message.header.frame_id)
    return events


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (lambda t: 0, "zero"),
        (lambda t: t - 990, "another clock"),
        (lambda t: t + 3, "another clock"),
        (lambda t: START, "erratic"),
    ],
)
@pytest.mark.parametrize("faulty", [0, 1])
def test_stamps_that_cannot_be_believed_give_way_to_receive_time(change, says, faulty):
    streams = [motor(), lidar()]
    restamped(streams[faulty], change)
    chain = assemble(in_order(*streams))
    assert any(says in note and "receive time is used" in note for note in chain.notes)
    assert len(chain) > 80
    assert_paired(chain, 0.05)


def test_a_clock_shared_by_all_topics_is_used_although_receive_time_differs():
    events = in_order(motor(), lidar())
    replayed = [(topic, message, 5e5 + received / 3) for topic, message, received in events]
    assert_same(assemble(replayed), assemble(events))


@pytest.mark.parametrize("step", [-4, 50])
@pytest.mark.parametrize("which", [[0], [1], [0, 1]])
def test_nothing_is_folded_across_a_clock_that_was_set(step, which):
    streams = [motor(), lidar()]
    for k in which:
        restamped(streams[k], lambda t: t + step * (t > START + 5))
    chain = assemble(in_order(*streams))
    assert len(chain.starts) > 1
    assert len(chain) > 95
    assert_paired(chain, 0.05)


def test_repeated_and_swapped_messages_double_no_step():
    feedback, scans = motor(), lidar()
    events = in_order(feedback, feedback[::7], scans, scans[::5])
    assert_same(assemble(events), assemble(in_order(feedback, scans)))
    events = in_order(feedback, scans)
    events[100], events[102] = events[102], events[100]
    assert assemble(events).starts == (0,)
    assert_paired(assemble(events))


@pytest.mark.parametrize(
    ("silent", "segments"), [(["/joints"], 2), (["/scan"], 1), (["/joints", "/scan"], 2)]
)
def test_a_gap_breaks_the_chain_only_where_motion_is_unknown(silent, segments):
    events = [
        e for e in in_order(motor(), lidar()) if not (e[0] in silent and 4 < e[2] - START < 7)
    ]
    chain = assemble(events)
    assert len(chain.starts) == segments
    assert_paired(chain)


def test_a_pause_in_the_recording_breaks_the_chain_although_the_wheels_seem_still():
    still = motor(lambda stamp, t: joints(stamp, wheels(min(t, 3))))
    assert (
        len(assemble([e for e in in_order(still, lidar()) if not 4 < e[2] - START < 7]).starts) == 2
    )
