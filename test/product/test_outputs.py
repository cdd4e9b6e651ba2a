"""Which files a command may replace, and how it ends when the machine runs out of room."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from product_robots import differential, model_of

from sm_bootstrap import Strategy, load_calibration, simulate

SIMULATE = ("simulate", "--steps", 5)
RECORDING = "t\tu_left\tu_right\ts_light\n0\t0\t0\t1\n"


@pytest.fixture
def finds(cli, monkeypatch):
    """``finds(verdict)`` decides what calibrating walk.csv gives."""
    cli(*SIMULATE, "-o", "walk.csv")
    model = model_of(differential(), ("u_left", "u_right"))

    def decide(verdict):
        found = replace(model, verdict=verdict)
        monkeypatch.setattr("sm_bootstrap.calibration.calibrate.calibrate", lambda *_, **__: found)

    decide("determined")
    return decide


@pytest.mark.parametrize(
    "command",
    [
        (*SIMULATE, "-o"),
        (*SIMULATE, "-o", "new.csv", "--trajectory"),
        *(("calibrate", "walk.csv", option) for option in ("-o", "--trajectory", "--picture")),
        ("inspect", "walk.csv", "--report"),
    ],
    ids=lambda command: f"{command[0]} {command[-1]}",
)
def test_a_recording_is_never_replaced_unasked(cli, finds, command):
    (log := Path("drive.tsv")).write_text(RECORDING)
    result = cli(*command, log)
    assert result.returncode == 2 and "--force" in result.stderr and log.read_text() == RECORDING


def test_an_output_replaces_only_its_own_kind_as_it_was_written(cli):
    both = (*SIMULATE, "-o", "walk.csv", "--trajectory", "path.tum")
    assert [cli(*both, "--seed", seed).returncode for seed in (1, 2)] == [0, 0]
    assert cli(*SIMULATE, "-o", "path.tum").returncode == 2
    Path("path.tum").write_text("0 0 0 0 0 0 0 1\n")
    assert cli(*both).returncode == 2
    assert cli(*both, "--force").returncode == cli(*both).returncode == 0
    Path("walk.csv").chmod(0o444)
    assert "read-only" in cli(*both).stderr


def test_a_calibration_gives_way_to_no_worse_one_and_keeps_its_mode(cli, finds, formats):
    saved = Path(shutil.copyfile(formats / "calibration_v1.yaml", "robot.yaml"))
    saved.chmod(0o600)
    assert cli("calibrate", "walk.csv", "-o", saved).returncode == 0
    good = saved.read_text()
    assert saved.stat().st_mode & 0o777 == 0o600 and "u_right`" in good and "track: 0.8" not in good
    finds("partial")
    result = cli("calibrate", "walk.csv", "-o", saved, "--json")
    assert result.returncode == 3 and '"partial"' in result.stdout and "--force" in result.stderr
    assert saved.read_text() == good
    cli("calibrate", "walk.csv", "-o", saved, "--force")
    assert load_calibration(saved).verdict == "partial"


def test_a_benchmark_writes_over_its_own_results_only(cli, monkeypatch):
    def run(evaluation):
        evaluation.write_table("speed", [{"seconds": 1}])
        return {}

    monkeypatch.setattr("sm_bootstrap.experiments.benchmarks.soak.run", run)
    assert [cli("evaluate", "soak", "-o", "out").returncode for _ in "12"] == [0, 0]
    Path("out/speed.csv").write_text(RECORDING)
    assert cli("evaluate", "soak", "-o", "out").returncode == 2
    assert Path("out/speed.csv").read_text() == RECORDING


def test_a_full_standard_output_is_one_line():
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "sm_bootstrap", "--help"]
        buffered = {name: value for name, value in os.environ.items() if "UNBUFFERED" not in name}
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, env=buffered)
    assert (result.returncode, result.stderr) == (2, b"error: No space left on device\n")


def test_running_out_of_memory_is_one_line(cli, monkeypatch):
    monkeypatch.setattr("sm_bootstrap.sim.simulate.simulate", lambda **_: np.empty(1 << 58))
    result = cli(*SIMULATE, "-o", "walk.csv")
    assert (result.returncode, result.stderr) == (2, "error: out of memory\n")


def test_a_pattern_may_be_a_class():
    class Spin(Strategy):
        def __init__(self, body, rng, share=1.0):
            super().__init__(body, rng)
            self.share = share

        def act(self, observation):
            return self.share * self.body.step * np.array([-1.0, 1.0])

    run = simulate(pattern=Spin, steps=3, step=0.2, settings={"share": 0.5})
    np.testing.assert_allclose(run.chain.inputs[1:], [[-0.1, 0.1]] * 3)
    with pytest.raises(ValueError, match="not a subclass"):
        simulate(pattern=dict)


def test_the_manifest_names_only_what_rosdep_knows_and_a_robot_needs():
    """Look a new key up in ros/rosdistro's rosdep/python.yaml before adding it here."""
    known = (
        "click hypothesis joblib matplotlib numba numpy opencv pil pymap3d pytest rich "
        "rosbags-pip scipy sklearn transforms3d yaml yourdfpy-pip"
    )
    manifest = ElementTree.parse(Path(__file__).parents[2] / "package.xml").getroot()
    keys = {entry.text for entry in manifest if entry.tag.endswith("depend")}
    python = {key.removeprefix("python3-") for key in keys if key.startswith("python3-")}
    assert python <= set(known.split()) and "rviz2" not in keys
