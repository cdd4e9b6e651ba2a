import os
from xml.etree import ElementTree

from sm_bootstrap.ros.transport import avoid_shared_memory


def test_udp_is_asked_for_unless_the_user_has_chosen(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    avoid_shared_memory()
    profile = ElementTree.parse(os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"])
    assert [kind.tag.rpartition("}")[2] for kind in profile.find(".//{*}locator")] == ["udpv4"]
    assert os.environ["FASTDDS_BUILTIN_TRANSPORTS"] == "UDPv4"

    os.environ.update(own := dict.fromkeys(os.environ, "the user's own"))
    avoid_shared_memory()
    assert os.environ == own
