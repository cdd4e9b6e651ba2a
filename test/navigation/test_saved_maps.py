import json

import numpy as np
import pytest

from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import SE2
from sm_bootstrap.navigation.map_file import load_map, save_map
from sm_bootstrap.navigation.navigator import Navigator


def test_a_map_predicts_samples_and_knows_where_it_cannot(chart, walk, correction):
    known = chart.predict(correction.poses)
    errors = abs(known.sample - walk.chain.samples)
    assert (errors.mean(axis=0) < 0.2 * walk.chain.samples.std(axis=0)).all()
    assert np.mean(errors < 2 * known.sample_std) > 0.85
    unseen = chart.predict([50.0, 50.0, 1.0, 0.0])
    assert (unseen.sample_std > 3 * np.median(known.sample_std, axis=0)).all()
    assert unseen.obstruction_std > 2 * np.median(known.obstruction_std)


def test_the_grid_shows_the_box_the_floor_and_the_unknown(chart):
    grid = chart.occupancy.grid()

    def cell(*position):
        x, y = ((np.array(position) - grid.origin) / grid.resolution).astype(int)
        return grid.cells[y, x]

    assert cell(2.0, 0.0) > 70
    assert 0 <= cell(-2.0, 0.0) < 10
    assert grid.cells.min() == -1
    with pytest.raises(InputError):
        chart.occupancy.grid(1e-6)


def test_the_highest_place_is_truly_high(chart, walk, correction):
    row = abs(correction.poses - chart.highest("temperature")).sum(axis=1).argmin()
    warmth = walk.world.temperature(SE2.position(walk.poses))
    assert warmth[row] > warmth.max() - 0.02


def test_a_loaded_map_predicts_as_the_saved_one(chart, tmp_path):
    save_map(chart, tmp_path / "map.json")
    loaded = load_map(tmp_path / "map.json")
    assert loaded.channel_names == chart.channel_names
    for name, values in vars(chart.predict(chart.anchors)).items():
        assert getattr(loaded.predict(chart.anchors), name) == pytest.approx(values, abs=1e-3)


def test_version_1_still_opens(formats):
    chart = load_map(formats / "map_v1.json")
    assert chart.input_names == ("u_left", "u_right")
    assert np.isfinite(chart.predict(chart.anchors).sample).all()


def test_a_damaged_map_gives_one_line_or_works(formats, tmp_path):
    text = (formats / "map_v1.json").read_text()
    good, path, refused = json.loads(text), tmp_path / "map.json", 0
    damaged = [text[:cut] for cut in (0, 1, len(text) // 2)] + ["[" * 100_000, "[]"]
    for key in good:
        for value in (None, "x", -1, 1e999, [], [[]], [[1.0], [1.0, 2.0]], {}):
            damaged.append(json.dumps(good | {key: value}))
    for each in damaged:
        path.write_text(each)
        try:
            navigator = Navigator(load_map(path))
        except InputError as error:
            refused += 1
            assert "\n" not in str(error) and "map.json" in str(error)
        else:
            assert np.isfinite(navigator.pose).all()
    assert refused >= len(damaged) - 1  # A map may have no obstructions.
