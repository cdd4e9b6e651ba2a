"""The compiled map and conflicts against a literal transcription of their definitions."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.spatial.transform import Rotation

from sm_bootstrap import SE2, InputError, hypothesis_set, simulate
from sm_bootstrap.chain import join
from sm_bootstrap.mapping.anchors import AnchorMap, typical_step
from sm_bootstrap.mapping.hypothesis import Hypothesis
from sm_bootstrap.mapping.published import Conflict
from sm_bootstrap.mapping.regression import RIDGE
from sm_bootstrap.sim.world import World

STEP = 1.5
SETS = ["se2_holonomic_1", "se2_nonholonomic_2", "se3_holonomic", "se3_nonholonomic"]


def logarithm(matrix):
    """The principal logarithm of a homogeneous matrix, with none of the package's own code."""
    space = len(matrix) - 1
    rotation = np.eye(3)
    rotation[:space, :space] = matrix[:space, :space]
    turn = Rotation.from_matrix(rotation).as_rotvec()
    block = np.zeros((6, 6))
    block[:3, :3], block[:3, 3:] = np.cross(np.eye(3), turn), np.eye(3)
    travel = np.linalg.solve(expm(block)[:space, 3 : 3 + space], matrix[:space, -1])
    return np.r_[travel, turn[2:] if space == 2 else turn]


class Literal:
    def __init__(self, chain, hypothesis):
        square = np.hstack([hypothesis.matrix, hypothesis.completion])

        def motion(control):
            padded = np.r_[control, np.zeros(len(square) - len(control))]
            return expm(hypothesis.group.hat(square @ padded))

        poses, obstructions = [np.eye(hypothesis.group.space + 1)], []
        for row in range(1, len(chain)):
            if chain.blocked[row]:
                obstructions.append(poses[-1] @ motion(chain.scheduled[row]))
            poses.append(poses[-1] @ motion(chain.inputs[row]))
        points, inverse = poses + obstructions, np.linalg.inv(square)
        self.distances = np.array(
            [
                [np.linalg.norm(inverse @ logarithm(np.linalg.inv(a) @ b)) for b in points]
                for a in points
            ]
        )
        self.anchors = []
        for row in range(len(poses)):
            if all(self.distances[anchor, row] > 1.5 * STEP for anchor in self.anchors):
                self.anchors.append(row)
        self.hoods = [np.flatnonzero(self.distances[a] <= 1.5 * STEP) for a in self.anchors]
        self.occupancy = np.r_[np.ones(len(poses)), np.zeros(len(obstructions))]

    def kernel(self, rows, columns, sigma):
        return np.exp(-(self.distances[np.ix_(rows, columns)] ** 2) / (2 * sigma**2))

    def nw(self, hood, values):
        for point in hood:
            others = hood[hood != point]
            weights = self.kernel([point], others, 0.3 * STEP)[0]
            yield values[point] - weights @ values[others] / weights.sum()

    def rbfn(self, hood, values):
        train, test = np.array_split(hood, 2)
        design = self.kernel(train, train, STEP)
        normal = design.T @ design + RIDGE * np.eye(len(train))
        weights = np.linalg.solve(normal, design.T @ values[train])
        return values[test] - self.kernel(test, train, STEP) @ weights

    def conflict(self, method, samples, hoods, occupancy=True):
        total = 0
        for values in [*samples.T, *[self.occupancy] * occupancy]:
            present = [hood[np.isin(hood, np.flatnonzero(np.isfinite(values)))] for hood in hoods]
            errors = [e for h in present if len(h) > 1 for e in getattr(self, method)(h, values)]
            total += np.mean(np.square(errors))
        return total


def walk(name, steps=50, **options):
    room = World(size=(5, 5, 5), lights=[(1.5, 1.5, 0)])
    chain = simulate(hypothesis_set(name)[2], "S", steps, world=room, noise=0.05, **options).chain
    assert chain.blocked.any()
    return chain


def split(hoods):
    return np.split(hoods.members, hoods.offsets[1:-1])


@pytest.fixture(scope="module", params=SETS)
def case(request):
    chain, hypothesis = walk(request.param), hypothesis_set(request.param)[3]
    return chain, AnchorMap.from_chain(chain, hypothesis), Literal(chain, hypothesis)


def test_anchors_and_neighbourhoods_are_the_literal_ones(case):
    _, anchor_map, literal = case
    assert anchor_map.anchors.tolist() == literal.anchors
    assert [h.tolist() for h in split(anchor_map.neighbourhoods())] == [
        h.tolist() for h in literal.hoods
    ]
    for row, home in enumerate(anchor_map.homes):
        apart = literal.distances[[a for a in literal.anchors if a <= row], row]
        assert apart[home] == pytest.approx(apart.min())


