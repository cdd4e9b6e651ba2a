"""What wall following and the search for places share: learning the models, and using them."""

import numpy as np

from sm_bootstrap.agents.hierarchy.action_models import ActionModels, learn_action_models
from sm_bootstrap.agents.hierarchy.control_laws import (
    REACHED,
    Behaviour,
    Homing,
    Level,
    State,
    Turning,
)
from sm_bootstrap.agents.hierarchy.variables import Tracker
from sm_bootstrap.agents.learner import Doing, Learner
from sm_bootstrap.agents.patterns import Simple
from sm_bootstrap.agents.settings import count
from sm_bootstrap.agents.strategy import Body, Observation
from sm_bootstrap.chain import Chain, join
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.sensing.canonical import percentiles

FEWEST_CHANNELS = 12
#: Babbling keeps a control for this many steps, so that the robot changes place.
_HOLD = 10
#: The most rounds of ``babbling`` steps. Two are enough in an open room.
_ROUNDS = 6
#: The most that a channel's percentile may change in a typical step of babbling.
_SMOOTH = 0.13
#: The largest turn of one step, in radians.
_TURN = 0.25
#: Homing and turning that take more steps than this have failed.
_PATIENCE = 200


class Explorer(Learner):
    """A learner that acts through behaviours. ``state`` exists once ``learn`` has ended."""

    state: State

    def __init__(self, body: Body, rng: np.random.Generator, *, babbling: int = 1000) -> None:
        super().__init__(body, rng)
        if body.channels < FEWEST_CHANNELS or body.inputs < 2:
            needs = f"two motors and a ring of at least {FEWEST_CHANNELS} ranges"
            raise InputError(f"{type(self).__name__.lower()} needs {needs}")
        self.babbling = count("babbling", babbling, 300)
        #: The chain row at which babbling ended.
        self.learned_at: int | None = None
        #: Dead reckoning by the action models, in the sensor's units.
        self.position, self.travelled = np.zeros(2), 0.0
        self._tracker, self._directions = Tracker(), Simple(body, rng)
        self._size, self._held = body.step, np.zeros(body.inputs)
        self._motors: Array | None = None

    def learn(self) -> Doing[None]:
        """Babble with the motors until there are action models, then with the actions as well."""
        yield from self._find_step_size()
        chains: list[Chain] = []
        fits: list[ActionModels] = []
        while len(fits) < 2 and len(chains) < _ROUNDS:
            chains.append((yield from self.babble(self._wander, self.babbling)))
            try:
                fits.append(learn_action_models(join(chains)))
                self._motors = fits[-1].motors
            except InputError:
                if not fits and len(chains) == _ROUNDS:
                    raise
        self._perceive(fits[-1], 0.0, 0.0)
        self.learned_at = self.row

    def perform(self, behaviour: Behaviour, most_steps: int = _PATIENCE) -> Doing[bool]:
        """Run a behaviour until it is done. False if it does not apply, or is blocked or stuck."""
        if not behaviour.applicability(self.state):
            return False
        for _ in range(most_steps):
            if behaviour.done(self.state):
                return True
            yield from self._execute(self._control(behaviour.output(self.state)))
            if self.seen.blocked:
                break
        return False

    def turn(self, angle: float) -> Doing[None]:
        turning = Turning(self.state.heading + angle)
        for _ in range(4):
            if (yield from self.perform(turning)):
                return
            # Even a turn catches on an obstacle that the robot touches, so step away from it.
            nearest = next(iter(self.state.variables.values()))
            away = np.sign(self.state.models.gain(nearest.bearing)) * nearest.value / 3
            yield from self._execute(self._control(np.array([0, away])))
            if self.seen.blocked:
                yield from self.shake_off()

    def home(self, level: Level) -> Doing[None]:
        """Reach a level, by turns into the best context and travel in it."""
        homing = Homing(level)
        for _ in range(3):
            if not level.visible(self.state) or np.abs(level.errors(self.state)).max() < REACHED:
                return
            yield from self.turn(homing.best_turn(self.state))
            yield from self.perform(homing)

    def shake_off(self) -> Doing[None]:
        """A few random steps, for when no behaviour applies."""
        for _ in range(_HOLD // 2):
            yield from self._execute(self._wander(self.seen))

    def _find_step_size(self) -> Doing[None]:
        """Halve the babbling's steps until minima can be tracked from one to the next."""
        for _ in range(4):
            trial = yield from self.babble(self._wander, 100)
            changes = np.abs(np.diff(percentiles(trial.samples), axis=0)).mean(axis=0)
            if np.median(changes) < _SMOOTH:
                return
            self._size /= 2

    def _wander(self, observation: Observation) -> Array:
        if self.row % _HOLD == 0 or observation.blocked or not self._held.any():
            if self._motors is None:
                self._held = self._size * self._directions.direction()
            else:
                # One action at a time and at full length, which is how they will be used.
                action = self.rng.choice([-1, 1]) * np.eye(2)[int(self.rng.random() < 0.7)]
                length = self.body.step / np.linalg.norm(action @ self._motors)
                self._held = self._control(length * action)
        return self._held

    def _control(self, action: Array) -> Array:
        """The motor input for as much of an action as one step may do."""
        control = action @ self._motors
        return control / max(1, abs(action[0]) / _TURN, np.linalg.norm(control) / self.body.step)

    def _execute(self, control: Array) -> Doing[None]:
        yield control
        models, heading = self.state.models, self.state.heading
        turn, travel = models.action_of(self.seen.executed)
        middle = heading + turn / 2
        self.position = self.position + travel * np.array([np.cos(middle), np.sin(middle)])
        self.travelled += abs(travel)
        self._perceive(models, heading + turn, -turn)

    def _perceive(self, models: ActionModels, heading: float, shift: float) -> None:
        minima = models.ring.minima(models.ring.image(self.seen.sample))
        self.state = State(models, self._tracker.update(minima, shift), heading)
