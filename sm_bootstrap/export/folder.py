"""Every file that a calibration supports, in one folder, with a list of what is left out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.calibration.references import Comparison
from sm_bootstrap.chain import Chain
from sm_bootstrap.errors import InputError
from sm_bootstrap.export import mounts, noise, urdf
from sm_bootstrap.export.document import Document, heading
from sm_bootstrap.export.names import CONTENTS, FILES
from sm_bootstrap.export.ros2_control import Controller, Current, controller_file
from sm_bootstrap.logs.topics.frames import Frames

#: The controllers publish their odometry this often, unless their file says otherwise.
_PUBLISH_RATE = 50.0


@dataclass(frozen=True)
class Outcome:
    file: str
    written: bool
    #: What its user has to know, or why it was left out.
    remarks: tuple[str, ...] = ()

    def __str__(self) -> str:
        lead = f"{self.file}: {FILES[self.file]}." if self.written else f"Left out {self.file}:"
        return " ".join([lead, *self.remarks])


@dataclass(frozen=True, eq=False)
class Export:
    """A calibration, and what is known of how its robot is set up."""

    model: Model
    log: Chain
    comparison: Comparison | None
    current: Current | None = None
    frames: Frames = field(default_factory=Frames)
    #: The text of a URDF to take in place of the one among the frames.
    description: str = ""

    def write(self, folder: Path) -> list[Outcome]:
        makers: dict[str, Callable[[], Document]] = {
            "controller.yaml": lambda: self._controller,
            "covariance.yaml": self._covariance,
            "amcl.yaml": lambda: noise.amcl_file(self._slips()),
            "mounts.launch.yaml": self._transforms,
            "robot.urdf": self._urdf,
            "sensors.yaml": lambda: noise.sensors_file(self.model),
        }
        outcomes = [_written(folder / name, make) for name, make in makers.items()]
        Document(heading() + "".join(f"\n{each}\n" for each in outcomes)).save(folder / CONTENTS)
        return outcomes

    @cached_property
    def _controller(self) -> Controller:
        return controller_file(self.model, self.current, self.log)

    @cached_property
    def _is_corrected(self) -> bool:
        try:
            return bool(self._controller)
        except InputError:
            return False

    def _slips(self) -> noise.Slips:
        if self.model.verdict != "determined":
            raise InputError(f"the verdict is {self.model.verdict}")
        return noise.Slips.of(self.comparison, self._is_corrected)

    def _covariance(self) -> Document:
        slips, rate = self._slips(), _PUBLISH_RATE
        if not self._is_corrected:
            raise InputError("it goes with controller.yaml")
        if self.current:
            rate = self.current.node.length("publish_rate", rate)
        return noise.covariance_file(slips, self._controller, rate)

    def _transforms(self) -> Document:
        frames = urdf.described_frames(self.description) if self.description else Frames()
        for name, link in self.frames.links.items():
            frames.put(name, link)
        return mounts.transforms_file(*self._corrections(frames))

    def _urdf(self) -> Document:
        if not (text := self.description or self.frames.description):
            raise InputError("the log has no robot_description; give --urdf")
        return urdf.urdf_file(text, *self._corrections(urdf.described_frames(text)))

    def _corrections(self, frames: Frames) -> tuple[list[mounts.Correction], list[str]]:
        return mounts.corrections(self.model, self.log, frames, self.current)


def _written(path: Path, make: Callable[[], Document]) -> Outcome:
    try:
        document = make()
    except InputError as refusal:
        return Outcome(path.name, False, (f"{refusal}.", *_stale(path)))
    document.save(path)
    return Outcome(path.name, True, document.remarks)


def _stale(path: Path) -> Iterator[str]:
    if path.exists():
        yield "The file of that name is from an earlier run."
