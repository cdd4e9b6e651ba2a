"""``sm-bootstrap simulate``, for the sensors that only a bag can hold."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
from click.core import ParameterSource

from sm_bootstrap.cli.output import print_json, print_table
from sm_bootstrap.errors import InputError

BAG_SENSORS = "cloud", "depth", "image", "imu", "magnetometer"
_APPLY = "output", "sensors", "seconds", "robot", "seed", "as_json"


def write_simulated_bag(
    output: Path, sensors: list[str], seconds: float, as_json: bool, options: dict[str, Any]
) -> None:
    from sm_bootstrap.groups import SE2
    from sm_bootstrap.sim.bags.devices import DEVICES
    from sm_bootstrap.sim.bags.recording import Recording
    from sm_bootstrap.sim.robots import make_robot

    _check(output, sensors, options["seed"])
    robot = None if options["robot"] == "differential" else make_robot(options["robot"])
    if robot and (robot.group is not SE2 or robot.joints or not robot.matrix[[0, 2]].any(1).all()):
        raise InputError("a bag needs a robot that drives and turns in the plane, without steering")
    devices = [DEVICES[name]() for name in dict.fromkeys(sensors)]
    recording = Recording.of(devices, options["seed"], seconds, robot)
    # Half a bag would pass for a recording that was cut short.
    with TemporaryDirectory(dir=output.parent) as folder:
        recording.write(Path(folder, output.name))
        Path(folder, output.name).rename(output)

    truth = {one.topic: {"mount": one.mount, "time_offset": one.late} for one in recording.devices}
    inputs, matrix = recording.joints, recording.robot.matrix
    if as_json:
        return print_json({"output": output, "inputs": inputs, "matrix": matrix, "sensors": truth})
    click.echo(f"Wrote {seconds:g} s to the bag {output}. The true motion, per radian:")
    columns = zip(inputs, matrix.T.round(12) + 0.0, strict=True)
    print_table(("input", *SE2.axes), ([name, *(f"{v:.4g}" for v in c)] for name, c in columns))
    rows = ([one.topic, *(f"{v:.3f}" for v in (*one.mount, one.late))] for one in recording.devices)
    return print_table(("sensor", *devices[0].mount._fields, "time offset"), rows)


def _check(output: Path, sensors: list[str], seed: int) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        is_given = context.get_parameter_source(str(option.name)) != ParameterSource.DEFAULT
        if is_given and option.name not in _APPLY:
            raise InputError(f"{option.opts[-1]} does not apply to a bag")
    if others := [name for name in sensors if name not in BAG_SENSORS]:
        raise InputError(f"a bag cannot hold {others[0]!r}; choose from {', '.join(BAG_SENSORS)}")
    if seed < 0:
        raise InputError("the seed must be zero or more")
    if output.suffix or output.exists() or not output.parent.is_dir():
        raise InputError(f"cannot write {output}: a bag is a new folder, named without a suffix")
