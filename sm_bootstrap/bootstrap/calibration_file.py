"""The calibration file: a whole model as versioned YAML."""

import re
from pathlib import Path
from typing import Any

import yaml

from sm_bootstrap import __version__
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.bootstrap.records import model_from_record, model_record
from sm_bootstrap.errors import InputError
from sm_bootstrap.files import replacing

FORMAT = "sm_bootstrap calibration"
VERSION = 1

#: Many times the file of the largest model, and small enough to refuse a log at once.
_MAX_BYTES = 16_000_000


class _Loader(yaml.SafeLoader):
    def compose_node(self, parent: Any, index: Any) -> Any:
        # We write no aliases, and nested ones let a small file stand for a huge value.
        if self.check_event(yaml.AliasEvent):
            raise InputError("YAML aliases are not allowed")
        return super().compose_node(parent, index)


class _Dumper(yaml.SafeDumper):
    pass


# People and JSON write 1e-4, which YAML 1.1 takes for text. The dumper has to know, to quote it.
for _side in (_Loader, _Dumper):
    _side.add_implicit_resolver(
        "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
    )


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
    try:
        record = _parsed(Path(path))
        if not isinstance(record, dict) or record.get("format") != FORMAT:
            raise InputError("it is not a calibration file")
        if record.get("version") != VERSION:
            found = record.get("version")
            raise InputError(f"its format has version {found!r}, and this release reads {VERSION}")
        return model_from_record(record)
    except InputError as error:
        raise InputError(f"cannot read {path}: {error}") from error


def _parsed(path: Path) -> Any:
    try:
        with path.open("rb") as stream:
            content = stream.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError(error.strerror) from error
    if len(content) > _MAX_BYTES:
        raise InputError("it is too large to be a calibration file")
    try:
        return yaml.load(content, _Loader)
    except InputError:
        raise
    except Exception as error:
        # Besides its own errors, PyYAML lets out whatever a malformed date, number or tag raises.
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise InputError(f"it is not valid YAML{place}") from error
