"""Learning, naming, clustering and storing grounds."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from made_up_grounds import GROUNDS, RATE, drive

from sm_bootstrap import InputError, cluster_terrain, learn_terrain, load_terrain, save_terrain
from sm_bootstrap.chain import Scan, join
from sm_bootstrap.logs.csv_writer import write_log

KNOWN = ("tile", "grass", "snow")


@pytest.fixture(scope="module")
def recogniser():
    logs = {ground: [drive(ground, seed=seed) for seed in (0, 1)] for ground in KNOWN}
    return learn_terrain(logs, window=1.0, channels="s_shake,s_current", yaw_rate="s_yaw")


def share(names, name):
    return names.count(name) / sum(each is not None for each in names)


@pytest.mark.parametrize("ground", KNOWN)
def test_a_new_log_is_named_from_its_first_whole_window(recogniser, ground):
    names = recogniser.recognise(drive(ground, 20, seed=5))
    assert len(names) == 20 * RATE + 1
    assert names[:RATE] == [None] * RATE and None not in names[RATE:]
    assert share(names, ground) > 0.95


def test_a_name_rests_on_the_window_that_ends_there_alone(recogniser):
    log = drive("snow", 10, seed=5)
    whole = recogniser.probabilities(log)
    cut = recogniser.probabilities(log.between(200, 301))
    np.testing.assert_allclose(cut[RATE:], whole[200 + RATE : 301], atol=1e-4)


def test_a_ground_unlike_the_others_is_unknown(recogniser):
    assert share(recogniser.recognise(drive("grating", 20)), "unknown") > 0.9


def test_so_is_a_known_ground_that_shakes_far_harder(recogniser):
    log = drive("snow", 20, seed=5)
    log.samples[:, 0] = 9.8 + 10 * (log.samples[:, 0] - 9.8)
    assert share(recogniser.recognise(log), "unknown") > 0.8


def test_no_window_spans_a_gap_or_a_silent_channel(recogniser):
    log = join([drive("tile", 4), drive("grass", 8)])
    log.samples[350:500, 0] = np.nan
    names = recogniser.recognise(log)
    assert names[201 : 201 + RATE] == [None] * RATE
    assert set(names[380:500]) == {None}
    assert None not in names[RATE:201] + names[201 + RATE : 350] + names[550:]
    assert share(names[:201], "tile") > 0.9 and share(names[201:350], "grass") > 0.9


def test_columns_in_another_order_and_a_jittering_clock_change_little(recogniser):
    log = drive("grass", 20, seed=5).with_channels(["s_current", "s_yaw", "s_shake"])
    times = 1.7e9 + log.times + np.random.default_rng(0).uniform(-0.003, 0.003, len(log))
    log = replace(log, times=times, inputs=log.inputs[:, ::-1], input_names=("u_right", "u_left"))
    assert share(recogniser.recognise(log), "grass") > 0.95


def test_beams_are_left_out_since_they_sense_place():
    def with_scan(log):
        return replace(log, scans=(Scan("lidar", ("s_yaw",), 0.0, 1.0),))

    found = learn_terrain({ground: with_scan(drive(ground, 12)) for ground in KNOWN}, window=1.0)
    assert found.windows.channels == ("s_shake", "s_current")


def test_each_ground_has_its_turn_gains_and_doubt_adds_drift(recogniser):
    true = [[-GROUNDS[ground][1], GROUNDS[ground][1]] for ground in KNOWN]
    np.testing.assert_allclose(recogniser.turning.gains, true, atol=0.05)
    gains, drift = recogniser.turn_gains(
        np.array([[0, 0, 1], [0.5, 0, 0.5], [0, 0, 0], [np.nan] * 3])
    )
    np.testing.assert_allclose(gains[:, 1], [0.4, 0.825, 0.88, 0.88], atol=0.06)
    assert (drift[1:] > 10 * drift[0]).all()


def test_unlabelled_logs_are_clustered_in_the_order_met():
    found = cluster_terrain([drive(ground, 80) for ground in KNOWN], window=1.0)
    assert found.grounds == ("ground_1", "ground_2", "ground_3")
    for ground, name in zip(KNOWN, found.grounds, strict=True):
        assert share(found.recognise(drive(ground, 10, seed=5)), name) > 0.9


def test_one_ground_is_not_split():
    with pytest.raises(InputError, match="all of one ground"):
        cluster_terrain(drive("snow", 200), window=1.0)


def test_a_saved_recogniser_gives_the_same_answers(recogniser, tmp_path):
    save_terrain(recogniser, tmp_path / "grounds.json")
    loaded, log = load_terrain(tmp_path / "grounds.json"), drive("snow", 5, seed=5)
    np.testing.assert_array_equal(loaded.probabilities(log), recogniser.probabilities(log))
    np.testing.assert_array_equal(loaded.turning.gains, recogniser.turning.gains)


def test_version_1_of_the_file_still_names_its_grounds(formats):
    stored = load_terrain(formats / "terrain_v1.json")
    for ground in "tile", "grass":
        assert share(stored.recognise(drive(ground, 10, seed=5)), ground) > 0.9


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda r: r.update(version=2), "only version 1"),
        (lambda r: r.update(format="map"), "not a terrain file"),
        (lambda r: r.pop("windows"), "has no windows"),
        (lambda r: r.update(windows=[]), "damaged"),
        (lambda r: r["windows"].update(period=1e-9), "too many samples"),
        (lambda r: r["discriminant"]["weights"].pop(), "weights must be"),
        (lambda r: r["discriminant"].update(reach=[0, 0]), "above zero"),
    ],
)
def test_a_damaged_file_is_refused(formats, tmp_path, change, cause):
    record = json.loads((formats / "terrain_v1.json").read_text())
    change(record)
    (tmp_path / "bad.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match=cause):
        load_terrain(tmp_path / "bad.json")


@pytest.mark.parametrize(
    ("others", "window", "cause"),
    [
        ({}, 1, "two grounds or more"),
        ({"unknown": drive("snow")}, 1, "cannot be called"),
        ({"snow": []}, 1, "snow needs a log"),
        ({"snow": drive("snow")}, 60, "longer than the log"),
        ({"snow": drive("snow")}, 0.05, "fewer than 8 samples"),
        ({"snow": drive("snow")}, float("nan"), "positive number"),
        ({"snow": drive("snow", 3)}, 1, "too little driving on snow"),
        ({"snow": drive("snow").with_channels(["s_yaw"])}, 1, "no channel s_shake"),
        ({"snow": replace(drive("snow"), times=None)}, 1, "no times"),
    ],
)
def test_bad_lessons_are_refused(others, window, cause):
    with pytest.raises(InputError, match=cause):
        learn_terrain({"tile": drive("tile"), **others}, window)


def test_a_log_at_a_lower_rate_is_refused(recogniser):
    log = drive("tile", 5)
    with pytest.raises(InputError, match="25 samples of s_shake a second"):
        recogniser.recognise(replace(log, times=2 * log.times))


def test_the_command_learns_from_folders_saves_and_names(cli):
    for ground in KNOWN:
        Path("grounds", ground).mkdir(parents=True)
        write_log(drive(ground), Path("grounds", ground, "run.csv"))
    write_log(join([drive("snow", 10, seed=5), drive("tile", 5, seed=5)]), Path("new.csv"))
    learned = cli("terrain", "--learn", "grounds", "--yaw-rate", "s_yaw", "-o", "model.json")
    assert learned.returncode == 0 and "turn per u_right" in learned.stdout
    named = cli("terrain", "new.csv", "--model", "model.json", "--json", "--report", "page.html")
    (log,) = json.loads(named.stdout)["logs"]
    assert list(log["shares"])[:2] == ["snow", "tile"]
    assert log["stretches"][0]["start"] == pytest.approx(1.7)
    assert "image/png" in Path("page.html").read_text()

    for arguments in (
        [],
        ["--learn", "tile=grounds/tile"],
        ["--learn", "new.csv"],
        ["--learn", "grounds", "-o", "new.csv"],
        ["--model", "new.csv", "new.csv"],
        ["--model", "model.json", "--window", "2"],
        ["new.csv"],
    ):
        refused = cli("terrain", *arguments)
        assert refused.returncode == 2 and refused.stderr.count("\n") == 1, arguments
