"""The calibration file: a whole model as versioned YAML."""

import re
from pathlib import Path
from typing import Any

import yaml

from sm_bootstrap import __version__
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.bootstrap.records import model_from_record, model_record
from sm_bootstrap.bootstrap.yaml_file import reading
from sm_bootstrap.errors import InputError
from sm_bootstrap.files import replacing

FORMAT, VERSION = "sm_bootstrap calibration", 2


class _Dumper(yaml.SafeDumper):
    """One line for a row of numbers or names, and one for each sentence."""

    def represent_row(self, values: list[Any]) -> yaml.Node:
        long = any(isinstance(value, list | dict) or " " in str(value) for value in values)
        return self.represent_sequence("tag:yaml.org,2002:seq", values, flow_style=not long)

    def represent_text(self, text: str) -> yaml.Node:
        # Only double quotes keep every kind of line break as it is.
        style = None if text.isprintable() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(list, _Dumper.represent_row)
_Dumper.add_representer(str, _Dumper.represent_text)
# PyYAML leaves 1e3, 09 and y bare, which ROS and YAML 1.2 read as two numbers and a boolean.
_Dumper.add_implicit_resolver("!other", re.compile(r"[-+.\d]|(?i:[yn]|nan|inf(inity)?)$"), None)


def as_yaml(record: Any) -> str:
    """Plain values as YAML, in their own order. Text stays text for any reader."""
    return yaml.dump(record, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)


def save_calibration(model: Model, path: str | Path) -> None:
    """Write a model. An earlier file at ``path`` stays whole unless the write succeeds."""
    header = {"format": FORMAT, "version": VERSION, "written_by": f"sm_bootstrap {__version__}"}
    with replacing(path) as stream:
        stream.write(as_yaml(header | model_record(model)))


def load_calibration(path: str | Path) -> Model:
    """Read what ``save_calibration`` or ``sm-bootstrap calibrate -o`` wrote."""
    with reading(path, VERSION) as record:
        if record.get("format") != FORMAT:
            raise InputError("it is not a calibration file")
        return model_from_record(record)
