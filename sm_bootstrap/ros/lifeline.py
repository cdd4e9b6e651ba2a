"""The gate's hold on its watchdog, a process of its own that outlives it.

They share a socket, which the kernel closes however either of them ends.
"""

import json
import os
import socket
import subprocess
import sys
from contextlib import suppress

from sm_bootstrap.ros.node import BaseNode
from sm_bootstrap.ros.processes import PARENT
from sm_bootstrap.ros.settings import GateSettings

#: The gate says whether the driver may hold a command that moves; the watchdog, whether its zeros
#: would reach the driver. The latest byte counts.
YES, NO = b"y", b"n"


class Lifeline:
    def __init__(self, node: BaseNode[GateSettings], command_topic: str) -> None:
        self._node, self._command_topic = node, command_topic
        self._start()

    def beat(self, moving: bool) -> None:
        with suppress(OSError):  # ``problem`` finds out why.
            self._socket.send(YES if moving else NO)

    def problem(self) -> str:
        """Why a zero might not follow the gate's death now, if so."""
        if self._process.poll() is not None:
            self._socket.close()
            self._start()
        with suppress(OSError):
            self._ready = self._socket.recv(1 << 16).endswith(YES)
        return "" if self._ready else "the watchdog is not ready"

    def close(self) -> None:
        """The gate has sent its own zero."""
        self.beat(moving=False)
        self._socket.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)

    def _start(self) -> None:
        names = ("command_type", "motors", "sensors", "max_command", "base_frame", "clock_timeout")
        values = {name: getattr(self._node.settings, name) for name in names}
        command = [sys.executable, "-m", "sm_bootstrap.ros.nodes.watchdog", "--ros-args"]
        command += ["-r", f"__ns:={self._node.get_namespace()}"]
        for name, value in (values | {"command_topic": self._command_topic}).items():
            command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
        environment = {name: value for name, value in os.environ.items() if name != PARENT}
        self._socket, theirs = socket.socketpair()
        with theirs:
            # In a session of its own, so that what kills the gate's process group spares it.
            self._process = subprocess.Popen(
                command, stdin=theirs.fileno(), env=environment, start_new_session=True
            )
        self._socket.setblocking(False)
        self._ready = False
