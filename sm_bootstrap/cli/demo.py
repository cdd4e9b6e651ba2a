"""``sm-bootstrap demo``"""

from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

from sm_bootstrap.cli.output import finish_with_model, json_option, progress_bar
from sm_bootstrap.cli.paths import OUTPUT, check_outputs, force_option
from sm_bootstrap.cli.ros_options import node_options, parameter_values, prepare_for_nodes

if TYPE_CHECKING:
    from sm_bootstrap.ros.demo import Demo


@click.command("demo")
@click.option(
    "--robot", help="A drive, a group, SET:INDEX or a YAML file.  [default: differential]"
)
@click.option("--pattern", help="A strategy, or package.module:Class.  [default: SA]")
@click.option("--steps", type=int, help="[default: 1000]")
@click.option("--noise", type=float, help="Of both actuators and sensors.  [default: 0]")
@click.option("--seed", type=int, help="[default: 0]")
@click.option("--hold", is_flag=True, help="Babble, then wait for service calls until Ctrl-C.")
@click.option("--navigate", is_flag=True, help="Then go home, and straight to the warmest place.")
@click.option("--report", type=OUTPUT, help="Draw the result on one HTML page.")
@force_option
@node_options
@json_option
def command(
    hold: bool,
    navigate: bool,
    report: Path | None,
    force: bool,
    params_file: Path | None,
    assignments: tuple[str, ...],
    namespace: str,
    as_json: bool,
    **options: Any,
) -> None:
    """Watch a simulated robot find out how it moves, over ROS 2.

    \b
    Examples:
      sm-bootstrap demo
      sm-bootstrap demo --robot mecanum --noise 0.02 --report demo.html
      sm-bootstrap demo --navigate
      sm-bootstrap demo --hold
    """
    prepare_for_nodes()
    from sm_bootstrap.ros import graph
    from sm_bootstrap.ros.demo import running_demo

    if hold and (navigate or report or as_json):
        raise click.UsageError(
            "--hold ends with no result, so it takes no --navigate, --report or --json"
        )
    check_outputs([("report", report)], force, settings=[options["robot"], params_file])
    values = {"autostart": True} | parameter_values(assignments, **options)
    with ExitStack() as stack:
        if not hold:
            scratch = stack.enter_context(TemporaryDirectory(prefix="sm_bootstrap_"))
            values = {"directory": scratch, "correct": navigate} | values
        nodes = graph.simulation(values, params_file or "", namespace)
        demo = stack.enter_context(
            running_demo(nodes if hold or navigate else nodes.without("pilot"))
        )
        _hold(demo) if hold else _finish(demo, navigate, report, as_json)


def _hold(demo: "Demo") -> None:
    with suppress(KeyboardInterrupt):
        with demo.showing():
            demo.babble()
        service = f"{demo.graph.namespace.rstrip('/')}/bootstrap/optimize"
        demo.say(
            f"Waiting for service calls until Ctrl-C. The files are in {demo.graph.directory}."
        )
        demo.say(f"Try: ros2 service call {service} std_srvs/srv/Trigger")
        demo.client.wait(lambda: False)


def _finish(demo: "Demo", navigate: bool, report: Path | None, as_json: bool) -> None:
    from sm_bootstrap.bootstrap.compare import turn_error
    from sm_bootstrap.sim.simulate import make_simulator

    with demo.showing():
        demo.babble()
        model = demo.calibrate()
        tour = {"goals": demo.navigate()} if navigate and model.verdict == "determined" else {}
    if report:
        from sm_bootstrap.logs.load import load_log
        from sm_bootstrap.report.calibration import write_report

        with progress_bar("drawing") as progress:
            write_report(report, model, load_log(demo.log), progress=progress)
    # A body with real physics slips, and so has no true matrix.
    simulator = make_simulator(demo.graph.parameters["world"]["robot"])
    truth = simulator.robot.matrix if simulator.kinematic else None
    error = None if truth is None else turn_error(model.matrix, truth)
    try:
        finish_with_model(model, as_json, (), (), true_matrix=truth, turn_error=error, **tour)
    finally:
        if error is not None and not as_json:
            click.echo(f"\nAgainst the simulator's truth, the turn-gain error is {error:.3%}.")
