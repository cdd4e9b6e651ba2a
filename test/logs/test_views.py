"""Clouds, images and lenses, as their drivers spell them."""

import struct
import weakref
from dataclasses import replace

import numpy as np
import pytest

from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.topics.assembler import Assembler
from sm_bootstrap.logs.topics.messages import header_stamp
from sm_bootstrap.logs.topics.views import info_topic
from sm_bootstrap.logs.views.images import depths_of, pixels_of
from sm_bootstrap.logs.views.lens import Lens
from sm_bootstrap.logs.views.odometry import CloudOdometry
from sm_bootstrap.logs.views.points import Points, cloud_points
from sm_bootstrap.sim.bags.writing import message, stamped
from sm_bootstrap.sim.world import Box, World

cv2 = pytest.importorskip("cv2")

STAMP = header_stamp(stamped("sensor_msgs/Illuminance", 0.0, "", 0.0, 0.0))
SWEEP = np.linspace(0, 0.1, 50)
MATRIX = np.array([[300.0, 0, 318], [0, 305, 242], [0, 0, 1]])


def cloud(times, name, code):
    points = np.zeros(len(times), [(axis, "<f4") for axis in "xyz"] + [(name, times.dtype)])
    points["x"], points[name] = 2, times
    points["x"][20], points["x"][21] = np.nan, 0
    fields = [message("sensor_msgs/PointField", n, 4 * k, 7, 1) for k, n in enumerate("xyz")]
    fields.append(message("sensor_msgs/PointField", name, 12, code, 1))
    layout = 1, len(points), fields, False, points.itemsize, points.nbytes
    return stamped("sensor_msgs/PointCloud2", 0.0, "lidar", *layout, points.view("u1"), False)


def info(model, distortion, matrix=MATRIX):
    lens = np.array(distortion, float), matrix.ravel(), np.eye(3).ravel()
    projection = np.column_stack([matrix * [[0.9], [0.9], [1]], np.zeros(3)]).ravel()
    whole = message("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    return stamped("sensor_msgs/CameraInfo", 0, "", 480, 640, model, *lens, projection, 0, 0, whole)


@pytest.mark.parametrize(
    ("times", "name", "code", "middle"),
    [
        (SWEEP.astype("f4"), "time", 7, 0.05),
        ((SWEEP - 0.1).astype("f4"), "time", 7, -0.05),
        ((1e9 * SWEEP).astype("u4"), "t", 6, 0.05),
        (STAMP + SWEEP - 0.1, "timestamp", 8, -0.05),
        (1e9 * (STAMP + SWEEP), "timestamp", 8, 0.05),
        (1234.5 + SWEEP, "timestamp", 8, 0.05),
    ],
    ids=["seconds", "before the stamp", "nanoseconds", "epoch", "epoch in ns", "own clock"],
)
def test_the_times_of_points_in_any_unit(times, name, code, middle):
    points = cloud_points(cloud(times, name, code))
    assert len(points.places) == 48 and points.middle == pytest.approx(middle, abs=1e-5)
    np.testing.assert_allclose(points.delays, np.delete(SWEEP, [20, 21]) - 0.05, atol=1e-5)


def test_times_that_are_all_zero_mean_no_sweep():
    assert cloud_points(cloud(np.zeros(50, "u4"), "t", 6)).delays is None


@pytest.mark.parametrize(
    ("model", "distortion"),
    [
        ("plumb_bob", [-0.32, 0.11, 1e-3, -2e-3, 0]),
        ("rational_polynomial", [0.5, -0.1, 0, 0, 0.01, 0.8, 0.05, 0]),
        ("equidistant", [0.05, -0.02, 0.01, 0]),
    ],
)
def test_a_lens_is_undone_in_an_image_of_half_the_size(model, distortion):
    rays, still = np.random.default_rng(0).uniform(-0.8, 0.8, (40, 2)), np.zeros(3)
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    ahead = np.column_stack([rays, np.ones(40)])[:, None]
    pixels = project(ahead, still, still, MATRIX, np.array(distortion))[0][:, 0]
    lens = Lens.of(info(model, distortion), rectified=False)
    np.testing.assert_allclose(lens.rays((pixels + 0.5) / 2 - 0.5, (240, 320)), rays, atol=1e-5)


def test_lenses_that_are_rectified_absent_or_of_another_camera():
    rectified = Lens.of(info("plumb_bob", [-0.3, 0, 0, 0, 0]), rectified=True)
    assert rectified.rays(np.array([[0.9 * 618, 0.9 * 242]]), (480, 640))[0] == pytest.approx(
        [1, 0]
    )
    assert Lens.of(info("", [], 0 * MATRIX), rectified=False) is None
    with pytest.raises(InputError, match="640 by 480 pixels, and its images have 640 by 360"):
        rectified.rays(np.zeros((1, 2)), (360, 640))


@pytest.mark.parametrize("topic", ["image_raw", "image_raw/compressed", "depth/compressedDepth"])
def test_camera_info_is_beside_its_image(topic):
    assert info_topic(f"/head/left/{topic}") == "/head/left/camera_info"


@pytest.mark.parametrize("encoding", ["16UC1", "32FC1"])
def test_compressed_depths(encoding):
    depths = np.array([[0.0, 1.0, 2.5]])
    stored = 1000 * depths if encoding == "16UC1" else np.array([[0, 9100, 3040]])
    data = (
        struct.pack("<iff", 0, 10100, -1000)
        + cv2.imencode(".png", stored.astype("u2"))[1].tobytes()
    )
    image = stamped("sensor_msgs/CompressedImage", 0, "", f"{encoding}; compressedDepth png", data)
    np.testing.assert_allclose(depths_of(image), depths, atol=1e-6)
    assert not pixels_of(replace(image, data=b"no image")).size


def test_a_planar_scanners_cloud_is_registered():
    room = World((8.0, 6.0, 3.0), [Box((2.5, 1.5, 0), (1, 1, 3), 0.4)])
    angles, odometry, readings = np.linspace(-np.pi, np.pi, 720), CloudOdometry(), []
    rays = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    for k in range(14):
        points = rays * room.cast([0.03 * k, 0], rays)[:, None]
        readings += odometry.add(0.1 * k, Points(points))
    (reading,) = readings
    assert reading[2:8] == pytest.approx([0.3 * reading[1], 0, 0, 0, 0, 0], abs=2e-3)


def test_clouds_do_not_pile_up_while_the_motors_are_silent():
    assembler, kept = Assembler(["/joint_states"], ["/points"]), []
    for k in range(20):
        sent = cloud(SWEEP, "time", 8)
        sent.header.stamp.sec += k
        kept.append(weakref.ref(sent))
        assembler.add("/points", sent, STAMP + k)
    assert sum(ref() is not None for ref in kept) == 1
