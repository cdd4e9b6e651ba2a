"""Each canonization undoes its nuisance, and calibrate is blind to those it claims to be."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d

from sm_bootstrap import Chain, InputError, calibrate, simulate
from sm_bootstrap.bootstrap.compare import aligned_error
from sm_bootstrap.sensing import canonical
from sm_bootstrap.sim.arrays import RingLidar
from sm_bootstrap.sim.drive import Drive
from sm_bootstrap.sim.nuisances import disturb, invertible, map_commands

seeds = st.integers(0, 10**6)


@cache
def log_and_model(kind):
    if kind == "ring":
        # In their own order, these channels would be recognised as a scanner.
        chain = Drive(seconds=30).record(RingLidar(180, declared=False), seed=1)
        chain = disturb(chain, ["shuffle"], 7)
    else:
        chain = simulate(steps=500, noise=0.01).chain
    model = calibrate(chain)
    assert model.verdict == "determined"
    return chain, model


@pytest.mark.parametrize("kind", ["babbling", "ring"])
@settings(max_examples=3, deadline=None)
@given(seeds, st.permutations(["shuffle", "bias", "rescale", "warp", "flip"]))
def test_calibrate_is_unchanged_by_order_units_offsets_and_warps(kind, seed, nuisances):
    chain, model = log_and_model(kind)
    other = calibrate(disturb(chain, nuisances, seed))
    assert other.verdict == "determined"
    assert aligned_error(other.matrix, model.matrix) < 1e-3


@pytest.mark.parametrize("kind", ["babbling", "ring"])
@settings(max_examples=2, deadline=None)
@given(seeds)
def test_calibrate_changes_against_the_commands(kind, seed):
    chain, model = log_and_model(kind)
    commands = invertible(2, np.random.default_rng(seed))
    other = calibrate(map_commands(chain, commands))
    assert aligned_error(other.matrix @ commands, model.matrix) < 3e-3


@settings(max_examples=10, deadline=None)
@given(seeds)
def test_canonizations_undo_their_nuisances(seed):
    chain = simulate(steps=200, noise=0.01).chain

    def both(canonize, *nuisances):
        return canonize(chain.samples), canonize(disturb(chain, nuisances, seed).samples)

    np.testing.assert_allclose(*both(canonical.remove_bias, "bias"), atol=1e-9)
    np.testing.assert_array_equal(*both(canonical.percentiles, "warp", "rescale"))
    plain, flipped = both(canonical.percentiles, "flip")
    np.testing.assert_allclose(np.abs(plain - 0.5), np.abs(flipped - 0.5), atol=1e-9)
    plain, mixed = both(canonical.whiten, "mix", "bias")
    np.testing.assert_allclose(plain @ plain.T, mixed @ mixed.T, atol=1e-7)
    np.testing.assert_allclose(mixed.T @ mixed / len(mixed), np.eye(4), atol=1e-9)


def test_ring_spacing_recovers_where_uneven_sensels_look():
    rng, even = np.random.default_rng(0), 2 * np.pi * np.arange(90) / 90
    scenes = gaussian_filter1d(rng.normal(size=(3000, 90)), 5, mode="wrap")
    names = tuple(map(str, range(90)))

    def respaced(samples):
        return disturb(
            Chain(np.zeros((len(samples), 1)), samples, ("u",), names), ["respace"]
        ).samples

    cos, sin = respaced(np.array([np.cos(even), np.sin(even)]))
    true = np.unwrap(np.arctan2(sin, cos))
    assert np.ptp(true - even) > 0.5
    assert np.ptp(true - canonical.ring_spacing(respaced(scenes))) < 0.05


def test_averaging_over_a_group_makes_a_rule_invariant():
    rolls = [lambda samples, k=k: np.roll(samples, k, axis=1) for k in range(3)]
    rule = canonical.average_over(rolls, lambda samples: samples[:, 0] * samples[:, 1] ** 2)
    samples = np.array([[1.0, 2, 3]])
    assert [rule(roll(samples))[0] for roll in rolls] == pytest.approx([(4 + 18 + 3) / 3] * 3)


@pytest.mark.parametrize("matrix", [[[1, 2], [2, 4]], [[1]], [[1, 0], [0, np.nan]]])
def test_a_map_of_the_commands_must_be_invertible(matrix):
    with pytest.raises(InputError, match="invertible 2 x 2"):
        map_commands(simulate(steps=3).chain, matrix)
