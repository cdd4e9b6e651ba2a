"""The predictive conflict: how badly each sample is predicted by earlier ones folded near it."""

from sm_bootstrap.mapping.predictive.hypotheses import conflicts

__all__ = ["conflicts"]
