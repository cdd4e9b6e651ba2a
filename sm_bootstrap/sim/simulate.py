"""Run a strategy on a simulated robot and record its chain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sm_bootstrap.agents.patterns import Pattern
from sm_bootstrap.agents.registry import make_strategy
from sm_bootstrap.agents.steered import Steered
from sm_bootstrap.agents.strategy import Body, Observation, Strategy
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array, Progress, silent
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import Group
from sm_bootstrap.sim.physics.bodies import BODIES
from sm_bootstrap.sim.robots import RobotLike, make_robot
from sm_bootstrap.sim.sensors import Sensor
from sm_bootstrap.sim.simulator import Simulator
from sm_bootstrap.sim.world import World

MOST_STEPS = 1_000_000
MOST_VALUES = 30_000_000


@dataclass(frozen=True, eq=False)
class Run:
    """A chain and the truth behind it."""

    chain: Chain
    #: The true pose at each row, on the robot's group.
    poses: Array
    simulator: Simulator
    strategy: Strategy

    @property
    def group(self) -> Group:
        return self.simulator.robot.group

    @property
    def matrix(self) -> Array:
        return self.simulator.robot.matrix

    @property
    def world(self) -> World:
        return self.simulator.world


def simulate(
    robot: RobotLike = "differential",
    pattern: str | type[Strategy] | Strategy | None = None,
    steps: int | None = None,
    step: float | None = None,
    *,
    noise: float = 0.0,
    actuator_noise: float | None = None,
    sensor_noise: float | None = None,
    seed: int = 0,
    world: World | None = None,
    sensors: Sequence[Sensor | str] | None = None,
    start: ArrayLike | None = None,
    settings: Mapping[str, Any] | None = None,
    motors: Mapping[str, Any] | None = None,
    progress: Progress = silent,
) -> Run:
    """Let a robot babble, by default in the published world of that seed.

    ``noise`` sets both noise levels unless they are given. ``settings`` go to a strategy that is
    given by name or class. The default of ``steps`` is 1000, and twice that for patterns that
    retrace. That of ``step`` suits the robot: 1.5 for all but the bodies with physics. That of
    ``pattern`` is SA, and S for a robot that steers. ``motors`` is as in a robot file.
    """
    if motors:
        if isinstance(robot, str) and robot in BODIES:
            raise InputError(f"{robot} has motors of its own")
        robot = make_robot(robot).with_motors(motors)
    simulator = make_simulator(
        robot,
        world=world,
        sensors=sensors,
        actuator_noise=noise if actuator_noise is None else actuator_noise,
        sensor_noise=noise if sensor_noise is None else sensor_noise,
        start=start,
        seed=seed,
    )
    linkage = simulator.robot.linkage
    if pattern is None:
        pattern = "S" if linkage else "SA"
    if not isinstance(pattern, Strategy):
        body = Body(
            linkage.inputs if linkage else len(simulator.robot.inputs),
            len(simulator.channels),
            simulator.step if step is None else step,
            simulator.channels,
        )
        pattern = make_strategy(pattern, body, np.random.default_rng([seed, 3]), **settings or {})
    if steps is None:
        steps = pattern.published_steps if isinstance(pattern, Pattern) else 1000
    return record(simulator, pattern, steps, progress)


def make_simulator(robot: RobotLike, **options: Any) -> Simulator:
    """A body with real physics if ``robot`` names one, and otherwise a kinematic one."""
    if isinstance(robot, str) and robot in BODIES:
        return BODIES[robot](**options)
    return Simulator(robot, **options)


def record(
    simulator: Simulator, strategy: Strategy, steps: int, progress: Progress = silent
) -> Run:
    """Run a strategy from where the robot stands, until it ends or has had ``steps`` controls."""
    if not 1 <= steps <= MOST_STEPS:
        raise InputError(f"steps must be from 1 to {MOST_STEPS}")
    if steps * len(simulator.channels) > MOST_VALUES:
        raise InputError(f"steps times channels must be at most {MOST_VALUES}")
    # Patterns never look at a sample, so theirs are all taken in one batch at the end.
    blind = isinstance(strategy, Pattern) and simulator.kinematic
    linkage = simulator.robot.linkage
    driver = Steered(strategy, linkage) if linkage else strategy
    unseen = np.full(len(simulator.channels), np.nan)
    still = np.zeros(len(simulator.executed))
    controls, executed, blocked = [still], [still], [False]
    poses, samples = [simulator.spatial_pose], [unseen if blind else simulator.sense()]
    for done in range(steps):
        if done % 256 == 0:
            progress("simulating", done / steps)
        control = driver.act(Observation(samples[-1], executed[-1].copy(), blocked[-1]))
        if control is None:
            break
        controls.append(np.array(control, float))
        blocked.append(simulator.move(controls[-1]) < 1)
        executed.append(np.array(simulator.executed))
        poses.append(simulator.spatial_pose)
        samples.append(unseen if blind else simulator.sense())
    progress("simulating", 1.0)
    path = np.array(poses)
    sensed = simulator.sense_at(path) if blind else np.array(samples)
    chain = _chain(simulator, np.array(controls), np.array(executed), np.array(blocked), sensed)
    return Run(chain, simulator.on_group(path), simulator, strategy)


def _chain(
    simulator: Simulator, controls: Array, executed: Array, blocked: Array, samples: Array
) -> Chain:
    """The chain, under the names that its columns have in a CSV log."""

    def prefixed(prefix: str, names: Sequence[str]) -> tuple[str, ...]:
        return tuple(prefix + name.removeprefix(prefix) for name in names)

    scans = (sensor.scan for sensor in simulator.sensors if sensor.scan)
    robot, names = simulator.robot, simulator.robot.inputs
    (controls, _), (executed, levels) = (np.hsplit(x, [len(names)]) for x in (controls, executed))
    if robot.modules:
        controls, executed = robot.expand(controls, levels), robot.expand(executed, levels)
        names = tuple(name for module in robot.modules for name in module.columns)
    return Chain(
        inputs=executed,
        samples=samples,
        input_names=prefixed("u_", names),
        channel_names=prefixed("s_", simulator.channels),
        times=simulator.period * np.arange(len(controls)),
        scheduled=controls,
        blocked=blocked,
        steering=levels[:, 0] if robot.steering else None,
        steering_name=robot.steering.input if robot.steering else None,
        commanded=simulator.commanded,
        scans=tuple(replace(scan, channels=prefixed("s_", scan.channels)) for scan in scans),
    )
