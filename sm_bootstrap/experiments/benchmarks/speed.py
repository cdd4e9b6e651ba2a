"""Wall time and peak memory of every feature: from Python, the command line and ROS services."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.experiments.ros_trial import run_trial

#: Each feature as a call, given the names in ``_TIMER``, and as a command, if it has one.
_FEATURES = {
    "load": ("sm.load_log(path)", ""),
    "calibrate": ("sm.calibrate(log)", "calibrate {}"),
    "classify": (
        "sm.classify(log, sm.hypothesis_set('se2_holonomic_1'))",
        "classify {} --hypotheses se2_holonomic_1",
    ),
    "classify, nw": (
        "sm.classify(log, sm.hypothesis_set('se2_holonomic_1'), 'nw')",
        "classify {} --hypotheses se2_holonomic_1 --conflict nw",
    ),
    "inspect": ("sm.inspect(log)", "inspect {}"),
    "correct drift": (
        "correct(log, model.parent, model.matrix)",
        "calibrate {} --corrected-trajectory path.tum",
    ),
    "report": ("write_report('page.html', model, log)", "calibrate {} --report page.html"),
    "build a map": ("build_map(log, model.parent, model.matrix)", ""),
    "save and load a map": ("save_map(chart, 'map.json'); load_map('map.json')", ""),
    "localise, 30 steps": (
        "seeker = Localiser(chart); list(map(seeker.update, log.steps[:30], log.samples))",
        "",
    ),
    "set out and plan": (
        "pilot = Navigator(chart, chart.poses[-1]); pilot.go('start'); pilot.plan()",
        "",
    ),
}
#: The options of ``simulate`` for each learning strategy and each body with physics.
_BEHAVIOURS = {
    "active": "--pattern active --noise 0.05",
    "follow": "--pattern follow --sensor pierce_kuipers --step 0.5",
    "places": "--pattern places --sensor ring --step 0.3",
    "servo": "--pattern servo --sensor ring --step 0.3",
    "sox": "--pattern sox --robot sphere",
    "physics": "--pattern S --robot wheeled",
}
_TIMER = """
import sys, time, sm_bootstrap as sm
from sm_bootstrap.navigation.correction import correct
from sm_bootstrap.navigation.localisation import Localiser
from sm_bootstrap.navigation.map_file import load_map, save_map
from sm_bootstrap.navigation.maps import build_map
from sm_bootstrap.navigation.navigator import Navigator
from sm_bootstrap.report.calibration import write_report
path = sys.argv[1]
log = sm.load_log(path)
model = sm.calibrate(log) if {needs_model} else None
chart = build_map(log, model.parent, model.matrix) if {needs_chart} else None
seconds = []
for _ in range(4):
    start = time.perf_counter()
    {call}
    seconds.append(time.perf_counter() - start)
print(sorted(seconds[1:])[1])  # The first call loads compiled code.
"""
_BAG = """
from pathlib import Path
from sm_bootstrap.experiments.long_bag import write_long_bag
write_long_bag(Path("bag"), 3600)
"""


def run(evaluation: Evaluation) -> dict[str, Any]:
    """Every measurement is a process of its own, and they run one after another."""
    rows = []
    with TemporaryDirectory() as folder:
        for row in _cases(Path(folder), evaluation.seeds(1, 1)[0], evaluation.quick):
            rows.append(row)
            evaluation.progress(row["feature"], len(rows) / (len(rows) + 10))
    evaluation.write_table("speed", rows)
    services = run_trial("services") if find_spec("rclpy") and not evaluation.quick else {}
    return {"cases": rows, **services}


def _cases(folder: Path, seed: int, quick: bool) -> Iterator[dict[str, Any]]:
    def command(feature: str, size: str, line: str, **environment: str) -> dict[str, Any]:
        seconds, megabytes, _ = _process(folder, ["-m", "sm_bootstrap", *line.split()], environment)
        return _row(feature, size, "command", seconds, megabytes)

    def call(feature: str, size: str, code: str, path: str) -> dict[str, Any]:
        needs = {"needs_model": "model" in code or "chart" in code, "needs_chart": "chart" in code}
        script = _TIMER.format(call=code, **needs)
        _, megabytes, output = _process(folder, ["-c", script, path], {})
        return _row(feature, size, "python", json.loads(output), megabytes)

    def simulated(size: str, path: str, options: str) -> dict[str, Any]:
        return command("simulate", size, f"simulate -o {path} --seed {seed} {options}")

    # A child's peak memory starts at its parent's, which is more than these two need.
    yield command("help", "", "--help") | {"megabytes": None}
    seconds = _process(folder, ["-c", "import sm_bootstrap"], {})[0]
    yield _row("import", "", "python", seconds, 0) | {"megabytes": None}
    for steps in (1000,) if quick else (1000, 10_000):
        size, path = f"{steps} steps", f"{steps}.csv"
        yield simulated(size, path, f"--robot se2_holonomic_1:0 --steps {steps}")
        for feature, (code, line) in list(_FEATURES.items())[: 4 if quick else None]:
            yield call(feature, size, code, path)
            if line:
                yield command(feature, size, line.format(path))
    if quick:
        return

    for name, options in _BEHAVIOURS.items() if find_spec("mujoco") else ():
        for steps in (1000, 10_000):
            row = simulated(f"{steps} steps", "other.csv", f"{options} --steps {steps}")
            yield row | {"feature": f"simulate, {name}"}

    empty_cache = str(folder / "cache")
    yield command(
        "first calibrate", "1000 steps", "calibrate 1000.csv", NUMBA_CACHE_DIR=empty_cache
    )
    others = {
        "1000 steps, noise 0.05": "--robot differential --noise 0.05",
        "1000 steps, noise 0.1": "--robot omnidirectional --noise 0.1",
        "1000 steps, SE(3)": "--robot SE3 --pattern S",
        "1000 steps, 360 channels": "--sensor ring --step 0.4",
    }
    for size, options in others.items():
        simulated(size, "other.csv", options)
        yield call("calibrate", size, _FEATURES["calibrate"][0], "other.csv")
    thinned = "sm.calibrate(log.with_channels(log.channel_names[::10]))"
    yield call("calibrate", "1000 steps, 36 channels", thinned, "other.csv")
    _process(folder, ["-c", _BAG], {})
    yield command("calibrate", "one-hour bag, 1080 beams at 40 Hz", "calibrate bag")


def _process(folder: Path, arguments: list[str], extra: dict[str, str]) -> tuple[float, float, str]:
    """The wall time of a Python process, its peak memory in MB, and what it printed."""
    with (folder / "out").open("w+") as out, (folder / "errors").open("w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=folder,
            env=os.environ | extra,
            stdout=out,
            stderr=errors,
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
    if child.returncode not in (0, 3):
        raise RuntimeError(f"{arguments} failed: {(folder / 'errors').read_text()}")
    return seconds, usage.ru_maxrss / 1024, (folder / "out").read_text()


def _row(feature: str, size: str, through: str, seconds: float, megabytes: float) -> dict[str, Any]:
    cells = feature, size, through, round(seconds, 3), round(megabytes)
    return dict(zip(("feature", "input", "through", "seconds", "megabytes"), cells, strict=True))
