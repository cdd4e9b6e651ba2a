"""The result of ``check`` for one log, for a terminal."""

from collections.abc import Mapping
from typing import Any

from sm_bootstrap.report.text import bullets, measured, table, wrapped

_STATUS = {
    "holds": "the calibration holds.",
    "changed": "the robot has changed. Calibrate it again.",
    "unknown": "the log shows too little to tell.",
    "error": "it could not be checked.",
}


def check_summary(result: Mapping[str, Any]) -> str:
    """``result`` is an entry of the command's JSON."""
    lead = f"{result['log']}: {_STATUS[result['status']]}"
    if result["holds"] and result["resolution"]:
        lead += f" A change of {result['resolution']:.1%} in all its turn gains would have shown."
    rows = [_row(**change) for change in result["changes"]]
    changes = table(("quantity", "before", "now", "change"), rows) if rows else ""
    return "\n".join(filter(None, [wrapped(lead), changes, bullets(result["reasons"])]))


def _row(name: str, before: float, now: float, std: float, unit: str) -> list[str]:
    values = (measured(value, std).partition(" ±")[0] for value in (before, now))
    return [f"{name} ({unit})" if unit else name, *values, measured(now - before, std)]
