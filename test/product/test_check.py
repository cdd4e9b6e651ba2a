import json
from dataclasses import replace

import pytest
from product_drives import WORN, on_wheels

from sm_bootstrap import calibrate, check, save_calibration
from sm_bootstrap.logs.csv_writer import write_log

WHEELS = ("left", "right")


def drive(matrix=WORN, seed=1):
    return on_wheels(matrix, WHEELS, seed=seed, slip=0.01)


@pytest.fixture(scope="module")
def saved():
    return calibrate(drive(seed=0))


def test_it_holds_on_another_drive_with_the_columns_in_another_order(saved):
    log = drive()
    result = check(replace(log, inputs=log.inputs[:, ::-1], input_names=WHEELS[::-1]), saved)
    assert result.holds and result.resolution < 0.03


def test_a_shrunken_tyre_is_named(saved):
    result = check(drive(WORN * [0.98, 1]), saved)
    changes = {change.name: change.now / change.before for change in result.changes}
    assert result.status == "changed"
    assert changes["right wheel / left wheel"] == pytest.approx(1 / 0.98, abs=0.004)
    assert "right wheel radius" not in changes


def test_a_knocked_lidar_is_named(saved):
    log = drive()
    scan = replace(log.scans[0], angle_min=log.scans[0].angle_min - 0.03)
    (change,) = check(replace(log, scans=(scan,)), saved).changes
    assert change.name == "lidar yaw"
    assert change.now - change.before == pytest.approx(1.72, abs=0.2)


def test_swapped_wheels_are_a_change(saved):
    assert check(drive(WORN[:, ::-1]), saved).status == "changed"


def test_the_command_checks_each_log_and_goes_on_past_a_bad_one(cli, saved):
    save_calibration(saved, "robot.yaml")
    logs = {"same.csv": drive(), "worn.csv": drive(WORN * 0.96), "short.csv": drive().between(0, 6)}
    for name, log in logs.items():
        write_log(log, name)
    options = "--calibration", "robot.yaml", "--jobs", 1
    assert cli("check", "same.csv", *options).returncode == 0
    worn = cli("check", "worn.csv", *options)
    assert worn.returncode == 3 and "left wheel radius" in worn.stdout
    result = cli("check", "same.csv", "missing.csv", "short.csv", *options, "--json")
    record = json.loads(result.stdout)
    assert [each["status"] for each in record["logs"]] == ["holds", "error", "unknown"]
    assert (record["holds"], result.returncode, result.stderr.count("\n")) == (False, 2, 1)
