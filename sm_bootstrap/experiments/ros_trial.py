"""Running a benchmark of the nodes. Only ``ros`` may import rclpy, so it runs as a process."""

import json
import subprocess
import sys
from importlib.util import find_spec
from typing import Any

from sm_bootstrap.errors import InputError


def run_trial(name: str, *arguments: object) -> dict[str, Any]:
    if find_spec("rclpy") is None:
        raise InputError("this benchmark needs ROS 2, or sm_bootstrap[ros]")
    command = [sys.executable, "-m", f"sm_bootstrap.ros.trials.{name}", *map(str, arguments)]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True, text=True).stdout
    # The middleware may write to standard output too.
    return dict(json.loads(output.splitlines()[-1]))
