"""From the driver's messages and the gate's states to the rows of the log."""

import math
from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np

from sm_bootstrap.logs.journal import Journal
from sm_bootstrap.logs.steering import modules_of
from sm_bootstrap.logs.topics.assembler import Assembler
from sm_bootstrap.logs.topics.clocks import SAME_CLOCK
from sm_bootstrap.logs.topics.inputs import Inputs
from sm_bootstrap.logs.topics.pairing import Row
from sm_bootstrap.logs.topics.tracks import Track
from sm_bootstrap.ros.control.protocol import INSTANT, GateState, Sensed
from sm_bootstrap.ros.settings import MapperSettings, Wiring

#: Seconds for which a topic that is behind is waited for. In lock-step none is ever lost.
_PATIENCE, _LOCK_STEP_PATIENCE = 0.5, math.inf
#: How many of the gate's states are kept for rows still to come; more than a simulation's history.
_STATES_KEPT = 2000


def make_assembler(wiring: Wiring, sensors: bool = True, shortest_step: float = 0.0) -> Assembler:
    """The reader of bags, set up for a robot's topics."""
    fields = ":" + ",".join(wiring.motors) if wiring.motors and wiring.names_inputs else ""
    modules = modules_of(wiring.motors, wiring.steering)
    # A car's two joints are set alike, so the first stands for both.
    steering = None if modules else next(iter(wiring.steering), None)
    specs, kind = [topic + fields for topic in wiring.inputs], None if wiring.feedback else "rate"
    return Assembler(
        Inputs(specs, kind, steering, modules=modules),
        wiring.sensors if sensors else (),
        # Only a simulator's sensors are so exact that they could be taken for odometry.
        vouched=wiring.sensors if wiring.simulation else (),
        shortest_step=shortest_step,
        patience=_LOCK_STEP_PATIENCE if wiring.simulation else _PATIENCE,
    )


class Recorder:
    def __init__(self, settings: MapperSettings, journal: Journal) -> None:
        self.settings, self.journal = settings, journal
        self.assembler = make_assembler(settings, shortest_step=settings.shortest_step)
        #: The number of rows written.
        self.rows = 0
        self.channels: tuple[str, ...] = ()
        self._state: GateState | None = None
        self._sent: dict[str, Track] = {}
        self._sent_before: dict[str, float] = {}
        self._blocks: deque[float] = deque(maxlen=100)
        self._waiting: deque[Row] = deque()
        self._begun = False
        #: From the time of a row to the gate's, where the driver's computer has a clock of its own.
        self._offset = 0.0
        self._moved_at = -math.inf
        self._last_start: Row | None = None

    def on_message(self, topic: str, message: Any, received: float) -> None:
        rows = self.assembler.add(topic, message, received)
        # A sensor that joined after the first row would change the columns of the log.
        if rows and not self.assembler.waiting_for():
            rows[0].starts_segment |= not self._begun
            self._waiting += rows
            self._begun = True
            delay = received - rows[-1].time
            if abs(delay - self._offset) > SAME_CLOCK and not self.settings.simulation:
                self._offset = delay

    def on_state(self, state: GateState) -> None:
        if self._state is None or state.time < self._state.time - INSTANT:
            self._sent, self._sent_before = {}, {}
            self._blocks.clear()
        self._state = state
        for motor, increment in zip(state.motors, state.sent, strict=True):
            track = self._sent.setdefault(motor, Track())
            track.add_step(state.time, increment, after_gap=False)
            if len(track.knots) > _STATES_KEPT:
                track.knots.popleft()
        if state.blocked:
            self._blocks.append(state.time)

    def flush(self) -> None:
        if self._begun:
            self._waiting += self.assembler.flush()

    def record(self, gate_alive: bool) -> list[Sensed]:
        """Write the rows that are ready, and only then give them out."""
        sensed = []
        while self._waiting and (not gate_alive or self._is_covered(self._waiting[0])):
            row = self._waiting.popleft()
            self._add_controls(row)
            piece = self.assembler.chain([row], whole=False)
            for kept in self._worth_keeping(row):
                chain = piece if kept is row else self.assembler.chain([kept], whole=False)
                chain = replace(chain, commanded=chain.commanded or self.settings.echoes_commands)
                self.journal.append(chain, kept.starts_segment)
                self.rows += 1
            executed = np.array([row.inputs[name] for name in self._names(row)])
            self.channels, sample = piece.channel_names, piece.samples[0]
            sensed.append(
                Sensed(
                    row.time + self._offset,
                    row.time,
                    row.starts_segment,
                    row.blocked,
                    executed,
                    sample,
                )
            )
        return sensed

    def _names(self, row: Row) -> list[str]:
        """The row's inputs in the order of the gate's motors."""
        names = self.settings.input_names(self._state.motors if self._state else [])
        return names if names and set(names) <= set(row.inputs) else list(row.inputs)

    def _is_covered(self, row: Row) -> bool:
        """Whether the gate has said what it sent up to this row, or never will."""
        if self._state is None:
            return True
        ahead = row.time + self._offset - self._state.time
        return ahead < INSTANT or len(self._waiting) > 20

    def _add_controls(self, row: Row) -> None:
        time = row.time + self._offset
        while self._blocks and self._blocks[0] <= time + INSTANT:
            self._blocks.popleft()
            row.blocked = not row.starts_segment
        totals = {m: total[0] for m, track in self._sent.items() if (total := track.at(time))}
        before, self._sent_before = self._sent_before, totals
        names = self._names(row)
        if row.starts_segment or not len(names) == len(totals) == len(before):
            return
        scheduled = np.subtract(list(totals.values()), list(before.values()))
        if len(names) == len(row.inputs):  # Not so where each wheel is a module's two inputs too.
            row.scheduled = dict(zip(names, scheduled.tolist(), strict=True))
        if self.settings.stall_is_obstacle:
            executed = np.linalg.norm([row.inputs[name] for name in names])
            row.blocked |= bool(executed < np.linalg.norm(scheduled) * (1 - 1e-9) - 1e-9)

    def _worth_keeping(self, row: Row) -> list[Row]:
        """Leave out a long pause, but not the fact that a segment started during it."""
        moved = row.blocked or any(row.inputs.values()) or any((row.scheduled or {}).values())
        if moved or row.starts_segment:
            self._moved_at = row.time
        start, self._last_start = self._last_start, None
        if moved or row.time - self._moved_at < self.settings.longest_pause:
            return [start, row] if start and not row.starts_segment else [row]
        if start or row.starts_segment:
            self._last_start = replace(row, starts_segment=True)
        return []
