"""The gate's limits, watchdogs and guard, and the execution of steps, with time as a number."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from sm_bootstrap import InputError
from sm_bootstrap.agents.loops import Loops
from sm_bootstrap.agents.strategy import Body, Observation
from sm_bootstrap.ros.control.estop import Latch
from sm_bootstrap.ros.control.guard import Guard
from sm_bootstrap.ros.control.interlock import Interlock
from sm_bootstrap.ros.control.protocol import Request, Sensed, decode, encode
from sm_bootstrap.ros.control.rangefinder import Rangefinder
from sm_bootstrap.ros.control.stamps import DriverClock
from sm_bootstrap.ros.control.stepper import Stepper
from sm_bootstrap.ros.settings import GateSettings
from sm_bootstrap.sim.simulate import simulate
from sm_bootstrap.sim.world import World

ANGLES = np.radians(np.arange(360))
AHEAD = np.array([1.0, 1.0])


class Bench:
    def __init__(self, **settings):
        wiring = {"motors": ("a", "b"), "sensors": ("scan",), "max_command": (2.0, 4.0)}
        self.lock, self.now = Interlock(GateSettings(**wiring | settings)), 10.0
        self.cycle()
        self.permit = self.lock.permit

    def ask(self, velocity, source="babbler", simulation=""):
        return self.lock.request(Request(simulation, source, self.permit, self.now, velocity))

    def cycle(self, fresh=True):
        self.now += 0.05
        if fresh:
            self.lock.data.hear("scan", self.now)
        self.lock.watch(self.now)
        return self.lock.command()

    def drive(self, velocity, cycles, fresh=True):
        return np.array([(self.ask(velocity), self.cycle(fresh))[1] for _ in range(cycles)])


def test_limits_keep_the_direction_and_bound_the_acceleration():
    sent = Bench().drive([10.0, -5.0], 8)
    np.testing.assert_allclose(sent[-1], [2, -1])
    np.testing.assert_allclose(sent[:, 0], [0.4, 0.8, 1.2, 1.6, 2, 2, 2, 2])
    np.testing.assert_allclose(sent[:, 1] / sent[:, 0], -0.5)


def test_one_source_drives_at_a_time():
    bench = Bench(ramp_time=0.0)
    assert bench.ask([1.0, 0.0]) and not bench.ask([0.0, 1.0], "pilot")
    assert not bench.ask(None, "pilot")
    np.testing.assert_array_equal(bench.cycle(), [1, 0])


def test_a_simulation_s_request_does_not_count():
    bench = Bench()
    assert not bench.ask([1.0, 0.0], simulation="abc") and not bench.cycle().any()


@pytest.mark.parametrize("velocity", [[np.nan, 0.0], [np.inf, 1.0], [1.0], []])
def test_an_impossible_request_stops(velocity):
    bench = Bench()
    bench.drive([1.0, 1.0], 3)
    assert not bench.ask(velocity) and not bench.cycle().any()


def test_a_stop_outlasts_its_cause():
    bench = Bench()
    assert bench.drive([1.0, 1.0], 5)[-1].any()
    assert not bench.drive([1.0, 1.0], 23, fresh=False)[-1].any()
    assert not bench.drive([1.0, 1.0], 20).any() and bench.lock.stopped == "scan is stale"
    bench.permit = bench.lock.permit
    assert bench.drive([1.0, 1.0], 1).any()


def paced(period, missing, **settings):
    """The commands of 12 s with a sensor that loses some messages after 8 s, and their times."""
    bench, every, sent = Bench(ramp_time=0.0, **settings), round(period / 0.05), []
    for tick in range(1, 241):
        if tick > 120:
            bench.ask([1.0, 1.0])
        heard = tick % every == 0 and not 0 < tick - 160 <= missing * every
        sent.append(bench.cycle(fresh=heard).any())
    return bench, 0.05 * (np.flatnonzero(~np.array(sent[120:])) + 121 - 160)


@pytest.mark.parametrize(
    ("period", "missing", "within", "goes_on"),
    [(0.2, 1, 0.4, True), (0.2, 4, 0.4, True), (0.2, 6, 0.4, False), (0.05, 18, 0.3, True)],
)
def test_late_data_stop_the_robot_and_only_a_dropout_lets_it_go_on(
    period, missing, within, goes_on
):
    bench, still = paced(period, missing)
    assert ((still > 0).all() and still[0] <= within + 1e-9) if missing > 1 else len(still) <= 1
    assert bench.lock.velocity.any() == bool(bench.lock.source) == goes_on


def test_a_slow_sensor_needs_no_setting():
    assert not len(paced(1.0, 0)[1]) and len(paced(1.0, 0, data_timeout=0.35)[1])


def test_each_sonar_on_a_topic_must_be_fresh_but_not_a_gripper_s_joints():
    data = Bench(feedback=("joints",)).lock.data
    data.hear("joints", 0.0)
    for now in np.arange(20, 21, 0.1):
        data.hear("joints", now, part="a")
        data.hear("scan", now, part="front")
    assert not data.late(now)
    data.hear("scan", 20.0, part="rear")
    assert data.late(now) == "scan (rear) is late"


@pytest.mark.parametrize("rear", ["rear", "front"], ids=["two frames", "one frame"])
@pytest.mark.parametrize("free", [0, 10], ids=["from the start", "under way"])
def test_sonars_that_share_a_topic_do_not_hide_each_other(rear, free):
    bench = Bench()
    for tick in range(60):
        frame, echo = (rear, 3.0) if tick % 2 else ("front", 0.1 if tick >= free else 3.0)
        bench.lock.guard.echo("sonars", frame, bench.now, echo, 0.3, 0.02, 4.0)
        assert bench.drive([1.0, 1.0], 1).any() == (tick < free)
    assert "sonars (front) sees an obstacle 0.10 m away" in bench.lock.report().holding


@pytest.mark.parametrize("lead", [0, -0.05, 0.05, 0.4, -0.4, 700, -1e9])
def test_a_stamp_is_the_driver_s_present_whatever_its_clock(lead):
    clock, now = DriverClock(), 2e9
    assert clock.stamp(now) == 0
    for delay in (0.01, 0.3, 0.02):
        clock.hear(now + lead - delay, now)
    age = now + lead - (clock.stamp(now) or now + lead)
    assert 0 <= age < 0.1 and bool(clock.stamp(now)) == (abs(lead) < 0.1)


def test_an_estop_is_stored_wherever_it_can_be_and_no_older_word_releases_it(tmp_path):
    (tmp_path / "file").touch()
    files = [tmp_path / "file/estop", tmp_path / "run/estop"]
    (first := Latch(files)).hear(True, 100.0, False)
    assert first.store()
    (second := Latch(files)).hear(False, 99.0, may_be_old=True)
    assert second.pressed
    second.hear(False, 101.0, may_be_old=True)
    assert second.store() and not Latch(files).pressed
    files[1].touch()
    assert Latch(files).pressed


@pytest.mark.parametrize("junk", [None, "x", [10**400, 1], [], [None], [[1]], [[1, 2]] * 2, {}])
def test_no_request_can_raise_in_the_gate(junk):
    for name in Request.__annotations__:
        bench = Bench()
        request = Request("", "pilot", bench.permit, 0.0, [1.0, 1.0])
        with suppress(ValueError):
            request = decode(Request, encode(replace(request, **{name: junk})))
        bench.lock.request(request)
        assert np.isfinite(bench.cycle()).all() and encode(bench.lock.report())


def test_a_clock_that_jumps_back_stops():
    bench = Bench()
    bench.drive([1.0, 1.0], 5)
    bench.now -= 3
    assert not bench.drive([1.0, 1.0], 5).any() and bench.lock.stopped == "the clock jumped back"


def test_nothing_moves_before_every_topic_is_heard():
    bench = Bench(feedback=("joints",))
    assert not bench.drive([1.0, 1.0], 3).any() and "no message on joints" in bench.lock.stopped


def scan(**sectors):
    ranges = np.full(360, 3.0)
    for name, value in sectors.items():
        ranges[{"front": slice(0, 20), "post": slice(100, 103), "rear": slice(180, 200)}[name]] = (
            value
        )
    return ranges


@pytest.mark.parametrize("spelling", [0.0, np.inf, np.nan, 12.0, 0.01])
def test_no_return_is_no_obstacle(spelling):
    finder = Rangefinder(0.35)
    finder.see(ANGLES, scan(front=spelling), 0.05, 12.0, moved=True)
    assert finder.clearance == 3


def test_too_near_to_measure_is_an_obstacle():
    finder = Rangefinder(0.35)
    finder.see(ANGLES, scan(front=-np.inf), 0.05, 12.0, moved=True)
    assert finder.clearance == 0.05


def test_the_robot_s_own_body_is_no_obstacle_at_any_scan_length():
    finder = Rangefinder(0.35)
    finder.see(ANGLES, scan(post=0.15), 0.05, 12.0, moved=False)
    for beams in [350, 720, 360] * 10:
        angles = np.linspace(0, 2 * np.pi, beams, endpoint=False)
        finder.see(angles, scan(post=0.14)[np.degrees(angles).astype(int)], 0.05, 12.0, True)
        assert finder.clearance == 3


def test_a_wall_that_was_near_at_the_start_still_counts():
    finder = Rangefinder(0.35)
    for distance, moved, clearance in [
        (0.3, False, 1),
        (0.24, True, 0.24),
        *[(1, True, 1)] * 10,
        (0.3, True, 0.3),
    ]:
        finder.see(ANGLES, scan(front=distance), 0.05, 12.0, moved)
        assert min(finder.clearance, 1) == clearance


def blocked_guard():
    guard = Guard(0.35)
    guard.moving(0.0, AHEAD)
    guard.see("scan", ANGLES, scan(front=0.3), 0.05, 12.0)
    assert guard.judge(0.1, AHEAD) == "blocked"
    return guard


def test_only_the_undo_gets_through_and_only_once_the_robot_stands():
    guard = blocked_guard()
    assert guard.judge(0.2, -AHEAD) == "wait"
    assert guard.judge(1.0, AHEAD) == guard.judge(1.0, np.array([1.0, -1.0])) == "blocked"
    assert guard.judge(1.0, -AHEAD) == "go"
    assert guard.judge(1.1, AHEAD) == "blocked"


def test_the_undo_stops_at_an_obstacle_of_its_own():
    guard = blocked_guard()
    for front, rear, verdict in [
        (0.3, 3, "go"),
        (0.33, 3, "go"),
        (0.5, 0.45, "go"),
        (0.6, 0.33, "blocked"),
    ]:
        guard.see("scan", ANGLES, scan(front=front, rear=rear), 0.05, 12.0)
        assert guard.judge(1.0, -AHEAD) == verdict


def test_a_bumper_that_is_pressed_from_the_start_bars_every_way():
    guard = Guard(0.0)
    guard.bump("bumper", True)
    assert guard.judge(0.0, np.zeros(2)) == "go"
    assert guard.judge(1.0, AHEAD) == guard.judge(2.0, -AHEAD) == "blocked"


def execute(bench, stepper, control, each=lambda total: None):
    """Run a step on a base that does what it is told. Gives the outcome and the farthest point."""
    total, farthest = np.zeros(2), 0.0
    if control is not None:
        stepper.begin(np.array(control))
    while not (outcome := stepper.outcome()):
        velocity = stepper.velocity()
        bench.ask([0.0, 0.0] if velocity is None else velocity.tolist())
        bench.cycle()
        stepper.on_state(state := bench.lock.report())
        stepper.on_row(
            Sensed(bench.now, 0.0, False, state.blocked, np.array(state.sent), np.zeros(1))
        )
        total += state.sent
        farthest = max(farthest, total[0])
        each(total)
    return outcome, farthest


@pytest.mark.parametrize("control", [[3.0, -1.0], [0.01, 0.02], [0.0, 0.0], [-0.3, 9.0]])
def test_a_step_is_executed_through_the_ramps(control):
    bench = Bench()
    stepper = Stepper(bench.lock.report(), settle=0.3)
    execute(bench, stepper, None)
    outcome, _ = execute(bench, stepper, control)
    np.testing.assert_allclose(outcome.executed, control, atol=0.03)
    assert not outcome.blocked and not bench.lock.velocity.any()


def test_a_blocked_step_is_undone():
    bench = Bench()
    stepper = Stepper(bench.lock.report(), settle=0.3)
    execute(bench, stepper, None)

    def approach(total):
        bench.lock.guard.see("scan", ANGLES, scan(front=1.35 - total[0]), 0.05, 12.0)

    outcome, farthest = execute(bench, stepper, [3.0, 1.0], approach)
    assert outcome.blocked and 1.0 < farthest < 1.25
    np.testing.assert_allclose(outcome.executed, 0, atol=0.03)


def test_a_silent_mapper_ends_the_walk():
    bench = Bench()
    stepper = Stepper(bench.lock.report(), settle=0.3)
    with pytest.raises(InputError, match="the mapper sends no rows"):
        for _ in range(50):
            bench.cycle()
            stepper.on_state(bench.lock.report())


@pytest.mark.parametrize("robot", ["differential", "mecanum", "SE3"])
def test_loops_stay_near_the_start_with_steps_of_many_sizes(robot):
    run = simulate(robot, "loops", 2000, step=0.5, world=World((99.0, 99.0, 99.0)))
    speed = np.linalg.norm(run.matrix[: run.group.space], 2)
    assert np.linalg.norm(run.group.position(run.poses), axis=1).max() <= 6 * 0.5 * speed
    sizes = np.linalg.norm(run.chain.inputs[1:], axis=1)
    assert sizes.max() < 0.5 + 1e-9 and sizes.std() > 0.05


def test_loops_come_back_to_their_heading_without_retracing():
    run = simulate("differential", "loops", 200, world=World((99.0, 99.0, 99.0)))
    home = np.abs(run.chain.steps.cumsum(axis=0)).max(axis=1) < 1e-9
    away = np.linalg.norm(run.poses[home, :2], axis=1) > 1e-3
    assert 0.3 < away.mean() < 0.7


def test_loops_go_home_after_a_step_that_was_undone():
    loops, sample = Loops(Body(2, 1, 1.0), np.random.default_rng(0)), np.zeros(1)
    first = loops.act(Observation(sample, np.zeros(2)))
    loops.act(Observation(sample, first))
    np.testing.assert_allclose(loops.act(Observation(sample, np.zeros(2), blocked=True)), -first)


@pytest.mark.parametrize("reading", [0.5, -np.inf])
def test_a_sensor_that_is_blind_within_the_guard_distance_still_stops_the_robot(reading):
    guard = Guard(0.35)
    guard.moving(0.0, AHEAD)
    guard.see("depth", np.zeros(1), np.array([0.7]), 0.45, 10.0)
    assert guard.judge(0.1, AHEAD) == "go"
    guard.see("depth", np.zeros(1), np.array([reading]), 0.45, 10.0)
    assert guard.judge(0.2, AHEAD) == "blocked"


def test_an_estop_at_a_standstill_voids_what_was_being_prepared():
    bench = Bench()
    bench.lock.estop(True)
    bench.lock.estop(False)
    assert not bench.drive((1.0, 1.0), 3).any()
    bench.permit = bench.lock.permit
    assert bench.drive((1.0, 1.0), 3).any()
