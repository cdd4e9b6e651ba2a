"""Simulated ROS 2 bags, for the sensors whose messages are more than a row of channels."""
