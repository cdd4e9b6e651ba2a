"""Models on topics, as the JSON that ``sm-bootstrap calibrate --json`` prints."""

import json
from collections.abc import Callable

from std_msgs.msg import String

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.bootstrap.records import model_from_record, model_record
from sm_bootstrap.ros.node import LATCHED, BaseNode


def model_message(model: Model, simulation: str) -> String:
    return String(data=json.dumps(model_record(model) | {"simulation": simulation}))


def watch_model(node: BaseNode, topic: str, on_model: Callable[[Model], None]) -> None:
    def read(text: str) -> Model | None:
        record = json.loads(text)
        # A robot must never drive by the model of a simulation that strayed into its namespace.
        ours = record["simulation"] == node.settings.simulation
        return model_from_record(record) if ours else None

    node.listen(String, topic, read, lambda model: on_model(model) if model else None, LATCHED)
