"""The calibration file: a whole model as versioned YAML."""

import re
from pathlib import Path
from typing import Any

import yaml

from sm_bootstrap import __version__
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.bootstrap.records import model_from_record, model_record
from sm_bootstrap.bootstrap.yaml_file import VERSION, reading
from sm_bootstrap.errors import InputError
from sm_bootstrap.files import replacing

FORMAT = "sm_bootstrap calibration"


class _Dumper(yaml.SafeDumper):
    """Quotes all text that another reader might not take for text."""


# PyYAML leaves 1e3, 09 and y bare, which ROS and YAML 1.2 read as two numbers and a boolean.
_Dumper.add_implicit_resolver("!other", re.compile(r"[-+.\d]|(?i:[yn]|nan|inf(inity)?)$"), None)


def as_yaml(record: Any) -> str:
    """Plain values as YAML, in their own order, with each row of numbers on one line."""
    return yaml.dump(record, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=100)


def save_calibration(model: Model, path: str | Path) -> None:
    """Write a model. An earlier file at ``path`` stays whole unless the write succeeds."""
    header = {"format": FORMAT, "version": VERSION, "written_by": f"sm_bootstrap {__version__}"}
    with replacing(path) as stream:
        stream.write(as_yaml(header | model_record(model)))


def load_calibration(path: str | Path) -> Model:
    """Read what ``save_calibration`` or ``sm-bootstrap calibrate -o`` wrote."""
    with reading(path) as record:
        if record.get("format") != FORMAT:
            raise InputError("it is not a calibration file")
        return model_from_record(record)
