"""``watchdog``: sends zeros when the gate dies or hangs. The gate starts it; see ``lifeline``."""

import select
import socket
import sys
from concurrent.futures import Future
from contextlib import suppress

import numpy as np

from sm_bootstrap.ros.lifeline import NO, YES
from sm_bootstrap.ros.motors import Motors
from sm_bootstrap.ros.node import ERROR, OK, BaseNode, Status, run
from sm_bootstrap.ros.settings import GateSettings

#: How many zeros follow the gate's death, and the seconds between two.
_ZEROS, _PERIOD = 10, 0.05


class Watchdog(BaseNode[GateSettings]):
    def __init__(self) -> None:
        super().__init__("watchdog", GateSettings)
        self._motors = Motors(self)
        self._gate = socket.socket(fileno=sys.stdin.fileno())
        self._moving = self._silent = self._dead = False
        self._zeros_left = _ZEROS
        self._repeat = self.every(_PERIOD, self._send_zero)
        self._repeat.cancel()
        self.every(0.1, self._report)
        self.work(self._await_silence, self._on_silence)

    def status(self) -> Status:
        if self._silent:
            return Status(ERROR, "the gate has fallen silent; sending zeros")
        return Status(OK, "watching the gate")

    def close(self) -> None:
        if self._moving:
            self._motors.send(0.0, np.zeros(len(self.settings.motors)))
            self._motors.flush()

    def _report(self) -> None:
        ready = not self._motors.connect() and self._motors.matched
        with suppress(OSError):
            self._gate.send(YES if ready else NO, socket.MSG_DONTWAIT)

    def _await_silence(self) -> None:
        """On another thread, until the gate is gone, or has not been heard while it drove."""
        while True:
            if select.select([self._gate], [], [], self.settings.clock_timeout)[0]:
                beats = b""
                with suppress(ConnectionError):
                    beats = self._gate.recv(1 << 16)
                if not beats:
                    self._dead = self._silent = True
                    return
                self._moving, self._silent = beats.endswith(YES), False
            elif self._moving and not self._silent:
                self._silent = True
                return

    def _on_silence(self, done: Future) -> None:
        done.result()
        self._repeat.reset()
        self._send_zero()
        if self._moving:
            self.get_logger().error("the gate has fallen silent; stopping the robot")
        if not self._dead:
            self.work(self._await_silence, self._on_silence)

    def _send_zero(self) -> None:
        if self._silent and self._moving:
            self._motors.send(0.0, np.zeros(len(self.settings.motors)))
        else:
            self._repeat.cancel()
        self._zeros_left -= self._dead
        if self._dead and not (self._moving and self._zeros_left):
            self.ending.set()


def main() -> None:
    run(Watchdog)


if __name__ == "__main__":
    main()
