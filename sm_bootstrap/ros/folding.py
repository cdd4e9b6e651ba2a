"""The picture of the log over time: tangled at first, then refolding, then corrected."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.report.folds import clearest_channel, face_value
from sm_bootstrap.ros.drawing import Sketch
from sm_bootstrap.ros.saving import last_segment
from sm_bootstrap.slam.charting import corrected

_FRAMES = 12
#: Two matrices that differ by less than this share draw much the same picture.
_SAME = 0.02


class Folding:
    """Draws the last segment of a log."""

    def __init__(self, log: Path) -> None:
        self._log, self._size, self._start = log, -1, 0
        self._model: Model | None = None
        self._shown: Model | None = None
        self._frames_left = 0
        self._corrected: Array | None = None
        self._channel: int | None = None
        #: Whether another frame would differ from the last, even with no new row or model.
        self.changing = False

    def frame(
        self,
        header: Header,
        model: Model | None,
        correcting: bool,
        places: Mapping[str, Any] | None,
    ) -> MarkerArray:
        chain = self._read()
        if model is None or model.inputs != chain.input_names:
            model = self._model or _guess(chain)
        if model is not self._model:
            self._frames_left = _FRAMES if self._shown and self._shown.parent == model.parent else 0
            self._model, self._corrected, self._channel = model, None, None
        shown = self._next_fold(model)
        poses = shown.trajectory(chain)
        due = correcting and model.verdict == "determined"
        if due and shown is model and self._shown is model:
            poses = self._correct(chain, model, poses)
        self._shown, self.changing = shown, shown is not model or (due and self._corrected is None)
        if self._channel is None or len(chain) < 300:
            positions = model.parent.position(model.trajectory(chain))
            self._channel = clearest_channel(chain.samples, positions)

        sketch = Sketch(header, shown, chain, poses)
        sketch.add_chain(self._channel)
        sketch.add_anchors()
        if places:
            sketch.add_places(places)
        return sketch.markers

    def is_in_frame(self, model: Model, began: float) -> bool:
        """Whether it has the origin, unit and axes of a map that a model made from a time on."""
        shown, times = self._model, self._chain.times
        if (
            not shown
            or times is None
            or times[0] != began
            or shown.matrix.shape != model.matrix.shape
        ):
            return False
        return bool(
            np.linalg.norm(shown.matrix - model.matrix) < _SAME * np.linalg.norm(model.matrix)
        )

    def _read(self) -> Chain:
        if (size := self._log.stat().st_size) != self._size:
            start, self._chain = last_segment(self._log)
            if start != self._start:
                self._corrected = None
            self._size, self._start = size, start
        return self._chain

    def _next_fold(self, model: Model) -> Model:
        """A step from the matrix on show towards the model's."""
        self._frames_left = max(self._frames_left - 1, 0)
        if not self._frames_left or self._shown is None:
            return model
        # The last percent of a turn gain is where the map falls into place, so slow down there.
        return replace(model, matrix=model.matrix + 0.55 * (self._shown.matrix - model.matrix))

    def _correct(self, chain: Chain, model: Model, reckoned: Array) -> Array:
        """Rows that came after the correction hang on its end."""
        group = model.parent
        if self._corrected is None or len(chain) > 1.5 * len(self._corrected):
            self._corrected = corrected(chain, model).poses
        last = len(self._corrected) - 1
        later = group.between(reckoned[last], reckoned[last + 1 :])
        return np.vstack([self._corrected, group.compose(self._corrected[last], later)])


def _guess(chain: Chain) -> Model:
    """What a robot that knows nothing would assume: each input is one axis of the body."""
    columns = len(chain.input_names)
    group, rows = ("SE3", 6) if columns > 4 else ("SE2", 3)
    blank = np.zeros((rows, columns))
    model = Model(group, chain.input_names, blank, np.eye(blank.size), "undetermined")
    return replace(model, matrix=face_value(model, chain))
