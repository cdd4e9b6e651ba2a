"""Keeping Fast DDS, the default middleware, off shared memory.

A process that is killed while it holds a lock there can block all who write to it, for seconds. The
gate must not be among them, as that is when it has to stop the robot. UDP has no such lock.
"""

import os

from sm_bootstrap.share import shared_file

#: Fast DDS 3 reads the first, and Jazzy's Fast DDS 2 only the second.
_PROFILES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")


def avoid_shared_memory() -> None:
    """To be called before ``rclpy.init``. A user's own profile, under either name, stands alone."""
    profile = next(filter(None, map(os.environ.get, _PROFILES)), None)
    if profile is None:
        os.environ.setdefault("FASTDDS_BUILTIN_TRANSPORTS", "UDPv4")
        # Discovery on localhost alone brings its own transports, so that the line above is ignored.
        profile = str(shared_file("config/fastdds.xml"))
    for name in _PROFILES:
        os.environ[name] = os.environ.get(name) or profile
