"""The group operations for compiled loops, so that a loop is written once for both groups.

Inside a compiled function, poses and twists are tuples, and their length picks the group when the
function is compiled. A loop takes ``group.identity`` as an argument to learn its group::

    @compiled
    def distance(poses, i, j, identity):
        a, b = pose_at(poses, i, identity), pose_at(poses, j, identity)
        return log(compose(inverse(a), b))

Python code calls the batched methods of ``Group`` instead.
"""

from collections.abc import Callable
from typing import Any

from numba.extending import overload

from sm_bootstrap.common import Array, compiled
from sm_bootstrap.groups import se2, se3
from sm_bootstrap.groups.se2 import Values

Operation = Callable[..., Values]


def _by_group(planar: Any, spatial: Any, witness: int = 0) -> Operation:
    """An operation that compiles to one of two, by the length of the argument ``witness``."""

    def operation(*arguments: Any) -> Any:
        return choose(arguments)(*arguments)

    def choose(arguments: Any) -> Any:
        return planar if len(arguments[witness]) <= 4 else spatial

    @overload(operation, strict=False, jit_options=planar.targetoptions | {"nopython": True})
    def _(*arguments: Any) -> Any:
        return choose(arguments).py_func

    return operation


@compiled
def _three(rows: Array, i: int, identity: Values) -> Values:
    return rows[i, 0], rows[i, 1], rows[i, 2]


@compiled
def _four(rows: Array, i: int, identity: Values) -> Values:
    return rows[i, 0], rows[i, 1], rows[i, 2], rows[i, 3]


@compiled
def _six(rows: Array, i: int, identity: Values) -> Values:
    return rows[i, 0], rows[i, 1], rows[i, 2], rows[i, 3], rows[i, 4], rows[i, 5]


@compiled
def _seven(rows: Array, i: int, identity: Values) -> Values:
    return rows[i, 0], rows[i, 1], rows[i, 2], rows[i, 3], rows[i, 4], rows[i, 5], rows[i, 6]


@compiled
def store(rows: Array, i: int, values: Values) -> None:
    """Write a pose or a twist into row ``i``."""
    for k in range(len(values)):
        rows[i, k] = values[k]


exp = _by_group(se2.exp, se3.exp)
log = _by_group(se2.log, se3.log)
compose = _by_group(se2.compose, se3.compose)
inverse = _by_group(se2.inverse, se3.inverse)
#: ``transport(pose, twist)`` is the adjoint action: a body twist as seen from the world.
transport = _by_group(se2.transport, se3.transport)
#: ``pose_at(rows, i, identity)`` and ``twist_at(rows, i, identity)`` read row ``i`` of an array.
pose_at = _by_group(_four, _seven, witness=2)
twist_at = _by_group(_three, _six, witness=2)
