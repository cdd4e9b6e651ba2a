"""Groups, layouts, primitive actions and body channels."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.spatial import procrustes
from scipy.stats import spearmanr

from sm_bootstrap import Chain, InputError, inspect, load_log, simulate
from sm_bootstrap.sensing.body import body_channels
from sm_bootstrap.sensing.sensors import MOST_CHANNELS
from sm_bootstrap.sim.arrays import Camera, RingLidar
from sm_bootstrap.sim.drive import Drive
from sm_bootstrap.sim.nuisances import disturb
from sm_bootstrap.sim.world import World

HIDDEN = ["shuffle", "warp", "flip"]


def with_more(chain, **channels):
    samples = np.column_stack([chain.samples, *channels.values()])
    return replace(chain, samples=samples, channel_names=(*chain.channel_names, *channels))


@pytest.mark.parametrize("seed", [0, 1, 4])
def test_the_29_channel_robot_gives_the_published_structure(seed):
    chain = disturb(simulate(sensors=["pierce_kuipers"], seed=seed).chain, ["shuffle"])
    found = inspect(chain, information=False)

    ring, *others = found.groups
    alone = ["s_battery", "s_east", "s_north", "s_range20", "s_south", "s_west"]
    assert sorted(others) == [[name] for name in alone]
    assert found.faults == {"s_range20": "dead", "s_battery": "drifting"}
    order = [int(name.removeprefix("s_range")) for name in ring]
    order = np.roll(order, -order.index(0)).tolist()
    assert [k for k in range(24) if k != 20] in (order, [0, *order[:0:-1]])
    assert found.sensors[0].shape == "ring"

    turn, travel = found.primitives[0]
    assert (turn.name, travel.name) == ("turn", "travel")
    assert abs(turn.motor @ [-1, 1]) > 1.39 < abs(travel.motor @ [1, 1])


def test_shuffled_and_warped_pixels_come_back_as_a_grid():
    camera = Camera()
    chain = simulate("SE2", "S", 1500, 1.0, sensors=[camera]).chain
    found = inspect(disturb(chain, HIDDEN), information=False)
    positions = [found.positions[name] for name in chain.channel_names]
    assert [sensor.shape for sensor in found.sensors] == ["sheet"]
    assert procrustes(camera.grid, positions)[2] ** 0.5 < 0.05
    assert sorted(action.name for action in found.primitives[0]) == ["travel", "travel", "turn"]


def test_an_open_arc_is_a_line_and_a_camera_beside_it_stays_apart():
    chain = simulate(sensors=[RingLidar(120, np.pi), Camera(6, 6)], steps=600).chain
    arc, eye = inspect(disturb(chain, HIDDEN), information=False).sensors
    assert (arc.shape, eye.shape, len(eye.channels)) == ("line", "sheet", 36)
    assert set(np.abs(np.diff(chain.columns(arc.channels)))) == {1}


def test_sensors_that_report_in_different_rows_are_each_laid_out():
    chain = simulate(sensors=[RingLidar(40, declared=False), Camera(6, 6)], steps=1200).chain
    chain.samples[::2, :40] = chain.samples[1::2, 40:] = np.nan
    found = inspect(chain, information=False)
    assert [(len(s.channels), s.shape) for s in found.sensors] == [(40, "ring"), (36, "sheet")]


def test_a_declared_scan_is_taken_at_its_word_unless_told_otherwise():
    chain = simulate(sensors=[RingLidar(40), "temperature"], steps=300).chain
    chain.samples[:, 3] = np.inf
    declared, inferred = (inspect(chain, uninterpreted=u, information=False) for u in (False, True))
    assert declared.sensors[0].declared and not inferred.sensors[0].declared
    assert sorted(map(sorted, declared.groups)) == sorted(map(sorted, inferred.groups))
    assert declared.positions["s_beam10"] == pytest.approx([0, 1])
    assert declared.faults == {"s_beam3": "dead"}


@pytest.mark.parametrize(("name", "fewest"), [("intel", 180), ("mines1", 570)])
def test_real_beams_come_back_in_order(recordings, name, fewest):
    chain = load_log(recordings / "logs" / f"{name}.csv")
    widest = inspect(disturb(chain, HIDDEN), information=False).sensors[0]
    assert widest.shape == "line" and len(widest.channels) >= fewest
    assert abs(spearmanr(chain.columns(widest.channels), widest.positions[:, 0])[0]) > 0.99


def test_faulty_and_body_channels_are_singled_out():
    chain, rng = simulate(pattern="S").chain, np.random.default_rng(0)
    left, right = chain.inputs.T
    more = with_more(
        chain,
        encoder=np.roll(left, 2) + rng.normal(0, 0.1, len(chain)),
        gyro=-np.exp(lfilter([0.5], [1, -0.5], right - left)),
        static=rng.normal(size=len(chain)),
        counter=np.arange(len(chain)) // 3,
        blank=np.full(len(chain), np.nan),
    )
    found = inspect(more, information=False)
    assert found.body == ("encoder", "gyro")
    assert found.faults == {"static": "noisy", "counter": "drifting", "blank": "dead"}
    assert set(found.world) == set(chain.channel_names)


def test_channels_that_add_motion_up_are_not_taken_for_the_body():
    cramped = simulate("R", "S", world=World((8, 8, 8))).chain
    assert body_channels(cramped) == ()
    drive = Drive().record(RingLidar(36, declared=False))
    assert body_channels(with_more(drive, heading=(drive.inputs @ [-1, 1]).cumsum())) == ()


def test_no_real_world_channel_is_taken_for_the_body(recordings):
    for name in ("starry_night", "mocap_diff", "plaza2"):
        assert body_channels(load_log(recordings / "logs" / f"{name}.csv")) == ()


@pytest.mark.parametrize("rows", [1, 2, 30, 130])
@pytest.mark.parametrize("channels", [0, 1, 14])
@pytest.mark.parametrize("kind", ["blank", "infinite", "alike", "holes"])
def test_degenerate_logs_still_list_every_channel_once(rows, channels, kind):
    rng = np.random.default_rng(0)
    walk = np.tile(rng.normal(size=(rows, 1)).cumsum(axis=0), channels)
    samples = {
        "blank": walk * np.nan,
        "infinite": walk * np.inf,
        "alike": walk,
        "holes": np.where(rng.random(walk.shape) < 0.6, np.nan, walk),
    }[kind]
    names = tuple(map(str, range(channels)))
    inputs = rng.normal(size=(rows, 2)) * [rows > 30, 0]
    found = inspect(Chain(inputs, samples, ("a", "b"), names))
    assert sorted(name for group in found.groups for name in group) == sorted(names)
    assert all(np.isfinite(position).all() for position in found.positions.values())


def test_too_many_channels_are_refused():
    names = tuple(map(str, range(MOST_CHANNELS + 1)))
    with pytest.raises(InputError, match="the limit is"):
        inspect(Chain(np.zeros((2, 1)), np.zeros((2, len(names))), ("u",), names))
