"""Types and the compiler settings that every layer shares."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from sm_bootstrap.compile_cache import keep_on_disk

Array = NDArray[Any]

#: Called with the stage's name and the share of the whole job done. It may raise ``Cancelled``.
Progress = Callable[[str, float], None]

# glibc keeps freed memory up to twice the largest block that it has taken back. Without this one,
# it returns every score's arrays to the system, and a long log takes a third longer.
np.empty(30 << 20, np.uint8)

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def silent(stage: str, done: float) -> None:
    """The progress callback of a caller who does not ask for progress."""


def compiled(function: _Function) -> _Function:
    """Compile a hot loop: cached on disk, and free of the GIL so that threads use all cores.

    Arithmetic may be reordered, which lets loops vectorise, but NaN and infinity keep their
    meaning, because samples hold both.
    """
    relaxed = {"reassoc", "contract", "arcp", "nsz"}
    dispatcher = numba.njit(nogil=True, error_model="numpy", fastmath=relaxed)(function)
    keep_on_disk(dispatcher)
    return cast(_Function, dispatcher)


@compiled
def dot(a: Array, b: Array) -> float:
    """Over the length of ``a``. For compiled loops, in which ``@`` would call on BLAS."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@contextmanager
def small_algebra() -> Iterator[None]:
    """Keep BLAS on one thread: on small matrices, waking the others costs more than the work."""
    with threadpool_limits(1, "blas"):
        yield


def in_parallel(
    work: Callable[[_Item], _Result],
    items: Sequence[_Item],
    report: Callable[[float], None] = lambda done: None,
) -> list[_Result]:
    """``work`` on every item, on as many threads as Numba may use. ``report`` may raise to stop."""
    threads = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    pool, results = ThreadPoolExecutor(threads), []
    try:
        for result in pool.map(work, items):
            results.append(result)
            report(len(results) / len(items))
    finally:
        pool.shutdown(cancel_futures=True)
    return results
