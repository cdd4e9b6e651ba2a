"""Changes to how a chain is represented that lose none of its information.

After Censi and Murray's table of representation nuisances. A channel keeps its name, so that a
result can be scored, but a scan or sensor whose values change is no longer declared as one.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.sensing.canonical import filled, remove_bias


def shuffle(chain: Chain, rng: Generator) -> Chain:
    """The channels in another order."""
    names = chain.channel_names
    return chain.with_channels([names[k] for k in rng.permutation(len(names))])


def bias(chain: Chain, rng: Generator) -> Chain:
    """An offset per channel."""
    return _reading(chain, chain.samples + rng.normal(0, 10, len(chain.channel_names)))


def rescale(chain: Chain, rng: Generator) -> Chain:
    """Another unit per channel."""
    return _reading(chain, chain.samples * 10 ** rng.uniform(-3, 3, len(chain.channel_names)))


def warp(chain: Chain, rng: Generator) -> Chain:
    """A smooth rising function per channel, which squeezes one end and stretches the other."""
    standard = remove_bias(chain.samples.astype(float)) / (filled(chain.samples).std(axis=0) + 1e-9)
    bend = rng.uniform(-2, 2, len(chain.channel_names))
    with np.errstate(invalid="ignore"):
        warped = np.arcsinh(standard) * np.exp(bend * np.tanh(standard) / 2)
    return _reading(chain, warped)


def flip(chain: Chain, rng: Generator) -> Chain:
    """About half of the channels negated. After ``warp``, these are falling warps."""
    return _reading(chain, chain.samples * rng.choice([-1, 1], len(chain.channel_names)))


def mix(chain: Chain, rng: Generator) -> Chain:
    """An invertible linear mix of all channels. One value that is not finite blanks its row."""
    whole = np.isfinite(chain.samples).all(axis=1, keepdims=True)
    matrix = invertible(len(chain.channel_names), rng)
    return _reading(chain, np.where(whole, chain.samples, np.nan) @ matrix)


def respace(chain: Chain, rng: Generator) -> Chain:
    """The channels, taken as a ring in their order, read at smoothly uneven spacing."""
    count = len(chain.channel_names)
    even = 2 * np.pi * np.arange(count) / count
    places = (even + 0.3 * np.sin(even + rng.uniform(0, 2 * np.pi))) * count / (2 * np.pi)
    below, share = np.floor(places).astype(int), np.mod(places, 1).clip(1e-9, 1 - 1e-9)
    left, right = chain.samples[:, below % count], chain.samples[:, (below + 1) % count]
    return _reading(chain, left * (1 - share) + right * share)


def map_commands(chain: Chain, matrix: ArrayLike) -> Chain:
    """The same motion logged as ``matrix @ input``. The true ``T`` becomes ``T @ inv(matrix)``."""
    matrix, count = np.asarray(matrix, float), len(chain.input_names)
    square = matrix.shape == (count, count) and np.isfinite(matrix).all()
    if not square or np.linalg.matrix_rank(matrix) < count:
        raise InputError(f"a map of the commands must be an invertible {count} x {count} matrix")
    scheduled = None if chain.scheduled is None else chain.scheduled @ matrix.T
    return replace(chain, inputs=chain.inputs @ matrix.T, scheduled=scheduled, input_axes={})


def invertible(size: int, rng: Generator) -> Array:
    """A random matrix that stretches by one half to two."""
    left, right = (np.linalg.qr(rng.normal(size=(size, size)))[0] for _ in range(2))
    return left * 2 ** rng.uniform(-1, 1, size) @ right


NUISANCES: dict[str, Callable[[Chain, Generator], Chain]] = {
    nuisance.__name__: nuisance for nuisance in (shuffle, bias, rescale, warp, flip, mix, respace)
}


def disturb(chain: Chain, nuisances: Iterable[str], seed: int = 0) -> Chain:
    """The chain after each of the named nuisances in turn."""
    rng = np.random.default_rng([seed, 7])
    for name in nuisances:
        if name not in NUISANCES:
            raise InputError(f"unknown nuisance {name!r}; choose from {', '.join(NUISANCES)}")
        chain = NUISANCES[name](chain, rng)
    return chain


def _reading(chain: Chain, samples: Array) -> Chain:
    return replace(chain, samples=samples, scans=(), sensors=())
