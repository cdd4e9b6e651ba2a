"""The predictive conflict: how badly each sample is predicted by the earlier ones folded near it."""

from sm_bootstrap.mapping.predictive.hypotheses import conflicts

__all__ = ["conflicts"]
