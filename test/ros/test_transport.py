import os
from xml.etree import ElementTree

import pytest

from sm_bootstrap.ros import graph
from sm_bootstrap.ros.transport import avoid_shared_memory

NAMES = ["FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"]


def test_udp_is_asked_for_unless_the_user_has_chosen(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    avoid_shared_memory()
    (file,) = {os.environ[name] for name in NAMES}
    locators = ElementTree.parse(file).find(".//{*}locator")
    assert [kind.tag.rpartition("}")[2] for kind in locators] == ["udpv4"]
    assert os.environ["FASTDDS_BUILTIN_TRANSPORTS"] == "UDPv4"

    os.environ.update(own := dict.fromkeys(os.environ, "the user's own"))
    avoid_shared_memory()
    assert os.environ == own


@pytest.mark.parametrize("name", NAMES)
def test_a_user_s_profile_wins_under_either_name_even_in_a_simulation(monkeypatch, name):
    monkeypatch.setattr(os, "environ", graph.simulation({}).applied_to({name: "own.xml"}))
    avoid_shared_memory()
    chosen = {name: value for name, value in os.environ.items() if name.startswith("FAST")}
    assert chosen == dict.fromkeys(NAMES, "own.xml")
