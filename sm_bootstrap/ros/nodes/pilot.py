"""``pilot``: uses the result. It offers ``cmd_vel`` and ``odom``, and drives to goals."""

import math
import time
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped

from sm_bootstrap.bootstrap.calibration_file import load_calibration
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import SE2, SE3, rows_of
from sm_bootstrap.ros import messages
from sm_bootstrap.ros.control import helm, review, steering
from sm_bootstrap.ros.control.footing import Grip
from sm_bootstrap.ros.control.protocol import GateState
from sm_bootstrap.ros.goals import Goals
from sm_bootstrap.ros.ground import GroundOutput
from sm_bootstrap.ros.link import GateLink
from sm_bootstrap.ros.models import watch_model
from sm_bootstrap.ros.node import ERROR, OK, WARN, BaseNode, Status, run
from sm_bootstrap.ros.odometry import OdometryOutput
from sm_bootstrap.ros.settings import PilotSettings
from sm_bootstrap.ros.taps import publishers_of

#: Real seconds from the gate's first word. A stream heard this soon was flowing before, perhaps
#: when the last pilot died.
_NEWBORN = 2.0
#: Real seconds. The gate reports more often, so after such a silence the pilot may have been deaf.
_HELD_UP = 0.7
_RELEASED = "cmd_vel has ended"


