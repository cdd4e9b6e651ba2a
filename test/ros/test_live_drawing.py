import numpy as np
from std_msgs.msg import Header

from sm_bootstrap import Model, simulate
from sm_bootstrap.logs.csv_writer import write_log
from sm_bootstrap.ros.folding import Folding
from sm_bootstrap.ros.screen import picture


def points(markers, name):
    return np.array([(p.x, p.y) for m in markers.markers if m.ns == name for p in m.points])


def test_the_map_refolds_gradually_and_places_stand_where_they_were_reached(tmp_path):
    run = simulate(steps=100)
    write_log(run.chain, tmp_path / "log.csv")
    model = Model("SE2", run.chain.input_names, run.matrix, np.eye(6), "undetermined")
    places = {"times": [10.0, 50.0, 90.0], "edges": [[0, 1], [1, 2]], "paths": [[0, 1, 2]]}
    folding = Folding(tmp_path / "log.csv")
    frames = [folding.frame(Header(), None, True, None)]
    while len(frames) == 1 or folding.changing:
        frames.append(folding.frame(Header(), model, True, places))

    errors = [np.abs(points(frame, "chain") - run.poses[:, :2]).max() for frame in frames]
    assert errors[0] > 1 and 1e-9 < errors[-3] < 0.3 and errors[-1] < 1e-9
    np.testing.assert_allclose(points(frames[-1], "places"), run.poses[[10, 50, 90], :2])
    assert len(points(frames[-1], "place links")) == 4

    lines = picture(frames[-1].markers, [], 40, 10).plain.splitlines()
    assert len(lines) == 10 and lines[0].strip() and lines[-1].strip()
