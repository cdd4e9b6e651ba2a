"""ROS 1 and ROS 2 bags: opening them, choosing their topics, and reading them as a stream."""
