"""Reading the mapper's log, in however many files, and saving its map."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.chain import Chain, join
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.load import load_log


def whole_log(log: Path) -> Chain:
    """A log that has rolled over, to ``NAME-2.csv`` and so on, with the file ``log`` last.

    A file that is no log of the same motors is left out.
    """
    latest, stem, earlier = load_log(log), re.sub(r"-\d+$", "", log.stem), []
    named = re.compile(rf"{re.escape(stem)}(-\d+)?{re.escape(log.suffix)}")
    parts = [file for file in log.parent.iterdir() if named.fullmatch(file.name) and file != log]
    for part in sorted(parts, key=lambda file: (len(file.name), file.name)):
        with suppress(InputError):
            if sorted((chain := load_log(part)).input_names) == sorted(latest.input_names):
                earlier.append(_scanned_as(chain, latest, part.stem))
    return join([*earlier, latest])


def _scanned_as(chain: Chain, latest: Chain, label: str) -> Chain:
    """Beams that point elsewhere than the latest ones of their name get other names."""
    now, scans = {scan.name: scan for scan in latest.scans}, []
    names: dict[str, str] = {}
    for scan in chain.scans:
        same = now.get(scan.name, scan)
        # A log rolls over when it learns which way up the lidar is, and has been all along.
        if scan in (same, replace(same, upside_down=None)):
            scans.append(same)
        else:
            names |= {name: f"{label}/{name}" for name in (scan.name, *scan.channels)}
            beams = tuple(names[name] for name in scan.channels)
            scans.append(replace(scan, name=names[scan.name], channels=beams))

    def renamed(channels: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(names.get(name, name) for name in channels)

    sensors = tuple(
        replace(sensor, name=names.get(sensor.name, sensor.name), channels=renamed(sensor.channels))
        for sensor in chain.sensors
    )
    channels = renamed(chain.channel_names)
    return replace(chain, scans=tuple(scans), sensors=sensors, channel_names=channels)


def write_map(log: Path, model: Model, path: Path) -> dict[str, Any]:
    """Save a map of every segment in which the robot moved, led by the latest's part of it.

    A floor plan in metres is also saved for Nav2. Gives the map's path and the time of its origin,
    and the robot's last pose, if that is on the leading part, and its time.
    """
    # Imported here, because the bootstrap node only reads logs.
    from sm_bootstrap.navigation.map_file import save_map
    from sm_bootstrap.navigation.maps import mapped_frames
    from sm_bootstrap.navigation.nav2 import save_nav2_map
    from sm_bootstrap.slam.charting import map_log

    whole = whole_log(log)
    if whole.input_names != model.logged_inputs or whole.times is None:
        raise InputError("the model is of another robot than the log")
    chart, correction = map_log(whole, model)
    parts = dict(zip(mapped_frames(correction), (chart, *chart.others), strict=True))
    frame = correction.frames[np.isin(correction.frames, list(parts))][-1]
    # A mirror image of the room is no frame that other nodes could use.
    metric = chart.metric and model.mirror != "assumed"
    others = tuple(replace(part, others=()) for f, part in parts.items() if f != frame)
    chart = replace(parts[frame], others=others, metric=metric)
    save_map(chart, path)
    if metric and chart.group.space == 2:
        save_nav2_map(chart.grid(), path.with_suffix(".yaml"))
    pose = correction.poses[-1].tolist() if correction.frames[-1] == frame else None
    began = whole.times[np.argmax(correction.frames == frame)]
    return {"path": str(path), "began": began, "pose": pose, "time": whole.times[-1]}


def last_segment(log: Path) -> tuple[int, Chain]:
    """The segment that the robot is in, and the row at which it starts."""
    whole = load_log(log)
    return whole.starts[-1], whole.between(whole.starts[-1], len(whole))
