"""A log that has rolled over to another file, or has gaps, still counts whole."""

from dataclasses import replace

import numpy as np
import pytest

from sm_bootstrap import Model, simulate
from sm_bootstrap.logs.journal import Journal
from sm_bootstrap.logs.table import Table
from sm_bootstrap.logs.tidy import with_scan_sensors
from sm_bootstrap.navigation.map_file import load_map
from sm_bootstrap.ros import saving


def journal(folder, *pieces):
    log = Journal(folder / "log1.csv")
    for piece in pieces:
        log.append(piece, starts_segment=True)
    log.close()
    return log.path


@pytest.mark.parametrize(
    ("change", "scans"), [({"upside_down": True}, 1), ({"angle_min": 1.0}, 2)], ids=str
)
def test_a_log_that_rolled_over_is_read_whole(tmp_path, change, scans):
    chain = simulate(steps=9, sensors=["lidar"]).chain
    early = replace(chain, scans=(replace(chain.scans[0], upside_down=None),))
    late = replace(early, scans=(replace(early.scans[0], **change),))
    stranger = simulate("mecanum", steps=3).chain
    log = journal(tmp_path, early, stranger, late)
    assert log.name == "log1-3.csv"
    whole = saving.whole_log(log)
    assert whole.starts == (0, 10) and len(whole) == 20 and len(whole.scans) == scans
    assert whole.scans[-1] == late.scans[0]
    assert len(whole.channel_names) == scans * len(chain.channel_names)


def test_a_saved_map_holds_every_segment(tmp_path):
    run = simulate(steps=30)
    model = Model("SE2", run.chain.input_names, run.matrix, np.eye(6), "determined")
    pieces = [run.chain.between(*rows) for rows in [(0, 20), (20, 22), (22, 23), (23, 31)]]
    saved = saving.write_map(journal(tmp_path, *pieces), model, tmp_path / "map.json")
    chart = load_map(saved["path"])
    assert len(chart.others) == 2 and saved["began"] == pieces[3].times[0]
    for part, piece in zip((*chart.others, chart), (*pieces[:2], pieces[3]), strict=True):
        np.testing.assert_allclose(part.poses, model.trajectory(piece), atol=1e-9)
    np.testing.assert_allclose(saved["pose"], model.trajectory(pieces[3])[-1])
    assert not (tmp_path / "map.yaml").exists()


def test_a_log_may_grow_while_it_is_read(tmp_path, monkeypatch):
    chain, log = simulate(steps=9, sensors=["lidar"]).chain, Journal(tmp_path / "log1.csv")
    chain = with_scan_sensors(chain)
    log.append(chain.between(0, 6), starts_segment=True)
    texts = Table.texts

    def after_more_rows(*arguments):
        log.append(chain.between(6, 10), starts_segment=False)
        return texts(*arguments)

    monkeypatch.setattr(Table, "texts", after_more_rows)
    read = saving.whole_log(log.path)
    log.close()
    assert len(read) == 6 and read.sensors[0].readings.rows.max() == 5
