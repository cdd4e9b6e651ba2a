"""Graphs of real nodes, as processes, for the tests that need them."""

import os
import time
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import pytest

from sm_bootstrap.ros.processes import Processes

# The files named test_live_* need ROS. The others test what the nodes decide, without it.
collect_ignore_glob = [] if find_spec("rclpy") else ["test_live_*"]
#: Seconds after which a test has hung, whatever it waits for. Compiling and load are allowed for.
LONGEST = 300


@pytest.fixture
def start(tmp_path, monkeypatch):
    """``start(graph)`` runs its nodes until the test ends, and gives the processes and a client."""
    from sm_bootstrap.ros.client import connect

    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    paths = [str(Path(__file__).parent), *filter(None, [os.getenv("PYTHONPATH")])]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(paths))
    deadline = time.monotonic() + LONGEST
    with ExitStack() as stack:

        def run(graph):
            processes = stack.enter_context(Processes(graph))
            client = stack.enter_context(connect(graph))

            def check():
                processes.check()
                assert time.monotonic() < deadline, client.statuses

            client.check = check
            return processes, client

        yield run
