"""All that a log shows about a robot's sensors, without being told what any of them is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sm_bootstrap.chain import Chain, join
from sm_bootstrap.common import Array, Progress, silent
from sm_bootstrap.sensing.body import body_channels
from sm_bootstrap.sensing.grouping import Fault
from sm_bootstrap.sensing.information import Information, information_flow
from sm_bootstrap.sensing.primitives import Primitive, find_primitives
from sm_bootstrap.sensing.sensors import Sensor, find_sensors


@dataclass(frozen=True, eq=False)
class Structure:
    """What ``inspect`` finds. ``report.structure_text`` puts it in words and in JSON."""

    inputs: tuple[str, ...]
    #: Widest first. Every channel is in exactly one.
    sensors: tuple[Sensor, ...]
    #: For each sensor, its primitive actions, strongest first.
    primitives: tuple[tuple[Primitive, ...], ...]
    #: The channels that sense the robot's own motion.
    body: tuple[str, ...]
    #: None where the log is too short, or it was not asked for.
    information: Information | None

    @property
    def groups(self) -> list[list[str]]:
        return [list(sensor.channels) for sensor in self.sensors]

    @property
    def positions(self) -> dict[str, Array]:
        """Each channel's coordinates within its group: one along a line, and otherwise two."""
        return {
            name: position
            for sensor in self.sensors
            for name, position in zip(sensor.channels, sensor.positions, strict=True)
        }

    @property
    def faults(self) -> dict[str, Fault]:
        return {sensor.channels[0]: sensor.fault for sensor in self.sensors if sensor.fault}

    @property
    def world(self) -> tuple[str, ...]:
        """The channels that are neither faulty nor senses of the body."""
        others = {*self.body, *self.faults}
        return tuple(name for group in self.groups for name in group if name not in others)


def inspect(
    log: Chain | Sequence[Chain],
    *,
    uninterpreted: bool = False,
    information: bool = True,
    progress: Progress = silent,
) -> Structure:
    """Group a log's channels into sensors, lay each out, and find what the motors do to them.

    ``uninterpreted`` ignores what a laser scan says about its geometry.
    """
    chain = join(log)
    progress("grouping channels", 0.0)
    sensors = find_sensors(chain, scans=() if uninterpreted else chain.scans)
    body = body_channels(chain)
    # A gyro under random babbling has no memory and no like, but it is not noise.
    sensors = [replace(s, fault=None) if s.channels[0] in body else s for s in sensors]
    progress("finding primitive actions", 0.3)
    primitives = tuple(tuple(find_primitives(chain, sensor)) for sensor in sensors)
    flows = None
    if information:
        flows = information_flow(
            chain, sensors, lambda stage, done: progress(stage, (1 + done) / 2)
        )
    return Structure(chain.input_names, tuple(sensors), primitives, body, flows)
