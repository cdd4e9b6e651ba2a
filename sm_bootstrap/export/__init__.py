"""A calibration as the files that a robot runs on. What it cannot support is refused."""
