"""Simulated worlds. Only this package and the experiments know the truth."""