@pytest.mark.parametrize("occupancy", [True, False])
def test_nw_is_the_literal_one(case, occupancy):
    chain, anchor_map, literal = case
    expected = literal.conflict("nw", chain.samples, literal.hoods, occupancy)
    assert Conflict(occupancy=occupancy)(anchor_map, chain.samples) == pytest.approx(
        expected, rel=1e-9
    )


@pytest.mark.parametrize("method", ["nw", "rbfn"])
@pytest.mark.parametrize("subsets", [(1, 1.0), (3, 0.5)])
def test_subsets_and_missing_samples_are_the_literal_ones(case, method, subsets):
    chain, anchor_map, literal = case
    samples = chain.samples.copy()
    samples[::3, 1], samples[::7, 2] = np.nan, np.inf
    conflict = Conflict(method, subsets=subsets)
    hoods = [h for part in conflict.parts(anchor_map.neighbourhoods()) for h in split(part)]
    for hood, whole in zip(
        hoods, literal.hoods * (1 if len(hoods) == len(literal.hoods) else 3), strict=True
    ):
        assert len(set(hood) & set(whole)) == len(hood) == np.ceil(subsets[1] * len(whole))
    expected = literal.conflict(method, samples, hoods)
    assert conflict(anchor_map, samples) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("graph", [False, True])
@pytest.mark.parametrize("name", SETS[1:3])
def test_adding_row_by_row_gives_the_rebuilt_map(name, graph):
    chain = join([walk(name, 150), walk(name, 100, seed=1)])
    hypothesis = hypothesis_set(name)[1]
    whole, online = (
        AnchorMap.from_chain(chain, hypothesis, STEP, graph),
        AnchorMap(hypothesis, STEP, graph),
    )
    for row in range(len(chain)):
        online.add(chain.inputs[row], chain.scheduled[row], chain.blocked[row], row in chain.starts)
        assert online.homes[-1] == whole.homes[row]
    np.testing.assert_allclose(online.poses, whole.poses, atol=1e-10)
    np.testing.assert_allclose(online.obstructions, whole.obstructions, atol=1e-10)
    np.testing.assert_array_equal(online.edges(shortcuts=True), whole.edges(shortcuts=True))
    np.testing.assert_array_equal(online.neighbourhoods().members, whole.neighbourhoods().members)
    assert (len(whole.anchors) == len(chain)) == graph
    second = whole.anchors[whole.edges(shortcuts=True)] >= chain.starts[1]
    assert (second[:, 0] == second[:, 1]).all()


def test_an_edge_carries_the_control_between_its_anchors(case):
    _, anchor_map, _ = case
    group, edges = anchor_map.group, anchor_map.edges(shortcuts=True)
    assert set(map(tuple, anchor_map.edges())) <= set(map(tuple, edges))
    start, end = anchor_map.anchor_poses[edges.T]
    reached = group.compose(
        start, group.exp(anchor_map.controls(edges) @ anchor_map.hypothesis.basis.T)
    )
    np.testing.assert_allclose(group.as_matrix(reached), group.as_matrix(end), atol=1e-9)


def test_the_graph_joins_poses_that_the_chain_does_not():
    square = AnchorMap(Hypothesis(SE2, np.eye(3)), step=0.7, graph=True)
    square.extend(np.array([[0.0, 0, 0], [1, 0, 0], [0, 1, 0], [-1, 0, 0]]))
    assert square.edges().tolist() == [[0, 1], [1, 2], [2, 3]]
    assert square.edges(shortcuts=True).tolist() == [[0, 1], [0, 3], [1, 2], [2, 3]]


def test_a_map_on_given_poses_ignores_dead_reckoning():
    run = simulate("mecanum", steps=300, noise=0.3)
    anchor_map = AnchorMap.from_chain(run.chain, Hypothesis(SE2, run.matrix), poses=run.poses)
    np.testing.assert_array_equal(anchor_map.anchor_poses, run.poses[anchor_map.anchors])
    drifting = AnchorMap.from_chain(run.chain, anchor_map.hypothesis)
    assert Conflict()(anchor_map, run.chain.samples) < Conflict()(drifting, run.chain.samples)


def test_standing_still_does_not_shrink_the_step_and_has_a_limit():
    chain = simulate(steps=6000, sensors=["light"]).chain
    moves = (np.arange(len(chain)) > 5500)[:, None]
    chain = replace(chain, inputs=chain.inputs * moves, scheduled=chain.scheduled * moves)
    assert typical_step(chain) == STEP
    with pytest.raises(InputError, match="neighbourhood holds"):
        Conflict()(AnchorMap.from_chain(chain, hypothesis_set(SETS[1])[0]), chain.samples)
