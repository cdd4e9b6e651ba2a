from base64 import b64decode
from dataclasses import replace
from html.parser import HTMLParser
from io import BytesIO

import numpy as np
import pytest
from matplotlib.image import imread
from product_robots import model_of

from sm_bootstrap import simulate
from sm_bootstrap.chain import Source, join
from sm_bootstrap.report.calibration import write_report
from sm_bootstrap.report.folds import draw_folds
from sm_bootstrap.report.graph import draw_graph
from sm_bootstrap.report.page import Section
from sm_bootstrap.report.style import png
from sm_bootstrap.report.text import measured, summary
from sm_bootstrap.report.tum import write_trajectory

ODD = '<b>"$\\frac{$ & [red]左'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def known(robot, steps=200):
    run = simulate(robot=robot, steps=steps, seed=3)
    return model_of(run.matrix, run.chain.input_names, group=run.group.name), run.chain


def test_the_report_is_self_contained_and_names_stay_text(tmp_path):
    model, chain = known("differential")
    inputs, channels = (ODD, "u_b"), tuple(ODD + name for name in chain.channel_names)
    sources = (Source(ODD, "0" * 64),)
    chain = replace(chain, input_names=inputs, channel_names=channels, sources=sources)
    model = replace(model, inputs=inputs, notes=(ODD,), settings={ODD: [ODD]})
    write_report(tmp_path / "page.html", model, chain, extra=[Section("More", ["Added."])])

    page = Page(tmp_path / "page.html")
    assert not page.tags & {"b", "script", "link"}
    assert f"{ODD} is the left wheel" in page.text
    assert "Added." in page.text
    assert len(page.links) == 3
    for link in page.links:
        picture = imread(BytesIO(b64decode(link.removeprefix("data:image/png;base64,"))))
        assert picture[..., :3].std() > 0.03


def test_the_fold_after_is_the_true_path():
    run = simulate(steps=200, seed=3)
    figure = draw_folds(model_of(run.matrix, run.chain.input_names), run.chain)
    before, after = (axes.lines[0].get_xydata() for axes in figure.axes[:2])
    truth = run.group.position(run.group.between(run.poses[0], run.poses))
    assert after == pytest.approx(truth)
    assert before != pytest.approx(truth, abs=1)


def test_space_is_drawn_in_three_dimensions():
    model, chain = known("SE3")
    for figure in draw_folds(model, chain), draw_graph(model, chain, model.trajectory(chain)):
        assert figure.axes[0].name == "3d"
        assert png(figure).startswith(b"\x89PNG")


def test_only_the_longest_of_several_logs_is_drawn():
    model, chain = known("differential")
    figure = draw_folds(model, join([chain.between(0, 20), chain]))
    assert len(figure.axes[1].lines[0].get_xydata()) == len(chain)


@pytest.mark.parametrize("rows", [1, 30])
def test_a_robot_that_stood_still_and_sensed_nothing_is_drawn(rows):
    model, chain = known("differential")
    chain = chain.between(0, rows)
    chain = replace(chain, inputs=0 * chain.inputs, samples=np.nan * chain.samples)
    for figure in draw_folds(model, chain), draw_graph(model, chain, model.trajectory(chain)):
        assert png(figure).startswith(b"\x89PNG")


def test_a_trajectory_has_a_stamped_pose_for_each_row(tmp_path):
    _, chain = known("SE2", steps=2)
    model = model_of(np.eye(3), chain.input_names)
    chain = replace(chain.between(0, 2), inputs=np.array([[9, 9, 9], [np.pi / 2, 0, np.pi / 2]]))
    for times, stamps in ((None, [0, 1]), (1.7e9 + np.array([0, 0.001]),) * 2):
        write_trajectory(
            tmp_path / "t", replace(chain, times=times), model.parent, model.trajectory(chain)
        )
        rows = np.loadtxt(tmp_path / "t")
        assert rows[:, 0] == pytest.approx(stamps, rel=0, abs=1e-6)
        assert rows[0, 1:] == pytest.approx([0, 0, 0, 0, 0, 0, 1])
        assert rows[1, 1:] == pytest.approx([1, 1, 0, 0, 0, 0.5**0.5, 0.5**0.5])


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.959412, 0.00123, "0.9594 ± 0.0012"),
        (-1e-9, 0.02, "0.000 ± 0.020"),
        (1234.5, 120, "1234 ± 120"),
        (6.25e-10, 3e-12, "6.250e-10 ± 3.0e-12"),
        (0.5, 0, "0.5"),
        (0.5, np.inf, "0.5 ± ?"),
    ],
)
def test_digits_follow_the_error(value, error, text):
    assert measured(value, error) == text


def test_a_name_cannot_command_the_terminal():
    assert "\x1b" not in summary(model_of(np.eye(3), ("\x1b[2J", "b", "c"), notes=("\x1b[2J",)))
