"""From ROS messages, live or recorded, to the rows of a chain."""
