"""From the samples of each sensor to its term."""
