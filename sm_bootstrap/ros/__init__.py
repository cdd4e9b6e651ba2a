"""The ROS 2 nodes. ``nodes`` holds the processes, ``control`` their decisions, free of ROS."""
