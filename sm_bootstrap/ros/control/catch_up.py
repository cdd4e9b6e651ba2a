"""What a mapper that joins a running simulation takes from the history of the world's topics."""

import time
from typing import Any

from sm_bootstrap.ros.control.protocol import INSTANT, GateState

#: A topic, a message, and its stamp.
Arrival = tuple[str, Any, float]


class CatchUp:
    """Lets through the ticks from the log's last row on, so that none is lost or doubled.

    That row is repeated as the start of the new segment, where it stands for no motion.
    """

    def __init__(self, logged: float) -> None:
        self._since = logged
        self._born = time.monotonic()
        self._held: list[Arrival] | None = []

    def on_message(self, arrival: Arrival) -> list[Arrival]:
        """Nothing passes until the gate's history is in, which says what each step was to be."""
        if self._held is not None:
            self._held.append(arrival)
            return []
        return [arrival] if arrival[2] > self._since - INSTANT else []

    def on_state(self, state: GateState) -> list[Arrival]:
        if state.issued < self._born or not state.motors:
            return []
        if state.time < self._since - INSTANT:
            self._since = 0.0  # The world has started afresh since that row.
        held, self._held = self._held or [], None
        return [passed for arrival in held for passed in self.on_message(arrival)]
