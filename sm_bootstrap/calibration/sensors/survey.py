"""Every sensor of a log that measures motion, as a term; and the channels that are left."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch

import numpy as np

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.calibration.problem import Device, Term
from sm_bootstrap.calibration.sensors.camera import camera_term
from sm_bootstrap.calibration.sensors.declared import READERS, declared_term
from sm_bootstrap.calibration.sensors.discovery import discovered
from sm_bootstrap.calibration.sensors.places import revisit_term
from sm_bootstrap.calibration.sensors.registered import registered_term
from sm_bootstrap.calibration.sensors.ring import rings
from sm_bootstrap.calibration.sensors.scans import declared_scan, undeclared_scans
from sm_bootstrap.calibration.sensors.sonars import sonar_term
from sm_bootstrap.calibration.sensors.tracks import Unused
from sm_bootstrap.calibration.thresholds import BODY_CHANNEL
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.common import Progress
from sm_bootstrap.sensing.body import body_channels

_KEYFRAMED = {"cloud": registered_term, "depth": registered_term, "camera": camera_term}


@dataclass
class Survey:
    #: The channels that no sensor has taken.
    spare: list[str]
    terms: list[Term] = field(default_factory=list)
    unused: list[Unused] = field(default_factory=list)

    def take(self, found: Iterable[Term | Unused]) -> None:
        for each in found:
            if isinstance(each, Term):
                self.terms.append(each)
            elif (
                not each.spare or each.device.length_floor or each.device.kind == "camera"
            ):  # A guess that failed is no news.
                self.unused.append(each)
            if isinstance(each, Term) or not each.spare:
                taken = set(each.device.channels)
                self.spare = [name for name in self.spare if name not in taken]

    def add_sonars(self, timeline: Timeline, planar: bool, progress: Progress) -> bool:
        """Whether some of the spare channels turned out to be range beams."""
        progress("looking for range beams", 0.15)
        found = sonar_term(timeline, self.spare) if planar else None
        self.take(filter(None, [found]))
        return found is not None

    def add_revisits(
        self, timeline: Timeline, model: Model, group: str, progress: Progress
    ) -> str | None:
        """The group to conclude on, if the spare channels have anything to add to ``model``."""
        if not (self.spare and timeline.rank):
            return None
        hints = (model.matrix[-1] @ timeline.driven)[None][: len(self.terms)]
        found, within = revisit_term(
            timeline, self.spare, hints, "SE2" if self.terms else group, progress
        )
        progress("refining", 0.7)
        if isinstance(found, Term) and found.objections and self.terms:
            return None  # A fold that may be wrong would only spoil what is known.
        self.take([found])
        return within if isinstance(found, Term) else model.parent.name


def survey(
    timeline: Timeline,
    planar: bool,
    uninterpreted: bool,
    trust: Collection[str],
    progress: Progress,
) -> Survey:
    """Sensors are taken at their declaration first, and then by what their samples show."""
    chain, found = timeline.chain, Survey(list(timeline.chain.channel_names))
    patterns = [word.strip("/").lower() for words in trust for word in words.split(",")]

    def trusts(names: Sequence[str]) -> bool:
        return any(fnmatch(name.strip("/").lower(), word) for name in names for word in patterns)

    if not timeline.rank:
        return found
    if planar and not uninterpreted:
        progress("matching scans", 0.05)
        scanners = {sensor.channels: sensor for sensor in chain.sensors if sensor.kind == "scan"}
        found.take(
            declared_scan(scan, scanners.get(scan.channels), timeline) for scan in chain.scans
        )
        gyros = {sensor.name for sensor in chain.sensors if sensor.kind == "gyro"}
        for sensor in chain.sensors:
            # An IMU's orientation is mostly its gyro's sum, and its accelerations are vibration.
            if sensor.name.rpartition(":")[0] in gyros or sensor.kind == "accelerometer":
                found.spare = [name for name in found.spare if name not in sensor.channels]
            elif sensor.kind in _KEYFRAMED:
                found.take([_KEYFRAMED[sensor.kind](sensor, timeline)])
            elif sensor.kind in READERS:
                found.take([declared_term(sensor, timeline, trusts([sensor.name]))])
    if planar:
        progress("looking for poses, headings and rings", 0.1)
        tried = {name for each in found.unused for name in each.device.channels}
        found.take(undeclared_scans(timeline, [name for name in found.spare if name not in tried]))
        found.take(rings(timeline, found.spare))
        found.take(discovered(timeline, found.spare, trusts))
    if found.spare and (body := body_channels(chain.with_channels(found.spare), BODY_CHANNEL)):
        reason = "it senses the robot's own motion, in a unit that is not known"
        found.take([Unused(Device(",".join(body), "body", body), reason)])
    found.terms = _sharing_a_gyro(found.terms)
    return found


def _sharing_a_gyro(terms: list[Term]) -> list[Term]:
    """A log's turn rates and headings mostly stem from one gyro, and check nothing."""
    loose = [term for term in terms if term.device.yields]

    def widened(term: Term) -> Term:
        floor = term.device.turn_floor * float(np.sqrt(len(loose)))
        return replace(term, device=replace(term.device, turn_floor=floor))

    return [widened(term) if term in loose else term for term in terms]
