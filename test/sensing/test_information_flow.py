"""Transfer entropy, controllability and sorting transfer."""

import numpy as np
import pytest
from scipy.signal import lfilter

from sm_bootstrap import Chain, InputError, inspect
from sm_bootstrap.sensing.sorting import local_sorting_transfer, sorting_transfer
from sm_bootstrap.sensing.transfer import binned, controllability, transfer_entropy


def signal(rng, memory, drive=0.0, rows=2000):
    return lfilter([1], [1, -memory], drive + rng.normal(size=rows))


def by_entropy(sender, receiver, **options):
    return transfer_entropy(binned(sender), binned(receiver), **options)


@pytest.mark.parametrize("measure", [by_entropy, sorting_transfer])
@pytest.mark.parametrize("delay", [1, 2, 6, 10])
def test_a_planted_delay_is_found_exactly(measure, delay):
    rng = np.random.default_rng(delay)
    sender = signal(rng, 0.5)
    receiver = signal(rng, 0.5, np.roll(sender, delay))
    found = measure(sender, receiver)
    assert found.significant and found.delay == delay
    assert measure(receiver, sender).amount < found.amount / 4


@pytest.mark.parametrize("measure", [by_entropy, sorting_transfer])
@pytest.mark.parametrize("memory", [0.0, 0.95])
def test_independent_signals_pass_no_more_often_than_the_level(measure, memory):
    rng = np.random.default_rng(1)
    pairs = ((signal(rng, memory, rows=600), signal(rng, memory, rows=600)) for _ in range(200))
    # Ten are expected, and 18 is exceeded in under 1% of such trials.
    assert sum(measure(*pair, shuffles=19).significant for pair in pairs) <= 18


def test_a_copy_is_open_loop_and_a_toggle_needs_feedback():
    bits = np.random.default_rng(0).integers(0, 2, 4000)
    assert controllability(bits, np.roll(bits, 1), 1) == pytest.approx((1, 0), abs=0.01)
    assert controllability(bits, bits.cumsum() % 2, 0) == pytest.approx((0, 1), abs=0.01)
    assert transfer_entropy(bits, np.roll(bits, 1)).amount == pytest.approx(1, abs=0.01)


def test_local_transfer_shows_when_the_coupling_is_on():
    rng = np.random.default_rng(0)
    sender, on = signal(rng, 0, rows=6000), np.arange(6000) < 3000
    receiver = signal(rng, 0, 5 * on * np.roll(sender, 3), 6000)
    local = local_sorting_transfer(sender, receiver, 3)
    assert local[on].mean() > 0.2 > 0 > local[~on].mean()
    # The shuffles only take a small bias away from the same average.
    assert local.mean() == pytest.approx(sorting_transfer(sender, receiver).amount, abs=0.005)


def test_a_neighbour_that_relays_the_flow_is_discounted():
    rng = np.random.default_rng(0)
    sender = signal(rng, 0, rows=6000)
    relay = np.roll(sender, 2)
    receiver = signal(rng, 0, 5 * np.roll(relay, 1), 6000)
    direct = sorting_transfer(sender, receiver).amount
    assert sorting_transfer(sender, receiver, [relay]).amount < direct / 2


def test_each_motor_reaches_its_own_encoder_with_its_delay():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(1500, 2))
    encoders = [signal(rng, 0.2, 3 * np.roll(inputs[:, k], d), 1500) for k, d in enumerate((0, 4))]
    samples = np.column_stack([*encoders, signal(rng, 0.9, rows=1500)])
    found = inspect(Chain(inputs, samples, ("a", "b"), ("at_a", "at_b", "other"))).information
    strongest = {(x.sender, x.receiver, x.entropy.delay, x.sorting.delay) for x in found.links[:2]}
    assert strongest == {("a", "at_a", 0, 0), ("b", "at_b", 4, 4)}
    assert found.flow[found.names.index("other")].max() < 0.02
    assert found.sensoritopic.shape == (5, 2)


def test_a_series_too_short_for_its_delays_is_refused():
    with pytest.raises(InputError, match="eight times"):
        sorting_transfer(np.arange(40.0), np.arange(40.0))
