"""Simulated bags of 3D lidars and cameras, from the messages to the calibration."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from sm_bootstrap import calibrate, load_calibration, load_log, save_calibration
from sm_bootstrap.cli.simulate import command as simulate
from sm_bootstrap.errors import InputError
from sm_bootstrap.experiments.bag_trials import misses
from sm_bootstrap.logs.csv_writer import write_log
from sm_bootstrap.sim.bags.devices import Camera, DepthCamera, Imu, Lidar, Magnetometer
from sm_bootstrap.sim.bags.recording import Recording

pytest.importorskip("cv2")

SMALL = {"width": 200, "height": 150}


def recorded(folder, devices, seconds=24, seed=0, **options):
    recording = Recording.of(devices, seed, seconds)
    recording.write(folder / "bag", **options)
    return recording, load_log(folder / "bag")


def only(log, *devices):
    prefixes = tuple(device.topic.strip("/") for device in devices)
    return log.with_channels([name for name in log.channel_names if name.startswith(prefixes)])


@pytest.fixture(scope="module")
def all_sensors(tmp_path_factory):
    devices = [Lidar(columns=450), DepthCamera(), Camera(), Imu(), Magnetometer()]
    return recorded(tmp_path_factory.mktemp("all"), devices, 30, footprint=True)


@pytest.mark.parametrize(
    ("sensor", "gain", "place", "degrees", "seconds"),
    # Over half a minute, slip alone leaves the turn gains 0.35% open.
    [(0, 0.01, 0.005, 0.2, 0.005), (1, 0.01, 0.015, 0.3, 0.01), (2, 0.01, 0.015, 0.5, 0.01)],
    ids=["cloud", "depth", "camera over a floor"],
)
def test_one_sensor_gives_gains_mount_and_clock(all_sensors, sensor, gain, place, degrees, seconds):
    recording, log = all_sensors
    device = recording.devices[sensor]
    model = calibrate(only(log, device))
    found = misses(model, recording)
    assert found["verdict"] == "determined" and found["sigmas"] < 3.5
    assert max(found["turn"], found["travel"]) < gain
    assert found["place"] < place and found["angles"] < degrees and found["time_offset"] < seconds
    assert model.sensors[device.topic].mount[2] is None


def test_a_camera_of_unknown_height_gives_no_metres(all_sensors):
    recording, log = all_sensors
    log = only(log, Camera)
    model = calibrate(replace(log, sensors=(replace(log.sensors[0], height=None),)))
    found = misses(model, recording)
    assert (model.verdict, model.scale) == ("determined", "assumed")
    assert model.sensors[Camera.topic].mount[:3] == (None, None, None)
    assert found["turn"] < 0.01 and found["angles"] < 0.5


def test_all_at_once_from_a_saved_log(all_sensors, tmp_path):
    recording, log = all_sensors
    write_log(log, tmp_path / "log.csv")
    save_calibration(calibrate(load_log(tmp_path / "log.csv")), tmp_path / "found.yaml")
    model = load_calibration(tmp_path / "found.yaml")
    found = misses(model, recording)
    assert all(model.sensors[device.topic].used for device in recording.devices)
    assert found["sigmas"] < 3.5 and found["gyro_scale"] < 0.003 and found["imu_tilt"] < 0.5

    compass = model.sensors[Magnetometer.topic]
    np.testing.assert_allclose(compass.hard_iron[:2], Magnetometer.hard_iron[:2], atol=3e-7)
    rounded = np.diag(compass.soft_iron)[:2] * Magnetometer.stretch[:2]
    assert rounded[0] == pytest.approx(rounded[1], rel=0.02)


def test_a_lidar_that_hangs_upside_down_against_its_declaration_is_found_so(all_sensors):
    recording, log = all_sensors
    log = only(log, Lidar, Imu, DepthCamera)
    flip = lambda one: replace(one, mount=one.mount._replace(roll=np.pi))  # noqa: E731
    sensors = tuple(flip(one) if one.kind == "cloud" else one for one in log.sensors)
    fit = calibrate(replace(log, sensors=sensors)).sensors[Lidar.topic]
    assert fit.mirrored
    np.testing.assert_allclose(fit.mount[3:], recording.devices[0].mount[3:], atol=0.005)


def test_turns_give_the_focal_length_without_camera_info(tmp_path):
    recording, log = recorded(tmp_path, [Camera(has_info=False, **SMALL)])
    model = calibrate(log)
    fit = model.sensors[Camera.topic]
    assert fit.focal_length == pytest.approx(Camera.focal * SMALL["width"], rel=0.06)
    assert model.verdict != "undetermined" and misses(model, recording)["sigmas"] < 3


@pytest.mark.parametrize("fault", [{"light": 6.0}, {"contrast": 0.0}], ids=["dark", "blank"])
def test_a_camera_that_sees_nothing_says_so(tmp_path, fault):
    _, log = recorded(tmp_path, [Camera(**fault, **SMALL)], 4)
    assert not log.sensors and "too dark or too plain" in " ".join(log.notes)


def test_a_camera_that_sees_mostly_the_robot_is_left_out(tmp_path):
    _, log = recorded(tmp_path, [Camera(hidden=0.65, **SMALL), Lidar(columns=200)], 15)
    fit = calibrate(log).sensors[Camera.topic]
    assert not fit.used and fit.reason


def test_without_opencv_the_other_sensors_are_used(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    _, log = recorded(tmp_path, [Camera(**SMALL), DepthCamera()], 4)
    assert [sensor.kind for sensor in log.sensors] == ["depth"]
    assert sum("pip install opencv" in note for note in log.notes) == 1
    with pytest.raises(InputError, match="pip install opencv"):
        load_log(tmp_path / "bag", sensors=Camera.topic)


def test_simulate_writes_a_bag_and_replaces_nothing(tmp_path):
    arguments = ["-o", str(tmp_path / "bag"), "--sensor", "cloud,imu", "--seconds", "3", "--json"]
    truth = json.loads(CliRunner().invoke(simulate, arguments).stdout)
    log = load_log(tmp_path / "bag")
    assert list(log.input_names) == truth["inputs"]
    assert set(truth["sensors"]) <= {sensor.name for sensor in log.sensors}
    assert CliRunner().invoke(simulate, arguments).exit_code == 2
