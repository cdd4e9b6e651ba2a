"""``bootstrap``: finds the model from the mapper's log, and publishes it."""

import json
import math
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numba.core import event
from std_msgs.msg import String
from std_srvs.srv import Trigger

from sm_bootstrap.bootstrap.calibration_file import load_calibration, save_calibration
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Progress
from sm_bootstrap.errors import Cancelled, InputError
from sm_bootstrap.ros.control import search
from sm_bootstrap.ros.control.protocol import GateState
from sm_bootstrap.ros.control.schedule import Schedule
from sm_bootstrap.ros.link import GateWatch
from sm_bootstrap.ros.models import model_message
from sm_bootstrap.ros.node import LATCHED, OK, BaseNode, Status, run
from sm_bootstrap.ros.saving import whole_log
from sm_bootstrap.ros.settings import CALIBRATION, BootstrapSettings

Search = Callable[[Chain, BootstrapSettings, Progress], search.Found]

#: The pilot's calibration is checked against this many periods of its latest driving.
_RECENT_PERIODS = 3


@dataclass
class Job:
    """Shared with the thread that does the work."""

    asked_for: bool
    stage: str = "reading the log"
    done: float = 0.0
    cancelled: bool = False

    def progress(self, stage: str, done: float) -> None:
        if self.cancelled:
            raise Cancelled
        self.stage, self.done = stage, float(done)


class CompilerWatch(event.Listener):
    """Numba raises this event only for what it does not find in its cache."""

    seen = False

    def on_start(self, _: event.Event) -> None:
        self.seen = True

    def on_end(self, _: event.Event) -> None:
        pass


