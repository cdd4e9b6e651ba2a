"""A short drive with a lidar, as a person would record it: smooth, and never back to a place."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from sm_bootstrap.chain import Chain, Scan
from sm_bootstrap.common import Array
from sm_bootstrap.groups import SE2
from sm_bootstrap.sim.arrays import RingLidar
from sm_bootstrap.sim.robots import Robot, differential
from sm_bootstrap.sim.world import Box, World

_SMALL_BASE = differential(wheel_radius=0.05, track=0.3)


@dataclass(frozen=True)
class Drive:
    """The conditions of a drive, in metres and seconds."""

    robot: Robot = _SMALL_BASE
    seconds: float = 60.0
    #: Rows, and so scans, per second.
    rate: float = 10.0
    #: How far the heading swings to either side; zero drives straight.
    weave: float = 0.7
    range_noise: float = 0.01
    #: The error of each wheel in each row, as a share of its increment.
    slip: float = 0.0
    #: From a logged input to its motion. With a lag, the inputs count as commands.
    lag: float = 0.0
    #: From the first beam of a scan to its last.
    sweep: float = 0.0
    #: The standard deviation of the error of each scan's stamp.
    jitter: float = 0.0
    #: People who walk beside the robot.
    people: int = 0
    #: Two bare walls, in place of a hall full of boxes.
    corridor: bool = False

    def record(self, lidar: RingLidar, seed: int = 0) -> Chain:
        rng = np.random.default_rng([seed, 11])
        times = np.arange(round(self.seconds * self.rate)) / self.rate
        wheels = self._twists(len(times), rng) @ np.linalg.pinv(self.robot.matrix).T
        twists = wheels * rng.normal(1, self.slip, wheels.shape) @ self.robot.matrix.T
        poses = SE2.fold(twists)
        poses[:, :2] -= (poses[:, :2].min(axis=0) + poses[:, :2].max(axis=0)) / 2

        beams = len(lidar.names)
        shares = self.sweep * self.rate * np.arange(beams) / beams
        shares = shares + self.jitter * self.rate * rng.normal(size=(len(times), 1))
        swept = SE2.exp(np.roll(twists, -1, axis=0)[:, None] * shares[..., None])
        origins, rays = lidar.rays(SE2.as_spatial(SE2.compose(poses[:, None], swept)))
        ranges = self._world(poses[:, :2], rng).cast(origins, rays)
        for _ in range(self.people):
            angle = rng.uniform(0, 2 * np.pi) + _wave(len(times), 3 * self.rate, rng)
            person = poses[:, :2] + 1.2 * np.column_stack([np.cos(angle), np.sin(angle)])
            ranges = np.minimum(ranges, _to_disc(person[:, None] - origins[..., :2], rays[..., :2]))
        ranges = np.where(ranges <= lidar.reach, rng.normal(ranges, self.range_noise), np.inf)

        first, spacing = float(lidar.angles[0]), float(lidar.angles[1] - lidar.angles[0])
        scan = Scan("lidar", lidar.names, first, spacing, self.sweep / beams, upside_down=False)
        return Chain(
            wheels,
            ranges,
            self.robot.inputs,
            lidar.names,
            times,
            commanded=self.lag > 0,
            scans=(scan,) if lidar.scan else (),
        ).delayed(-self.lag)

    def _twists(self, rows: int, rng: np.random.Generator) -> Array:
        """Steps that always gain ground along x. The robot stands still at both ends."""
        heading, pace, aside = (_wave(rows, s * self.rate, rng) for s in (1.2, 2.0, 2.0))
        heading = self.weave * (heading - heading[0]).clip(-2, 2)
        moving = np.minimum(np.arange(rows), np.arange(rows)[::-1]) > 0.6 * self.rate
        steps = [(0.3 + 0.08 * pace) / self.rate, 0.1 * aside / self.rate, np.gradient(heading)]
        return np.column_stack(steps) * moving[:, None]

    def _world(self, path: Array, rng: np.random.Generator) -> World:
        """A room around a path that is centred on the origin, with no box in its way."""
        length, width = np.ptp(path, axis=0)
        if self.corridor:
            return World((1000.0, width + 3, 3.0))
        size = np.array([length + 8, width + 8])
        spots = rng.uniform(-size / 2, size / 2, (int(size.prod() / 6), 2))
        clear = np.linalg.norm(spots[:, None] - path, axis=2).min(axis=1) > 1.3
        boxes = [
            Box((x, y, 0.0), (rng.uniform(0.3, 1.2), rng.uniform(0.3, 1.2), 3.0), rng.uniform(0, 3))
            for x, y in spots[clear]
        ]
        return World((size[0], size[1], 3.0), boxes)


def _wave(rows: int, smoothness: float, rng: np.random.Generator) -> Array:
    """Smooth noise of unit spread."""
    wave = gaussian_filter1d(rng.normal(size=rows), smoothness)
    return (wave - wave.mean()) / wave.std()


def _to_disc(centres: Array, rays: Array) -> Array:
    """How far rays from the origin go before they meet a disc of radius 0.25."""
    along = np.sum(centres * rays, axis=-1)
    depth = 0.25**2 - np.sum(centres**2, axis=-1) + along**2
    return np.where((depth > 0) & (along > 0), along - np.sqrt(depth.clip(0)), np.inf)
