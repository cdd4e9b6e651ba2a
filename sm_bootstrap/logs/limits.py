"""The largest log that is read. Beyond these limits a log is refused before it is loaded."""

from sm_bootstrap.errors import InputError

LIMITS = {
    "rows": 5_000_000,
    "channels": 20_000,
    "inputs": 32,
    "cells": 100_000_000,
    "bytes": 2_000_000_000,
}


def check_size(**counts: int) -> None:
    """Refuse a log with more of anything than ``LIMITS`` allows."""
    for what, count in counts.items():
        if count > LIMITS[what]:
            raise InputError(f"the log has more {what} than the limit of {LIMITS[what]:,}")