class Pilot(BaseNode[PilotSettings]):
    def __init__(self) -> None:
        super().__init__("pilot", PilotSettings)
        settings = self.settings
        if settings.publish_tf and not messages.TFMessage:
            raise InputError("publish_tf needs the ROS package tf2_msgs")
        self._calibration = load_calibration(settings.calibration) if settings.calibration else None
        #: The calibration in SI units, or else the reason why there is none to drive by.
        self._model: Model | None = None
        self._refusal = "waiting for a calibration"
        #: The latest calibration of the robot, and how it contradicts the first, if it does.
        self._recent: Model | None = None
        self._mismatch = ""
        #: What the guard needs in order to know where a command leads.
        self._geometry: dict[str, Any] = {}
        self._reviewed: object = None
        self._odometry: OdometryOutput | None = None
        self._ground = GroundOutput(self, self._take_grip) if settings.terrain else None
        self._throttle = helm.Throttle(settings.cmd_vel_timeout)
        self._link = GateLink(self, self._on_state, self._on_end)
        self._goals = Goals(self, self._link, lambda: self._calibration)
        if not settings.calibration:
            watch_model(self, "bootstrap/model", self._on_model)
        watch_model(self, "bootstrap/recent", self._on_recent)
        # Listening on the driver's own topic would make the pilot hear itself.
        if not self._is_drivers(settings.cmd_vel):
            kind = TwistStamped if settings.enable_stamped_cmd_vel else Twist
            self.create_subscription(kind, settings.cmd_vel, self._on_cmd_vel, 10)
        self._first_state = self._last_state = math.inf
        self.every(0.2, self._review)

    def status(self) -> Status:
        goal = "on the way" if self._goals.under_way else self._goals.outcome
        values = {"map": self._goals.map_file, "goal": goal, "goals": self._goals.accepted}
        values["place"] = self._goals.localisation.state
        if self._ground:
            values["ground"] = self._ground.footing.ground
        if self._refusal:
            level = ERROR if self._mismatch else WARN
            return Status(level, f"no cmd_vel and no odom: {self._refusal}", values)
        if self._link.driving and self._link.state and self._link.state.holding:
            return Status(WARN, f"held: {self._link.state.holding}", values)
        if self._throttle.interrupted:
            return Status(WARN, "cmd_vel was interrupted; send a zero or pause to go on", values)
        if self._mismatch:
            return Status(WARN, f"{self._mismatch}; driving by the new one", values)
        if self._odometry and (conflict := self._odometry.tf_conflict()):
            return Status(WARN, f"no /tf: {conflict}", values)
        if self._ground and self._model and (problem := self._ground.problem(self._model)):
            return Status(WARN, f"no gains by ground: {problem}", values)
        return Status(OK, "driving" if self._link.driving else "ready", values)

    def close(self) -> None:
        self._link.end("the pilot shut down")

    def change(self, name: str, value: Any) -> None:
        super().change(name, value)
        self._reviewed = None

    def _on_model(self, model: Model) -> None:
        if self._calibration is None or model.verdict == "determined":
            self._calibration = model

    def _on_recent(self, recent: Model) -> None:
        self._recent = recent
        self._goals.check(recent)
        # A calibration that is known to be wrong is dropped at once, even under way.
        if self._calibration and self._contradiction(self._calibration):
            self._review(under_way=True)

    def _contradiction(self, calibration: Model) -> str:
        if self._recent is None:
            return ""
        leeway = self._ground.footing.leeway(calibration) if self._ground else 0.0
        return review.mismatch(calibration, self._recent, self.settings.tolerance, leeway)

    def _take_grip(self) -> None:
        """Go by the ground, unless the robot has changed since the grounds were learned."""
        if (model := self._model) is None:
            return
        by_ground = None if self._mismatch else self._ground
        self._grip = by_ground.footing.grip(model) if by_ground else Grip(model, model)
        if self._geometry:
            self._geometry["matrix"] = messages.floats(self._grip.model.matrix[:, self._to_motors])
        if self._odometry:
            self._odometry.step_onto(self._grip)

    def _review(self, under_way: bool = False) -> None:
        """Decide whether there is a calibration to drive by."""
        state, calibration = self._link.state, self._calibration
        if state is None or calibration is None or (self._link.driving and not under_way):
            return
        if self._reviewed == (
            facts := (calibration, self._recent, self._collision(), state.motors)
        ):
            return
        self._reviewed, self._model, self._refusal = facts, None, facts[2]
        try:
            if not self._refusal:
                self._adopt(calibration, self.settings.input_names(state.motors))
        except InputError as refusal:
            self._refusal = str(refusal)
        if self._refusal and not self._goals.under_way:
            self._link.end(self._refusal)
        if self._odometry:
            self._odometry.use(self._model)
        self._take_grip()
        self.publish_status()

    def _adopt(self, calibration: Model, inputs: list[str]) -> None:
        settings, recent = self.settings, self._recent
        steering.check_wiring(calibration, inputs, settings.steering)
        self._mismatch = self._contradiction(calibration)
        if recent and self._mismatch:
            try:
                model, calibration = review.successor(calibration, recent, settings), recent
            except InputError as lack:
                cause = str(lack).partition(";")[0]
                raise InputError(
                    f"{self._mismatch}, and in the new one {cause}; calibrate again"
                ) from lack
        else:
            model = review.metric(calibration, settings)
        self._model = model
        self._to_motors = [] if settings.steering else [*map(model.inputs.index, inputs)]
        geometry = {"lidar": review.lidar_of(calibration, model)}
        self._geometry = geometry if model.parent.space == 2 else {}
        # Loading compiled code would otherwise delay the first commands.
        helm.Odometer(model).advance(np.ones(len(model.inputs)))
        self._odometry = self._odometry or OdometryOutput(self)

    def _is_drivers(self, topic: str) -> bool:
        settings = self.settings
        theirs = (settings.command_topic, *settings.feedback, *settings.sensors)
        return self.resolve_topic_name(topic) in map(self.resolve_topic_name, theirs)

    def _collision(self) -> str:
        for name in ("cmd_vel", "odom"):
            if self._is_drivers(topic := getattr(self.settings, name)):
                return f"{topic} is a topic of the driver; set {name} to another"
        ours = self.get_namespace(), self.get_name()
        publishers = publishers_of(self, self.settings.odom)
        if any((info.node_namespace, info.node_name) != ours for info in publishers):
            return f"another node publishes {self.settings.odom}; set odom to another topic"
        return ""

    def _on_cmd_vel(self, message: Twist | TwistStamped) -> None:
        twist = messages.twist_values(getattr(message, "twist", message), SE3.axes)
        now = self.now()
        self._throttle.ask(now, twist)
        if not twist.any():
            return
        refusal = self._refusal or self._link.obstacle()
        if time.monotonic() - self._first_state < _NEWBORN:
            refusal = refusal or "it was flowing before the pilot started"
        if not np.isfinite(twist).all():
            refusal = "it is not finite"
        if self._goals.under_way:
            refusal = "the pilot is driving to a goal"
        if refusal:
            self._throttle.interrupt(now)
            self.get_logger().warning(f"cmd_vel is ignored: {refusal}", throttle_duration_sec=5.0)
        elif not self._link.driving and not self._throttle.interrupted:
            self._link.begin()

    def _on_state(self, state: GateState) -> None:
        before, self._last_state = self._last_state, time.monotonic()
        self._first_state = min(self._first_state, self._last_state)
        # While the pilot was held up cmd_vel only seemed to pause, and that must start nothing.
        listening = self._last_state - before < _HELD_UP
        twist = self._throttle.twist(self.now(), ready=listening and not state.problem)
        if self._goals.under_way:
            self._goals.on_state(state)
        elif twist is None or self._model is None or not (twist.any() or any(state.velocity)):
            self._link.end(_RELEASED)
        elif state.joints:
            velocity, *rest = steering.steer(self._model, state, twist[rows_of(SE2.axes)])
            levels, matrix = map(messages.floats, rest)
            self._link.drive(velocity, **self._geometry | {"matrix": matrix, "steering": levels})
        else:
            wanted = twist[rows_of(self._model.parent.axes)]
            velocity = helm.motor_velocity(self._grip.commanding, wanted)[self._to_motors]
            self._link.drive(velocity, **self._geometry)

    def _on_end(self, reason: str) -> None:
        if reason != _RELEASED and not self._goals.under_way:
            self._throttle.interrupt(self.now())
        self._goals.on_end(reason)
        self.publish_status()


def main() -> None:
    run(Pilot)


if __name__ == "__main__":
    main()
