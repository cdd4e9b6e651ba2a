"""Names that only a running node can check."""

import pytest

from sm_bootstrap import InputError
from sm_bootstrap.ros import graph


def refusal(start, nodes, node):
    _, client = start(nodes.without(*set(nodes.nodes) - {node}))
    with pytest.raises(InputError) as caught:
        client.wait(lambda: node in client.statuses, 60)
    return str(caught.value)


def test_a_misspelt_setting_of_the_strategy_is_refused(start):
    assert refusal(start, graph.robot("twist", {"strategy.leggs": 4}), "babbler") == (
        "babbler: 'strategy.leggs' is not a setting of the strategy loops; "
        "did you mean strategy.legs?"
    )


def test_a_node_that_is_started_by_hand_refuses_a_misspelt_limit(start):
    nodes = graph.robot("twist", {})
    nodes.parameters["gate"] |= {"settle": 1.0, "guard_distanse": 1.0}
    assert "'guard_distanse' is not a parameter" in refusal(start, nodes, "gate")
