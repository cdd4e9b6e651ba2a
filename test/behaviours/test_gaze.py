"""The analyses of fixations, and the camera that looks around."""

import json
from pathlib import Path

import numpy as np
import pytest

from sm_bootstrap import InputError, analyse_gaze, simulate
from sm_bootstrap.experiments.viewers import PIXELS_PER_DEGREE, WEIGHTS, write_study
from sm_bootstrap.gaze.fixations import Scanpath, load_fixations, turns
from sm_bootstrap.gaze.maps import feature_maps
from sm_bootstrap.gaze.momentum import Momentum, fit_momentum
from sm_bootstrap.gaze.priority import compare_priorities
from sm_bootstrap.gaze.returns import return_rates

HEADER = "subject,image,x,y,duration\n"


def scanpath(places, subject="a"):
    return Scanpath(subject, "scene", np.array(places, complex), np.full(len(places), 200.0))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"), subjects=16, images=12, seed=0)


def test_returns_are_found_one_and_two_back():
    assert scanpath([0, 5, 0.1, 4j, 7 + 4j, 0.1, 9]).returns().tolist() == [[0, 2], [2, 5]]
    assert scanpath([0, 5, -4]).returns().size == scanpath([1, 1, 1]).returns().size == 0


def test_the_generator_makes_returns_one_back_but_not_two():
    rng = np.random.default_rng(0)
    walks = rng.normal(0, 5, (200, 16, 2)).view(complex)[..., 0]
    walks[:, 4], walks[:, 12] = walks[:, 2], walks[:, 9]
    one, two = return_rates([scanpath(walk, str(k % 4)) for k, walk in enumerate(walks)], rng)
    assert one.observed.value == pytest.approx(1 / 14, abs=0.015)
    assert one.generated.value == pytest.approx(one.observed.value, rel=0.25)
    assert one.shuffled.value < one.observed.value / 3
    assert two.generated.value < two.observed.value / 3


def test_planted_slopes_and_weights_are_recovered_within_their_errors(study):
    found = analyse_gaze(study, PIXELS_PER_DEGREE, study.parent, list(WEIGHTS))
    estimates = found.momentum.pooled | found.saliency.weights
    for name, planted in (Momentum()._asdict() | WEIGHTS).items():
        assert abs(estimates[name].value - planted) < 3 * estimates[name].std, name
    assert estimates["turn_below"].std < 0.06 and estimates["luminance_contrast_1"].std < 0.06
    assert found.saliency.auc_ordinary.value > 0.6


def test_returning_wins_where_others_looked_more_than_twice_as_much():
    path = scanpath([0, 10, 0, 10j, 20j])
    for at_return, ratio in (6, 3), (1, 0.5):
        others = [scanpath([0], "b")] * at_return + [scanpath([20j], "c")]
        found = compare_priorities([path, *others])
        assert np.exp(found.log_ratio.value) == pytest.approx(ratio, rel=0.02)


def test_each_kind_of_map_peaks_where_it_should():
    image = np.full((96, 128, 3), 0.3)
    image[24:72, 16:64], image[:, 100:102] = (0.9, 0.5, 0.5), 0.9
    maps = feature_maps(image, 8.0)
    inside, edge, corner, line = (48, 40), (48, 16), (24, 16), (48, 100)
    assert len(maps) == 47
    assert maps["red_green_blur_1"][inside] > 1 > maps["red_green_blur_1"][line]
    assert maps["luminance_contrast_1"][edge] > maps["luminance_contrast_1"][inside] + 1
    assert maps["dimension_1_0.52"][edge] > maps["dimension_1_0.52"][corner] + 1
    assert maps["dimension_2_0.52"][corner] > maps["dimension_2_0.52"][edge] + 1
    assert maps["phase_congruency"][edge] > maps["phase_congruency"][inside] + 1
    assert maps["phase_symmetry"][line] > maps["phase_symmetry"][edge] + 1


def test_a_spreadsheet_saves_the_same_fixations(tmp_path):
    text = "Image;Subject;X;Y;Duration\r\nsée;7;1,5;2;200\r\n;;;;\r\nsée;7;3;4;250\r\n"
    for encoding in "utf-8-sig", "utf-16", "cp1252":
        (tmp_path / "f.csv").write_bytes(text.encode(encoding))
        (path,) = load_fixations(tmp_path / "f.csv", 0.5)
        assert (path.image, path.places.tolist()) == ("sée", [3 + 4j, 6 + 8j])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "column called subject"),
        (HEADER, "no fixations"),
        (HEADER + "a,b,1,2\n", "line 2 has 4 cells"),
        (HEADER + "a,b,1,nan,200\n", "line 2 has 'nan' for y"),
        (HEADER + "a,b,1,2,0.25\n", "must be milliseconds"),
        (HEADER + "a,b,1,2,250\n", "takes 30 fixations"),
    ],
)
def test_bad_fixations_are_refused(tmp_path, text, cause):
    (tmp_path / "f.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        analyse_gaze(tmp_path / "f.csv", 30)


def test_the_command_prints_draws_and_refuses(cli, study):
    given = "gaze", study, "--pixels-per-degree"
    record = json.loads(cli(*given, 4, "--json", "--report", "gaze.html").stdout)
    assert record["fixations"] == 16 * 12 * 16 and record["saliency"] is None
    assert record["momentum"]["pooled"]["longer"]["value"] < -2
    assert "image/png" in Path("gaze.html").read_text()
    assert "breakpoint" in cli(*given, 4).stdout
    for arguments in [0], [4, "--images", "."], [400, "--images", study.parent]:
        refused = cli(*given, *arguments)
        assert refused.returncode == 2 and refused.stderr.count("\n") == 1


def test_the_camera_seeks_contrast_keeps_going_and_dwells_as_published():
    def look(steps, **settings):
        run = simulate("pan_tilt", "gaze", steps, settings=settings)
        return run.strategy.scanpath, run.chain.samples.reshape(-1, 21, 21)[:, 8:13, 8:13]

    path, seeking = look(4000)
    _, aimless = look(2000, contrast=0, brightness=0)
    assert seeking.std(axis=(1, 2)).mean() > 1.5 * aimless.std(axis=(1, 2)).mean()
    assert fit_momentum([path]).pooled["turn_below"].value == pytest.approx(0.383, abs=0.08)
    onward, _ = look(1500, contrast=0, brightness=0, momentum=3)
    assert np.mean(turns(onward.places)[0] < 90) > 0.65
