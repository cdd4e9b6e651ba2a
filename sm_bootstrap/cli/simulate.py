"""``sm-bootstrap simulate``"""

from pathlib import Path
from typing import Any

import click

from sm_bootstrap.cli.output import json_option, print_json, print_table, progress_bar
from sm_bootstrap.cli.paths import OUTPUT, check_outputs, force_option
from sm_bootstrap.cli.simulate_bag import BAG_SENSORS, write_simulated_bag
from sm_bootstrap.errors import InputError


@click.command("simulate")
@click.option(
    "-o", "--output", type=OUTPUT, required=True, help="The CSV log, or the bag, to write."
)
@click.option(
    "--robot",
    default="differential",
    show_default=True,
    help="differential, omnidirectional, mecanum, skid_steer, ackermann, tricycle, swerve; "
    "a group such as R2 or SE3; SET:INDEX; a YAML "
    "file; arm, arm:prism, pan_tilt; "
    "or with MuJoCo: wheeled, sphere, sphere:pipe, sphere:basin, sphere:ellipse, "
    "quadruped, bounding, or either of those with :foil, :styrofoam or :rubber.",
)
@click.option(
    "--pattern",
    help="S, SA, R or RA; loops, active, tour, sox, follow, places, servo, "
    "gaits, amplitudes, markov, heading, reach, gaze; or package.module:Class. "
    "Default: SA; for a robot that steers, S.",
)
@click.option("--steps", type=int, help="How many controls. Default: 1000; for R and RA, 2000.")
@click.option("--step", type=float, help="The norm of a control. Default: 1.5.")
@click.option("--noise", type=float, default=0.0, help="Both noise levels. Default: 0.")
@click.option("--actuator-noise", type=float, help="Per square root of a control's norm.")
@click.option("--sensor-noise", type=float, help="Added to every channel.")
@click.option("--delay", type=float, help="Seconds before the motors hear of a command.")
@click.option("--time-constant", type=float, help="Seconds, of the motors' first-order lag.")
@click.option("--acceleration-limit", type=float, help="In units of input per second squared.")
@click.option("--deadband", type=float, help="Units of input per second that the motors lose.")
@click.option("--saturation", type=float, help="The most units per second that the motors reach.")
@click.option(
    "--seed", type=int, default=0, help="Picks the world, controls and noise. Default: 0."
)
@click.option(
    "--sensor",
    "sensors",
    multiple=True,
    metavar="NAME",
    help="light, temperature, proximity, range (the default is these four); lidar, ring, camera, "
    "compass or pierce_kuipers. Or, for a ROS 2 bag: cloud, depth, image, imu, magnetometer. "
    "Repeatable.",
)
@click.option("--seconds", type=click.FloatRange(2, 3600), help="Of a bag's drive. Default: 60.")
@click.option(
    "--nuisance",
    "nuisances",
    multiple=True,
    metavar="NAME",
    help="Disguise the samples: shuffle, bias, rescale, warp, flip, mix or respace. Repeatable.",
)
@click.option("--command-map", metavar="'A,B;C,D'", help="Log this matrix times each command.")
@click.option("--trajectory", type=OUTPUT, help="Write the true path here, in TUM format.")
@force_option
@json_option
def command(
    output: Path,
    sensors: tuple[str, ...],
    nuisances: tuple[str, ...],
    command_map: str | None,
    trajectory: Path | None,
    seconds: float | None,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Write the log of a simulated robot that babbles, without ROS.

    \b
    Examples:
      sm-bootstrap simulate -o walk.csv
      sm-bootstrap simulate -o walk.csv --robot mecanum --noise 0.05 --seed 3
      sm-bootstrap simulate -o walk.csv --robot se3_holonomic:4 --pattern S
      sm-bootstrap simulate -o bag --sensor cloud,imu
    """
    if set(_split(sensors)) & set(BAG_SENSORS):
        return write_simulated_bag(output, _split(sensors), seconds or 60.0, as_json, options)
    if seconds:
        raise InputError("--seconds is for the sensors of a bag; give --steps")
    import numpy as np

    from sm_bootstrap.bootstrap.yaml_file import as_matrix
    from sm_bootstrap.logs.csv_writer import write_log
    from sm_bootstrap.report.tum import write_trajectory
    from sm_bootstrap.sim.nuisances import disturb, map_commands
    from sm_bootstrap.sim.simulate import simulate

    outputs = [("simulated log", output), ("trajectory", trajectory)]
    check_outputs(outputs, force, settings=[options["robot"]])
    features = "delay", "time_constant", "acceleration_limit", "deadband", "saturation"
    options["motors"] = {k: value for k in features if (value := options.pop(k)) is not None}
    with progress_bar("simulating") as progress:
        run = simulate(sensors=_split(sensors) or None, progress=progress, **options)
        chain, matrix = disturb(run.chain, _split(nuisances), options["seed"]), run.matrix
        if command_map is not None:
            if run.simulator.robot.joints:
                raise InputError("--command-map needs a robot that does not steer")
            mixing = as_matrix([row.split(",") for row in command_map.split(";")])
            chain, matrix = map_commands(chain, mixing), matrix @ np.linalg.inv(mixing)
        write_log(chain, output)
        if trajectory:
            write_trajectory(trajectory, chain, run.group, run.poses)
    # A body with physics has only the matrix of its drawings, and the sphere has none.
    exact, stated = run.simulator.kinematic, run.simulator.kinematic or matrix.any()
    steering = run.simulator.robot.steering
    inputs = steering.columns(chain.input_names) if steering else chain.input_names
    if as_json:
        log = {"output": output, "rows": len(chain), "channels": chain.channel_names}
        motion = {"group": run.group.name, "inputs": inputs, "nominal": not exact}
        print_json(log | motion | {"matrix": matrix if stated else None})
        return
    click.echo(f"Wrote {len(chain)} rows to {output}.")
    if not stated:
        return
    click.echo(f"The {'true' if exact else 'nominal'} motion, per unit of each input:")
    columns = zip(inputs, matrix.T.round(12) + 0.0, strict=True)
    print_table(("input", *run.group.axes), ([n, *(f"{v:.4g}" for v in c)] for n, c in columns))


def _split(values: tuple[str, ...]) -> list[str]:
    """As with the options of a log, names may be separated by commas."""
    return [name.strip() for value in values for name in value.split(",")]
