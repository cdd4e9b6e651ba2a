import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from matplotlib.image import imread

from sm_bootstrap import calibrate, load_log
from sm_bootstrap.bootstrap.actuator import Steering
from sm_bootstrap.chain import join
from sm_bootstrap.errors import InputError
from sm_bootstrap.experiments.benchmarks.maps import look_alike
from sm_bootstrap.experiments.buildings import Base, corridors
from sm_bootstrap.groups import SE2
from sm_bootstrap.logs.csv_writer import write_log
from sm_bootstrap.navigation.map_file import load_map, save_map
from sm_bootstrap.navigation.planar import as_xy, from_xyyaw, place
from sm_bootstrap.navigation.validation import mismatch
from sm_bootstrap.slam.charting import corrected, map_log
from sm_bootstrap.slam.survey import survey


def error(poses, truth):
    return mismatch(SE2, poses, np.array(truth), [slice(None)])


def test_the_walls_of_the_grid_are_those_of_the_room(toured, plan):
    grid = plan.floor.grid
    walls, floor = (grid.centres(*np.nonzero(grid.cells == state)) for state in (100, 0))
    depth = toured.world.radius
    assert np.abs(toured.world.clearance(as_xy(walls)) + depth).max() < 0.08
    assert (toured.world.clearance(as_xy(floor)) + depth).min() > -0.05
    assert len(floor) * grid.resolution**2 > 15


def test_closed_loops_mend_a_map_of_look_alike_corridors():
    errors = look_alike(3)
    assert errors["closed"] < min(0.1, errors["open"] / 2) and errors["wheels"] > 1


def test_intel_is_mapped_as_its_reference_has_it(recordings):
    log = load_log(recordings / "logs/intel.csv")
    truth = np.loadtxt(recordings / "logs/intel.truth.csv", delimiter=",", skiprows=1)
    assert error(corrected(log, calibrate(log)).poses, from_xyyaw(truth[:, 1:])) < 0.2


def test_two_logs_of_one_room_are_one_map_and_another_building_stays_apart(toured):
    rng = np.random.default_rng(1)
    again = Base(toured.world, rng, from_xyyaw([-0.5, -0.8, 2.0]))
    again.walk(np.array([-1.5, 0.4 + 0.4j]))
    world, crossings = corridors(rng)
    elsewhere = Base(world, rng, from_xyyaw([*as_xy(crossings[0, 0]), 0]))
    elsewhere.walk(crossings[:1, 0] + 2)
    chain = join([base.chain() for base in (toured, again, elsewhere)])
    chart, correction = map_log(chain, toured.model)
    first, second, third = correction.frames[list(chain.starts)]
    assert first == second != third and len(chart.others) == 1
    assert np.abs(place(correction.poses[chain.segments[1]] - again.poses)).max() < 0.05


def test_a_scanner_whose_mount_is_unknown_and_whose_beams_run_backwards(toured):
    chain, model = toured.chain(), toured.model
    chain = replace(chain, samples=chain.samples[:, ::-1])
    model = replace(model, sensors={"scan": replace(model.sensors["scan"], mount=None)})
    assert error(survey(chain, model).poses, toured.poses) < 0.04


def test_a_steered_robot_gets_a_map(toured):
    chain, (travel, turn) = toured.chain(), toured.chain().inputs.T
    tricycle = {"inputs": np.hypot(travel, turn)[:, None], "steering": np.arctan2(turn, travel)}
    chain = replace(chain, input_names=("u_wheel",), steering_name="steer", **tricycle)
    steering = Steering("steer", "steered wheel", 1.0, 0.0)
    model = replace(toured.model, inputs=steering.columns(("u_wheel",)), steering=steering)
    chart, correction = map_log(chain, model)
    assert chart.floor and error(correction.poses, toured.poses) < 0.03


def test_the_command_writes_what_nav2_reads(toured, cli):
    write_log(toured.chain(), "tour.csv")
    result = cli("map", "tour.csv", "-o", "flat: 1.yaml", "--json")
    assert result.returncode == 0, result.stderr
    described = yaml.safe_load(Path(json.loads(result.stdout)["map"]).read_text())
    chances = 1 - imread(Path(described["image"]))[::-1] / 255
    read = np.select(
        [chances > described["occupied_thresh"], chances < described["free_thresh"]], [100, 0], -1
    )
    grid = load_map("flat: 1.json").floor.grid
    assert np.array_equal(read, grid.cells) and set(read.ravel()) == {-1, 0, 100}
    assert described["origin"] == pytest.approx([*grid.origin, 0])
    assert described["origin"][:2] == pytest.approx([-3.6, -2.1], abs=0.2)


def test_the_command_keeps_a_picture_that_is_not_its_own(cli):
    Path("office.pgm").write_text("P5 drawn by someone")
    result = cli("map", "tour.csv", "-o", "office.yaml")
    assert result.returncode == 2 and "office.pgm" in result.stderr


def test_a_floor_is_saved_whole_and_a_damaged_one_is_refused(plan, tmp_path):
    save_map(plan, path := tmp_path / "map.json")
    loaded = load_map(path)
    assert loaded.metric and np.array_equal(loaded.floor.grid.cells, plan.floor.grid.cells)
    assert loaded.floor.walls == pytest.approx(plan.floor.walls, abs=1e-4)
    good = json.loads(path.read_text())
    damaged = [None, [], good["floor"] | {"runs": [1e9] * len(good["floor"]["runs"])}]
    for floor in damaged + [good["floor"] | {key: [[]]} for key in good["floor"]]:
        path.write_text(json.dumps(good | {"floor": floor}))
        with pytest.raises(InputError, match="the map's"):
            load_map(path)
