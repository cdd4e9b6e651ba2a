"""Keeping Fast DDS, the default middleware, off shared memory.

A process that is killed while it holds a lock there can block all who write to it, for seconds. The
gate must not be among them, as that is when it has to stop the robot. UDP has no such lock.
"""

import os

from sm_bootstrap.share import shared_file


def avoid_shared_memory() -> None:
    """To be called before ``rclpy.init``. What the user has set stands."""
    os.environ.setdefault("FASTDDS_BUILTIN_TRANSPORTS", "UDPv4")
    # Discovery on localhost alone brings its own transports, so that the line above is ignored.
    os.environ.setdefault("FASTRTPS_DEFAULT_PROFILES_FILE", str(shared_file("config/fastdds.xml")))
