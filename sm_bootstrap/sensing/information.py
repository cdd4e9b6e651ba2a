"""The flow of information among a chain's motors and channels."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from scipy.spatial.distance import pdist, squareform

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array, Progress, in_parallel, silent
from sm_bootstrap.sensing.embedding import classical_scaling, metric_scaling
from sm_bootstrap.sensing.entropy import Transfer
from sm_bootstrap.sensing.rows import sampled_rows
from sm_bootstrap.sensing.sensors import Sensor
from sm_bootstrap.sensing.sorting import local_sorting_transfer, sorting_transfer
from sm_bootstrap.sensing.transfer import binned, controllability, transfer_entropy

_FEWEST_ROWS, _MOST_ROWS = 100, 3000
#: Every two series are tested, so a wide sensor sends only a few channels, spread over it.
_MOST_CHANNELS, _PER_SENSOR = 24, 6
_LONGEST_DELAY, _SHUFFLES = 10, 39
_MOST_LINKS = 15


@dataclass(frozen=True, eq=False)
class Link:
    """One of the strongest flows, looked at more closely."""

    sender: str
    receiver: str
    entropy: Transfer
    #: The bits of that flow that allow control without feedback, and only with it.
    open_loop: float
    closed_loop: float
    sorting: Transfer
    #: The sorting transfer in each of the rows used.
    local: Array


@dataclass(frozen=True, eq=False)
class Information:
    """Matrices have a row per receiver and a column per sender, both in the order of ``names``."""

    #: The motors, then the channels that were tested.
    names: tuple[str, ...]
    motors: int
    #: The rows of the chain that were used. Delays are counted in these.
    rows: Array
    #: Normalised transfer entropy, or zero where the shuffle test finds none.
    flow: Array
    delays: Array
    links: tuple[Link, ...]
    #: A point in the plane per name. Those that send and receive alike lie together.
    sensoritopic: Array


def information_flow(
    chain: Chain, sensors: Sequence[Sensor], progress: Progress = silent
) -> Information | None:
    """The flows in the busiest stretch of a chain, or None if it is too short to tell."""
    probes = _probes(sensors)
    names, motors = (*chain.input_names, *probes), len(chain.input_names)
    rows, series = _series(chain, list(probes))
    if len(rows) < _FEWEST_ROWS or len(names) < 2:
        return None
    symbols = [binned(values) for values in series]

    def delays(sender: int, receiver: int) -> range:
        # A row's input comes before that row's sample.
        return range(0 if sender < motors <= receiver else 1, _LONGEST_DELAY + 1)

    pairs = list(permutations(range(len(names)), 2))
    transfers = in_parallel(
        lambda pair: transfer_entropy(symbols[pair[0]], symbols[pair[1]], delays(*pair), _SHUFFLES),
        pairs,
        lambda done: progress("measuring information flow", done),
    )
    found = {pair: one for pair, one in zip(pairs, transfers, strict=True) if one.significant}
    flow, lags = np.zeros((len(names),) * 2), np.zeros((len(names),) * 2, int)
    for (sender, receiver), transfer in found.items():
        flow[receiver, sender], lags[receiver, sender] = transfer.amount, transfer.delay

    def link(sender: int, receiver: int) -> Link:
        beside = [names.index(name) for name in probes.get(names[receiver], ())]
        around = [series[k] for k in beside if k != sender]
        ends, transfer = (series[sender], series[receiver]), found[sender, receiver]
        sorting = sorting_transfer(*ends, around, delays(sender, receiver))
        control = controllability(symbols[sender], symbols[receiver], transfer.delay)
        local = local_sorting_transfer(*ends, sorting.delay, around)
        return Link(names[sender], names[receiver], transfer, *control, sorting, local)

    strongest = sorted(found, key=lambda pair: -found[pair].amount)[:_MOST_LINKS]
    links = tuple(link(*pair) for pair in strongest)
    return Information(names, motors, rows, flow, lags, links, _sensoritopic(flow))


def _probes(sensors: Sequence[Sensor]) -> dict[str, list[str]]:
    """The channels to test, each with its tested neighbours along a line or ring."""
    probes: dict[str, list[str]] = {}
    alive = sum(len(sensor.channels) for sensor in sensors if sensor.fault != "dead")
    each = _PER_SENSOR if alive > _MOST_CHANNELS else alive
    for sensor in sensors:
        count = min(len(sensor.channels), each, _MOST_CHANNELS - len(probes))
        if sensor.fault == "dead" or count == 0:
            continue
        places = (np.arange(count) + 0.5) * len(sensor.channels) / count
        chosen = [sensor.channels[int(place)] for place in places]
        for k, name in enumerate(chosen):
            ring = sensor.shape == "ring"
            beside = [j % count for j in (k - 1, k + 1) if ring or 0 <= j < count]
            probes[name] = [chosen[j] for j in beside if ring or sensor.shape == "line"]
    return probes


def _series(chain: Chain, channels: Sequence[str]) -> tuple[Array, Array]:
    """The rows used, and a series for each motor and channel. A channel holds its last value."""
    columns = chain.columns(channels)
    rows = sampled_rows(chain, columns)
    moves = np.diff(chain.steps.cumsum(axis=0)[rows], axis=0, prepend=0)
    if len(rows) > _MOST_ROWS:
        busy = moves.any(axis=1).cumsum()
        first = int(np.argmax(busy[_MOST_ROWS:] - busy[:-_MOST_ROWS]))
        rows, moves = rows[first : first + _MOST_ROWS], moves[first : first + _MOST_ROWS]
    samples = chain.samples[np.ix_(rows, columns)]
    latest = np.maximum.accumulate(np.arange(len(rows))[:, None] * (samples == samples))
    # Rounding in the running sum must not break ties between equal inputs.
    moves = np.round(moves / (np.abs(moves).max(axis=0, initial=0) + 1e-300), 9)
    return rows, np.hstack([moves, np.take_along_axis(samples, latest, 0)]).T


def _sensoritopic(flow: Array) -> Array:
    apart = pdist(np.hstack([flow, flow.T]))
    links = np.column_stack(np.triu_indices(len(flow), 1))
    return metric_scaling(classical_scaling(squareform(apart), 2), links, apart)