class Bootstrap(BaseNode[BootstrapSettings]):
    def __init__(self) -> None:
        super().__init__("bootstrap", BootstrapSettings)
        self._log: Path | None = None
        self._job: Job | None = None
        self._model: Model | None = None
        self._source, self._driven = "", 0.0
        self._schedule = Schedule()
        self._compiler = CompilerWatch()
        event.register("numba:compile", self._compiler)
        self._model_out = self.create_publisher(String, "~/model", LATCHED)
        self._recent_out = self.create_publisher(String, "~/recent", LATCHED)
        self._progress_out = self.create_publisher(String, "~/progress", LATCHED)
        self._stop_babbler = self.create_client(Trigger, "babbler/stop")
        self._explore = self.create_client(Trigger, "pilot/explore")
        self.create_subscription(String, "mapper/log", self._on_log, LATCHED)
        self._gate: GateWatch | None = None
        self.every(0.2, self._watch_gate)
        self.every(0.2, lambda: self._publish_progress() if self._job else None)
        self.serve("optimize", partial(self._answer, search.optimize))
        self.serve("classify", partial(self._answer, search.pick))
        self.serve("inspect", partial(self._answer, search.inspect))
        self.serve("export", partial(self._answer, search.export))
        self.serve("cancel", self._cancel)
        if self.settings.path(CALIBRATION).exists():
            self._publish(load_calibration(self.settings.path(CALIBRATION)))

    def status(self) -> Status:
        values: dict[str, object] = {"log": self._log}
        if self._model:
            values["verdict"] = self._model.verdict
            values["relative error"] = f"{search.relative_error(self._model):.2%}"
            values["towards precision"] = f"{self._schedule.done(self.settings.precision):.0%}"
            values["lag"] = f"{self._model.lag:.2f} s"
            values["reasons"] = " ".join(self._model.reasons)
        job = self._job
        return Status(OK, f"{job.stage}, {job.done:.0%}" if job else "idle", values)

    def _watch_gate(self) -> None:
        """Only once there is a period, since a simulation sends hundreds of states a second."""
        if self.settings.period and self._gate is None:
            self._gate = GateWatch(self, self._on_state)

    def _on_log(self, message: String) -> None:
        if self._log != Path(message.data):
            self._log, self._schedule = Path(message.data), Schedule()

    def _begin(self, asked_for: bool) -> tuple[Job, Path]:
        if self._job and self._job.asked_for:
            raise InputError("a search is running; wait for it, or call bootstrap/cancel")
        if self._log is None or not self._log.exists():
            raise InputError("the mapper has recorded nothing yet; call babbler/start")
        if self._job:
            self._job.cancelled = True
        self._job = Job(asked_for)
        self._publish_progress()
        return self._job, self._log

    def _end(self, job: Job) -> None:
        if self._job is job:
            self._job = None
            self._publish_progress()

    async def _answer(self, find: Search) -> str:
        await self.connected(lambda: self._log)
        job, log = self._begin(asked_for=True)
        try:
            settings = self.settings
            model, reply = await self.result_of(
                lambda: find(whole_log(log), settings, job.progress)
            )
        finally:
            self._end(job)
        if job.cancelled:
            raise Cancelled
        if model:
            self._publish_recent(model)
            self._publish(model)
            reply += self._save(model)
        return reply

    def _cancel(self) -> str:
        if self._job is None:
            return "no search is running"
        self._job.cancelled = True
        self._end(self._job)
        return "cancelled"

    def _on_state(self, state: GateState) -> None:
        """Calibrate as the robot drives, and once more when the babbler has stopped."""
        if not self.settings.period:
            return
        self._source = state.source or self._source
        self._driven += state.period * bool(state.source)
        finished = self._source == "babbler" and not state.source and self._driven > 1
        due = self._driven >= self.settings.period
        if state.source == "babbler":
            self._schedule.driven += state.period
            due = self._schedule.is_due(self.settings.precision, self.settings.period)
        if self._job is None and (finished or due):
            self._driven, self._schedule.calibrated = 0.0, self._schedule.driven
            with suppress(InputError):
                job, log = self._begin(asked_for=False)
                find = partial(self._follow, job, log, self._source)
                self.work(find, partial(self._on_followed, job, self._source, finished))

    def _follow(self, job: Job, log: Path, source: str) -> Model | None:
        chain = whole_log(log)
        if source == "pilot" and chain.times is not None:
            late = chain.times > chain.times[-1] - _RECENT_PERIODS * self.settings.period
            chain = chain.between(np.flatnonzero(~late).max(initial=0), len(chain))
        return search.optimize(chain, replace(self.settings, search="default"), job.progress)[0]

    def _on_followed(self, job: Job, source: str, finished: bool, found: Future) -> None:
        # The next period's log may well succeed, so a fault in one search does not end the node.
        if (fault := found.exception()) and not isinstance(fault, InputError | Cancelled):
            self.get_logger().error("".join(traceback.format_exception(fault)))
        model = None if fault else found.result()
        if model and source == "pilot":
            self._publish_recent(model)
        elif model and not job.cancelled and self._is_last(model, finished):
            job.stage = "exporting"
            self.work(partial(self._export, job, model), partial(self._on_exported, job))
            return
        self._end(job)

    def _is_last(self, model: Model, finished: bool) -> bool:
        """Take a model of the babbling so far. Whether it is determined, and none will follow."""
        self._publish_recent(model)
        self._publish(model)
        error, precision = search.relative_error(model), self.settings.precision
        self._schedule.error = error if model.verdict == "determined" else math.inf
        share = self._schedule.done(precision)
        way = f": {share:.0%} of the way to {precision:.2%}" if share else ""
        self.get_logger().info(f"{model.verdict}, to {error:.2%}{way}.{self._save(model)}")
        if reached := self._schedule.error <= precision:
            # Whoever starts it again wants more than the log holds, and gets a whole period.
            self._schedule = Schedule(error=error, first=1.0)
            self._driven, self._source = 0.0, ""
            self._end_babbling()
        return reached or (finished and model.verdict == "determined")

    def _export(self, job: Job, model: Model) -> str:
        assert self._log is not None
        return search.exported(model, whole_log(self._log), self.settings, job.progress)

    def _on_exported(self, job: Job, reply: Future) -> None:
        if fault := reply.exception():
            self.get_logger().warning(f"Nothing more was exported: {str(fault) or 'cancelled'}")
        else:
            self.get_logger().info(reply.result())
        self._end(job)

    def _end_babbling(self) -> None:
        stopped = self._stop_babbler.call_async(Trigger.Request())
        # A robot that was stopped while this search ran must stay so.
        state = self._gate.state if self._gate and self._gate.alive else None
        if self.settings.explore and state and state.source == "babbler":
            stopped.add_done_callback(lambda _: self._explore.call_async(Trigger.Request()))

    def _publish(self, model: Model) -> None:
        self._model = model
        self._model_out.publish(model_message(model, self.settings.simulation))

    def _publish_recent(self, model: Model) -> None:
        """The latest evidence on the robot. It stays latched until there is other evidence."""
        if model.verdict == "determined":
            self._recent_out.publish(model_message(model, self.settings.simulation))

    def _save(self, model: Model) -> str:
        """Only a determined model is saved, so that a weaker one never replaces it."""
        if model.verdict != "determined":
            return ""
        try:
            save_calibration(model, self.settings.path(CALIBRATION))
        except InputError as error:
            return f"\nNot saved: {error}."
        return f"\nSaved as {self.settings.path(CALIBRATION)}"

    def _publish_progress(self) -> None:
        job = self._job
        record = {"stage": job.stage, "done": job.done} if job else {"stage": "idle", "done": 1.0}
        record["towards_precision"] = self._schedule.done(self.settings.precision)
        record["compiling"] = self._compiler.seen
        self._progress_out.publish(String(data=json.dumps(record)))


def main() -> None:
    run(Bootstrap)


if __name__ == "__main__":
    main()
