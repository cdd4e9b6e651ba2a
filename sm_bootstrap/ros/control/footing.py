"""Which ground the robot is on, and what that does to its calibration."""

import math
from collections import deque
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.options import listed
from sm_bootstrap.logs.topics.pairing import Row
from sm_bootstrap.ros.control.recorder import make_assembler
from sm_bootstrap.ros.settings import Wiring
from sm_bootstrap.terrain.recogniser import UNKNOWN, Recogniser

#: Seconds from one look at the ground to the next.
_HOP = 0.2
#: Commands reckon with at least this share of the calibration's turn gains. So if the ground is
#: mistaken, the robot turns at most twice as fast as it was asked to.
_LEAST_GAIN = 0.5
#: The least cosine between the calibration's turn gains and those of the grounds together.
_AGREEMENT = 0.9


class Grip(NamedTuple):
    """A calibration on one ground."""

    model: Model
    #: What commands go by.
    commanding: Model
    #: The variance that the heading gains per unit of the norm of the inputs, if the ground says.
    turn_drift: float | None = None


class Footing:
    """Follows the ground from the driver's messages. It stays as it is while the motors rest."""

    def __init__(self, recogniser: Recogniser, wiring: Wiring) -> None:
        self.recogniser, channels = recogniser, recogniser.windows.channels
        sources = [
            next((t for t in wiring.sensors if name.startswith(t.strip("/"))), None)
            for name in channels
        ]
        if None in sources:
            raise InputError(
                f"the grounds are told by {channels[sources.index(None)]}, "
                f"which is on none of the sensors: {listed(wiring.sensors)}"
            )
        # The quickest sensor comes first, and so times the rows.
        sensors = dict.fromkeys(str(sources[k]) for k in recogniser.windows.intervals.argsort())
        self.topics = tuple(dict.fromkeys([*wiring.inputs, *sensors]))
        self._assembler = make_assembler(replace(wiring, sensors=tuple(sensors)))
        self._steered = bool(wiring.steering)
        self._rows: deque[Row] = deque()
        self._looked = -math.inf
        self._chances = np.zeros((1, len(recogniser.grounds)))
        #: Why the ground cannot be told, if so.
        self.problem = ""

    @property
    def ground(self) -> str:
        return self.recogniser.names(self._chances)[0] or UNKNOWN

    def on_message(self, topic: str, message: Any, received: float) -> bool:
        """Whether the ground was looked at anew."""
        rows, seconds = self._rows, self.recogniser.windows.seconds
        for row in self._assembler.add(topic, message, received):
            if row.starts_segment:
                rows.clear()
            rows.append(row)
            while len(rows) > 1 and row.time - rows[1].time > seconds + _HOP:
                rows.popleft()
        if not rows or rows[-1].time - rows[0].time < seconds:
            return False
        if abs(rows[-1].time - self._looked) < _HOP:
            return False
        self._looked = rows[-1].time
        if 2 * sum(any(row.inputs.values()) for row in rows) < len(rows):
            return False
        try:
            recent = self._assembler.chain(list(rows), whole=False)
            self._chances = self.recogniser.probabilities(recent, np.array([len(recent) - 1]))
            self.problem = ""
        except InputError as error:
            self._chances, self.problem = np.zeros_like(self._chances), str(error)
        return True

    def misfit(self, model: Model) -> str:
        """Why the grounds' turn gains cannot stand for those of this calibration, or nothing."""
        if (turning := self.recogniser.turning) is None:
            return "the terrain file has no turn gains"
        if self._steered:
            return "a steered robot has none"
        if model.parent.space != 2 or sorted(model.inputs) != sorted(
            self.recogniser.windows.inputs
        ):
            return "the terrain file's turn gains are for other motors"
        own, common = model.matrix[-1], self._like(model, turning.common)
        if own @ common <= _AGREEMENT * math.hypot(*own) * math.hypot(*common):
            return "the terrain file's turn gains do not fit the calibration"
        return ""

    def grip(self, model: Model) -> Grip:
        """On an unknown ground the calibration keeps its gains, with the drift of any ground."""
        if self.misfit(model):
            return Grip(model, model)
        (gains,), (drift,) = self.recogniser.turn_gains(self._chances)
        if self.ground == UNKNOWN:
            return Grip(model, model, float(drift))
        own, turns = model.matrix[-1], self._like(model, gains)
        lack = max(_LEAST_GAIN - turns @ own / (own @ own), 0)
        on_ground, commanding = (
            replace(model, matrix=np.vstack([model.matrix[:-1], row]))
            for row in (turns, turns + lack * own)
        )
        return Grip(on_ground, commanding, float(drift))

    def leeway(self, model: Model) -> float:
        """The share by which a ground may change the calibration's turn gains."""
        if self.misfit(model) or (turning := self.recogniser.turning) is None:
            return 0.0
        own = model.matrix[-1]
        return max(math.dist(self._like(model, row), own) for row in turning.gains) / math.hypot(
            *own
        )

    def _like(self, model: Model, gains: Array) -> Array:
        """In the calibration's order of inputs, and with its sign: the gyro may be upside down."""
        assert self.recogniser.turning is not None
        order = [self.recogniser.windows.inputs.index(name) for name in model.inputs]
        return gains[order] * math.copysign(
            1, self.recogniser.turning.common[order] @ model.matrix[-1]
        )
