"""``sm-bootstrap gaze``"""

from pathlib import Path

import click

from sm_bootstrap.cli.output import json_option, print_json, print_table, progress_bar
from sm_bootstrap.cli.paths import OUTPUT, check_outputs, force_option


@click.command("gaze")
@click.argument("fixations", type=click.Path(path_type=Path))
@click.option(
    "--pixels-per-degree", type=float, required=True, help="Of x and y; 1 if they are degrees."
)
@click.option("--images", type=click.Path(path_type=Path), help="The folder of what was seen.")
@click.option(
    "--features",
    multiple=True,
    metavar="NAMES",
    help="Fit saliency to these maps alone: 'luminance_*,phase_symmetry'.",
)
@click.option("--report", type=OUTPUT, metavar="FILE.html", help="Draw what was found.")
@force_option
@json_option
def command(
    fixations: Path,
    pixels_per_degree: float,
    images: Path | None,
    features: tuple[str, ...],
    report: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Measure returns, saccadic momentum, saliency and priority in a CSV file of fixations.

    The columns are subject, image, x, y and duration, which is in milliseconds.

    \b
    Example:
      sm-bootstrap gaze fixations.csv --pixels-per-degree 45 --images scenes/ --report gaze.html
    """
    from sm_bootstrap.gaze.analysis import analyse_gaze
    from sm_bootstrap.report.gaze import gaze_record, gaze_tables, write_gaze_page

    check_outputs([("report", report)], force, [fixations])
    with progress_bar("reading") as progress:
        found = analyse_gaze(fixations, pixels_per_degree, images, features, progress)
    if report:
        write_gaze_page(report, found)
    if as_json:
        print_json(gaze_record(found))
        return
    for title, table in gaze_tables(found).items():
        click.echo(f"{title}:")
        print_table(table.header, ([str(cell) for cell in row] for row in table.rows))
        click.echo()
