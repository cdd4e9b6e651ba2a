import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from product_drives import WORN, on_odometry, on_wheels

from sm_bootstrap import calibrate
from sm_bootstrap.calibration.evidence import evidence
from sm_bootstrap.chain import Mount
from sm_bootstrap.export.folder import Export
from sm_bootstrap.logs.csv_writer import write_log

#: The lidar is above the middle of the axle, which is 0.1 m ahead of base_link.
URDF = """<?xml version="1.0"?>
<robot name="größe">
  <!-- by ruler -->
  <link name="base_link"/>{wheels}
  <joint name="mast" type="fixed">
    <parent link="base_link"/><child link="mast"/><origin xyz="0 0 0.2" rpy="0 0 1.5707963268"/>
  </joint>
  <joint name="lidar" type="fixed">
    <parent link="mast"/><child link="laser"/>
    <origin xyz="0.02 -0.14 0.1" rpy="0 0 -1.52"/>
  </joint>
</robot>
"""
WHEEL = """
  <joint name="{0}" type="continuous">
    <parent link="base_link"/><child link="{0}_wheel"/><origin xyz="{1} {2} 0"/>
  </joint>"""


def description(*axles):
    places = [(x, y) for x in axles for y in (0.155, -0.155)]
    return URDF.format(wheels="".join(WHEEL.format(f"w{k}", *at) for k, at in enumerate(places)))


def lidar_origin(text):
    origin = ElementTree.fromstring(text).find("joint[@name='lidar']/origin")
    return [float(word) for key in ("xyz", "rpy") for word in origin.get(key).split()]


@pytest.fixture(scope="module")
def calibrated():
    log = on_odometry(slip=0.02, declared=Mount(0.14, 0.02, 0.3, 0, 0, 0.05))
    model = calibrate(log)
    return model, log, evidence(log, model)


def test_a_mount_is_corrected_in_its_own_joint_and_from_the_axle(tmp_path, calibrated):
    text = description(0.1)
    Export(*calibrated, description=text).write(tmp_path)
    copy = (tmp_path / "robot.urdf").read_text(encoding="utf-8")
    assert lidar_origin(copy) == pytest.approx([0, -0.1, 0.1, 0, 0, -np.pi / 2], abs=0.004)
    (changed,) = set(copy.splitlines()) - set(text.splitlines())
    assert 'declared: xyz="0.02 -0.14 0.1" rpy="0 0 -1.52"' in changed
    (entry,) = yaml.safe_load((tmp_path / "mounts.launch.yaml").read_text("utf-8"))["launch"]
    values = entry["node"]["args"].split()[1::2]
    assert values[6:] == ["mast", "laser"]
    assert [*map(float, values[:6])] == pytest.approx(lidar_origin(copy))


def test_a_skid_steers_lidar_is_turned_but_not_shifted(tmp_path, calibrated):
    outcomes = Export(*calibrated, description=description(0.2, -0.2)).write(tmp_path)
    origin = lidar_origin((tmp_path / "robot.urdf").read_text(encoding="utf-8"))
    assert origin[:3] == [0.02, -0.14, 0.1]
    assert origin[5] == pytest.approx(-np.pi / 2, abs=0.004)
    assert any("skid steer" in str(outcome) for outcome in outcomes)


def test_the_noise_is_that_of_the_wheels(tmp_path):
    log = on_wheels(WORN, ("left", "right"), slip=0.02)
    model = calibrate(log)
    Export(model, log, evidence(log, model)).write(tmp_path)
    node = yaml.safe_load((tmp_path / "covariance.yaml").read_text())["diff_drive_controller"]
    per_second = np.square(0.02 * log.inputs * WORN[2]).sum() / np.ptp(log.times)
    twist = node["ros__parameters"]["twist_covariance_diagonal"]
    assert twist[5] / 50 == pytest.approx(per_second, rel=0.5)
    amcl = yaml.safe_load((tmp_path / "amcl.yaml").read_text())["amcl"]["ros__parameters"]
    # An update of 0.25 m, at 0.3 m/s, draws the noise of a turn twice.
    assert 2 * amcl["alpha2"] * 0.25**2 == pytest.approx(4 * per_second * 0.25 / 0.3, rel=0.5)


def test_the_held_out_error_is_that_of_each_odometry(calibrated):
    proof = calibrated[0].proof
    assert (proof.present_name, proof.sensors) == ("/odom", ("lidar",))
    # The odometry misses a veer of 0.095 rad per metre; a stretch is about 1.3 m long.
    assert proof.present.position == pytest.approx(10 * 0.095 * 1.3 / 2, rel=0.3)
    assert proof.calibrated.position < proof.present.position / 3
    assert proof.calibrated.heading < proof.present.heading / 3


def test_the_command_lists_what_it_left_out_and_can_be_run_again(cli, calibrated):
    write_log(calibrated[1], "drive.csv")
    first = cli("calibrate", "drive.csv", "--export", "out")
    assert first.returncode == 0, first.stderr
    assert first.stdout.startswith("Determined")
    for text in first.stdout, Path("out/contents.txt").read_text(encoding="utf-8"):
        assert "Left out controller.yaml" in text and "wheel_separation_multiplier" in text
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "Scans overlaid" in page and "landscape" not in page

    Path("now.yaml").write_text("a: {ros__parameters: {wheel_separation: 0.3, wheel_radius: 0.05}}")
    second = cli("calibrate", "drive.csv", "--export", "out", "--controller", "now.yaml", "--json")
    missing = [each["file"] for each in json.loads(second.stdout)["export"] if not each["written"]]
    assert missing == ["robot.urdf"]
    found = yaml.safe_load(Path("out/controller.yaml").read_text())["a"]["ros__parameters"]
    keys = "left_wheel_radius", "right_wheel_radius", "wheel_separation"
    assert [found[f"{key}_multiplier"] for key in keys] == pytest.approx([0.98, 1.01, 1.05], 0.01)
