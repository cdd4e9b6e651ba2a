"""Telling the ground under a robot from what its motors do and its body feels."""
