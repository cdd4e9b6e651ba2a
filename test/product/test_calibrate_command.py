import hashlib
import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml

import sm_bootstrap
from sm_bootstrap.cli.main import COMMANDS
from sm_bootstrap.logs.csv_writer import write_log
from sm_bootstrap.share import shared_file
from sm_bootstrap.sim.robots import differential

SEARCH = "sm_bootstrap.calibration.calibrate.calibrate"
SI = "--track", 0.8, "--turns-left", "u_right"
PATHS = "--trajectory", "raw.tum", "--corrected-trajectory", "corrected.tum"


@pytest.fixture(scope="module")
def run():
    return sm_bootstrap.simulate(robot=differential(0.5, 0.8), steps=600, seed=5)


@pytest.fixture
def walk(run, cli):
    write_log(run.chain, "walk.csv")
    return Path("walk.csv")


def test_from_a_log_to_every_file(cli, walk, run):
    files = "-o", "robot.yaml", "--ros2-control", "base.yaml", "--picture", "fold.png", *PATHS
    result = cli("calibrate", walk, "--json", "--input-kind", "increment", *SI, *files)
    assert result.returncode == 0, result.stderr
    record = json.loads(result.stdout)
    assert record.keys() >= {"group", "matrix_std", "verdict", "reasons", "lidar_pose"}
    assert record["inputs"] == ["u_left", "u_right"]
    assert record["matrix"][2] == pytest.approx(run.matrix[2], rel=0.01)

    model = sm_bootstrap.load_calibration("robot.yaml")
    assert model.matrix.tolist() == record["matrix"]
    assert model.sources[0].sha256 == hashlib.sha256(walk.read_bytes()).hexdigest()
    assert (model.settings["track"], model.settings["input_kind"]) == (0.8, "increment")
    controller = yaml.safe_load(Path("base.yaml").read_text())["diff_drive_controller"]
    assert controller["ros__parameters"]["wheel_radius"] == pytest.approx(0.5, rel=0.01)
    assert Path("fold.png").read_bytes().startswith(b"\x89PNG")
    truth = run.group.position(run.group.between(run.poses[0], run.poses))
    for name in ("raw.tum", "corrected.tum"):
        assert np.loadtxt(name)[:, 1:3] == pytest.approx(truth, abs=0.5)


def test_a_weak_log_exits_3_with_its_files_but_no_export(cli, run):
    write_log(run.chain.between(0, 6), "short.csv")
    files = "--report", "page.html", "--ros2-control", "base.yaml", *PATHS
    result = cli("calibrate", "short.csv", "--json", *SI, *files)
    assert result.returncode == 3
    record = json.loads(result.stdout)
    assert (record["verdict"], record["scale"]) == ("undetermined", "assumed")
    assert record["reasons"]
    assert "Undetermined" in Path("page.html").read_text(encoding="utf-8")
    assert len(np.loadtxt("raw.tum")) == len(np.loadtxt("corrected.tum")) == 6
    assert not Path("base.yaml").exists()
    assert "no ros2_control file" in result.stderr


def test_a_refused_export_does_not_hide_the_calibration(cli, walk):
    result = cli("calibrate", walk, "--ros2-control", "base.yaml")
    assert result.stdout.startswith("Determined") and "u_left" in result.stdout
    assert result.returncode == 2 and "--turns-left" in result.stderr
    assert not Path("base.yaml").exists()


def test_a_measurement_that_does_not_fit_the_drive_leaves_earlier_files(cli, walk):
    Path("robot.yaml").write_text("earlier")
    result = cli("calibrate", walk, "--wheelbase", 1, "-o", "robot.yaml", "--force")
    assert (result.returncode, result.stdout) == (2, "")
    assert "takes --track" in result.stderr
    assert Path("robot.yaml").read_text() == "earlier"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "LOG"),
        (["missing.csv"], "missing.csv"),
        (["empty.csv"], "empty.csv"),
        (["sensors.csv"], "u_"),
        (["walk.csv", "--nonsense"], "--nonsense"),
        (["walk.csv", "--group", "SE4"], "--group"),
        (["walk.csv", "--track", "wide"], "--track"),
        (["walk.csv", "--track", "nan"], "--track"),
        (["walk.csv", "--track", "1", "--wheel-radius", "1"], "one length"),
        (["walk.csv", "--turns-left", "wheel"], "u_left, u_right"),
        (["walk.csv", "--controller", "empty.csv"], "--export"),
        (["walk.csv", "--export", "out", "--controller", "empty.csv"], "no ros2_control drive"),
        (["walk.csv", "--export", "out", "--urdf", "sensors.csv"], "not URDF"),
        (["walk.csv", "--ros2-control", "empty.csv", "--controller", "empty.csv"], "being read"),
        (["walk.csv", "-o", "walk.csv"], "log being read"),
        (["walk.csv", "--report", "link"], "log being read"),
        (["-o", "sensors.csv", "walk.csv"], "is no calibration"),
        (["bag", "-o", "bag/metadata.yaml"], "log being read"),
        (["walk.csv", "-o", "bag/metadata.yaml"], "is no calibration"),
        (["walk.csv", "-o", "a", "--trajectory", "./a"], "two outputs"),
        (["walk.csv", "-o", "nowhere/a"], "does not exist"),
        (["walk.csv", "-o", "bag"], "directory"),
    ],
)
def test_bad_input_is_one_line_before_any_search(cli, walk, monkeypatch, arguments, cause):
    monkeypatch.setattr(SEARCH, None)
    Path("empty.csv").touch()
    Path("sensors.csv").write_text("t,s_a\n0,1\n1,2\n")
    Path("link").symlink_to(walk)
    Path("bag").mkdir()
    Path("bag/metadata.yaml").write_text("rosbag2_bagfile_information:")
    Path("bag/bag_0.mcap").touch()
    content = walk.read_bytes()
    result = cli("calibrate", "--json", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.count("\n") == 1
    assert cause in result.stderr
    assert walk.read_bytes() == content


def test_a_misspelt_command_lists_the_others(cli):
    result = cli("calbrate", "walk.csv")
    assert result.returncode == 2 and ", ".join(COMMANDS) in result.stderr


def test_ctrl_c_is_quiet(cli, walk, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(SEARCH, interrupted)
    result = cli("calibrate", walk, "-o", "robot.yaml")
    assert (result.returncode, result.stdout, result.stderr) == (130, "", "")
    assert not Path("robot.yaml").exists()


def python(code):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)


def test_help_lists_every_command_and_loads_nothing_heavy():
    code = """if True:
        import sys
        from sm_bootstrap.cli.main import main
        main(["--help"], standalone_mode=False)
        print(*sys.modules, file=sys.stderr)"""
    result = python(code)
    assert all(f"\n  {name} " in result.stdout for name in COMMANDS)
    assert not {"numpy", "numba", "rich", "rclpy", "yaml"} & set(result.stderr.split())


def test_compiling_is_announced_once():
    code = """if True:
        import numba
        from sm_bootstrap.cli.output import progress_bar
        with progress_bar():
            numba.njit(lambda: 1)(), numba.njit(lambda: 2)()"""
    result = python(code)
    assert (result.stdout, result.stderr.count("Compiling")) == ("", 1)


def test_the_manifest_is_found_and_has_the_same_version():
    manifest = ElementTree.parse(shared_file("package.xml"))
    assert manifest.findtext("version") == sm_bootstrap.__version__
