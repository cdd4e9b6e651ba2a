"""Each kind of message as channels."""

import math

import numpy as np
import pytest
from drives import (
    START,
    TYPES,
    arc,
    array,
    assemble,
    assert_same,
    header,
    in_order,
    lidar,
    motor,
    mount,
    pose_stamped,
    scan,
    stream,
)


@pytest.mark.parametrize("nothing", [0.0, np.nan, 12.0, 13.0])
def test_every_spelling_of_no_return_gives_the_same_chain(nothing):
    def chain(spelling):
        return assemble(in_order(motor(), lidar(lambda s, t: scan(s, [1, 0.05, *[spelling] * 6]))))

    assert_same(chain(nothing), chain(np.inf))
    assert chain(nothing).samples[0, :3].tolist() == [1, -np.inf, np.inf]


def test_scans_of_changing_length_are_resampled_by_angle():
    def make(stamp, t):
        size, first = (
            (20, 0) if t < 0.05 else (355 + round(t * 70) % 11, -np.pi + 0.004 * np.sin(t))
        )
        return scan(stamp, 3 + np.sin(first + np.arange(size) * math.tau / size), first)

    chain = assemble(in_order(motor(), lidar(make)))
    (grid,) = chain.scans
    angles = grid.angle_min + grid.angle_increment * np.arange(len(grid.channels))
    assert len(angles) >= 355
    errors = np.abs(chain.samples[1:] - 3 - np.sin(angles))
    assert errors.max() < 0.01
    assert np.median(errors) < 1e-4


@pytest.mark.parametrize(
    ("turn", "expected"),
    [((0, 0, 1, 0), [False]), ((1, 0, 0, 0), [True]), (None, [None]), ((0, 0.5, 0, 1), [False])],
)
def test_tf_says_which_way_up_the_scanner_is(turn, expected):
    links = (
        [mount("base_link", "plate", turn), mount("plate", "laser", (0, 0, 0, 1))] if turn else []
    )
    chain = assemble(
        [*(("/tf_static", link, START) for link in links), *in_order(motor(), lidar())]
    )
    assert [scan.upside_down for scan in chain.scans] == expected


def test_orientation_neither_flips_nor_jumps():
    poses = stream("/pose", 10, lambda s, t: pose_stamped(s, *arc(t), sign=(-1) ** round(t * 10)))
    chain = assemble(in_order(motor(), poses), sensors=["/pose"])
    assert chain.samples.shape == (100, 9)
    assert np.abs(np.diff(chain.samples, axis=0)).max() < 0.081


def sample_of(make):
    chain = assemble(
        in_order(motor(), stream("/s", 10, lambda stamp, t: make(stamp))), sensors=["/s"]
    )
    return dict(zip(chain.channel_names, chain.samples[5].tolist(), strict=True))


def test_any_message_with_numbers_is_a_sensor():
    field = TYPES["Vector3"](1.0, 2.0, 3.0)
    assert sample_of(lambda t: TYPES["MagneticField"](header(t), field, np.ones(9))) == {
        f"s.magnetic_field.{axis}": k + 1 for k, axis in enumerate("xyz")
    }
    assert sample_of(lambda t: array([4, 5])) == {"s.0": 4, "s.1": 5}
    assert sample_of(lambda t: TYPES["Pose2D"](1.0, 2.0, 0.0)) == {
        "s.x": 1,
        "s.y": 2,
        "s.cos": 1,
        "s.sin": 0,
    }


@pytest.mark.parametrize(
    ("encoding", "colours", "kind"),
    [("mono8", 1, "u1"), ("bgr8", 3, "u1"), ("16UC1", 1, "<u2"), ("32FC1", 1, "<f4")],
)
def test_images_become_a_small_grid(encoding, colours, kind):
    pixels = np.broadcast_to(np.arange(64)[:, None], (48, 64, colours)).astype(kind).copy()
    data = pixels.view("u1").ravel()
    sample = sample_of(
        lambda t: TYPES["Image"](header(t), 48, 64, encoding, 0, len(data) // 48, data)
    )
    first = 1.0 if "C1" in encoding else 0.5  # a depth of zero is no depth
    assert (len(sample), sample["s.0.0"], sample["s.23.31"]) == (24 * 32, first, 62.5)


def test_a_point_cloud_becomes_a_ring():
    fields = [TYPES["PointField"](name, 4 * k, 7, 1) for k, name in enumerate("xyz")]
    data = np.array([[2, 0.01, 0], [4, 0.01, 1], [np.nan] * 3], "<f4").view("u1").ravel()
    sample = sample_of(
        lambda t: TYPES["PointCloud2"](header(t), 1, 3, fields, False, 12, 36, data, False)
    )
    assert {k: round(x, 3) for k, x in sample.items() if x < np.inf} == {"s.36": 3}


def test_sonars_that_share_a_topic_are_separate_channels():
    def sonar(frame, value):
        return stream(
            "/sonar",
            10,
            lambda s, t: TYPES["Range"](header(s, frame), 0, 0.1, 0.1, 4.0, value, 0.0),
        )

    chain = assemble(in_order(motor(), sonar("a", 1.0), sonar("b", 4.0)), sensors=["/sonar"])
    assert chain.channel_names == ("sonar.range", "sonar.b.range")
    assert (chain.samples[1:] == [1, np.inf]).all()
