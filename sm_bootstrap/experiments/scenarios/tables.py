"""From the conflicts of many runs to accuracy, confusion and the published comparison."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sm_bootstrap.bootstrap.classifier import SURE, equal_conflicts
from sm_bootstrap.common import Array
from sm_bootstrap.experiments.scenarios.conditions import Condition, published_figures


def choices(conflicts: Array, classes: Sequence[int]) -> Array:
    """For ``(seeds, true, chosen)`` conflicts, the share of each run that goes to each choice.

    Equal conflicts share a run, and a hypothesis that folds like the true one counts as it.
    """
    winners = equal_conflicts(conflicts, conflicts.min(axis=2, keepdims=True))
    shares = winners / winners.sum(axis=2, keepdims=True)
    alike = np.equal.outer(classes, classes)
    return shares * ~alike + (shares * alike).sum(axis=2, keepdims=True) * np.eye(len(classes))


def normalised(conflicts: Array) -> Array:
    """Each run's conflicts from 0 for the least to 1 for the greatest."""
    finite = np.isfinite(conflicts)
    least = conflicts.min(axis=2, keepdims=True, where=finite, initial=1e300)
    above = np.where(finite, conflicts - least, 0)
    return np.where(finite, above / np.maximum(above.max(axis=2, keepdims=True), 1e-300), 1)


def beside_published(condition: Condition, name: str, runs: Array) -> dict[str, Any]:
    """The mean of ``(seeds, robots)`` values, its standard error and the published figure.

    The runs of one seed share a world and their controls, so a seed is the unit of sampling. The
    two figures agree if they are within two standard errors of their difference.
    """
    seeds, mean = len(runs), float(runs.mean())
    variance = runs.mean(axis=1).var(ddof=1) if seeds > 1 else np.nan
    row: dict[str, Any] = {name: mean, "error": np.sqrt(variance / seeds)}
    published = published_figures().get(condition)
    if published is None:
        return row
    if name == "accuracy":
        # Seeds that all score alike do not show that there is no sampling error.
        pooled = np.average([mean, published.value], weights=[seeds, published.seeds])
        variance = np.fmax(variance, pooled * (1 - pooled) / runs.shape[1])
    margin = 2 * np.sqrt(variance * (1 / seeds + 1 / published.seeds))
    agrees = None if np.isnan(margin) else bool(abs(mean - published.value) <= margin + 1e-9)
    return row | {"published": published.value, "table": published.table, "agrees": agrees}


def honesty(claims: Array, right: Array) -> dict[str, float]:
    """The mean probability claimed for the winner, and how the runs that were sure turned out."""
    if not claims.size:
        return {}
    sure = claims >= SURE
    return {"claimed": claims.mean(), "sure_runs": sure.sum(), "sure_and_right": right[sure].sum()}


def settling(rows: Sequence[dict[str, Any]], others: Sequence[str]) -> list[dict[str, Any]]:
    """From how many steps on the accuracy stays at 1.00, for each value of the other settings."""
    curves: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
    for row in sorted(rows, key=lambda row: row["steps"], reverse=True):
        curves.setdefault(tuple(row[key] for key in others), []).append(row)

    def first_perfect(curve: list[dict[str, Any]], column: str) -> int | None:
        perfect = int(np.cumprod([row.get(column, 0) >= 0.995 for row in curve]).sum())
        return curve[perfect - 1]["steps"] if perfect else None

    return [
        dict(zip(others, key, strict=True))
        | {
            "steps": first_perfect(curve, "accuracy"),
            "published": first_perfect(curve, "published"),
        }
        for key, curve in curves.items()
    ]
