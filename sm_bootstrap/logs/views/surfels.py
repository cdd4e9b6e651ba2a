"""Compiled loops that sum a cloud up as small planes, and pull points onto those.

Space is cut into cells that grow with the distance from the sensor, as its points thin out, so
one grid serves a desk and a street. A grid is ``(depth, cells)``: the usual distance of a point,
and the number of cells from the sensor to infinity. A table finds a cell's surfel by hashing.

A surfel is a row: x, y, z, the unit normal towards the sensor, and the variance across its plane.
"""

import math
from itertools import product

import numpy as np

from sm_bootstrap.common import Array, compiled
from sm_bootstrap.groups import se3
from sm_bootstrap.groups.se2 import Values

#: The rows of a table: a power of two, and well over the number of points.
SLOTS = 1 << 15
_BITS = 10
#: From a cell's key to those of the 27 cells that touch it, and then to the 98 that touch those.
_STEPS = sorted(product(range(-2, 3), repeat=3), key=lambda step: max(map(abs, step)))
_AROUND, _TOUCHING = np.array(_STEPS) @ [1 << 2 * _BITS, 1 << _BITS, 1], 27
_FEWEST_POINTS = 8
#: Variances, as shares of a patch's middle one and of its largest: its most across the plane, and
#: its least in the plane. A single ring of a lidar is a line, and has no normal.
_FLAT, _WIDE = 0.15, 0.04
#: Range noise spreads a line along the beams, which looks like a plane seen edge on.
_EDGE_ON = 0.07


@compiled
def _key(x: float, y: float, z: float, grid: Values) -> int:
    scale, middle = grid[1] / (math.sqrt(x * x + y * y + z * z) + grid[0]), 1 << _BITS - 1
    i, j, k = int(x * scale + middle), int(y * scale + middle), int(z * scale + middle)
    return (i << 2 * _BITS) + (j << _BITS) + k


@compiled
def _slot(table: Array, key: int) -> int:
    """The row that holds the key, or the empty one that would."""
    slot = (key * 2654435761 >> 17) & (SLOTS - 1)
    while table[slot, 0] != key and table[slot, 0] != 0:
        slot = (slot + 1) & (SLOTS - 1)
    return slot


@compiled
def sum_cells(points: Array, grid: Values, table: Array, keys: Array, sums: Array) -> int:
    """Fill a table of zeros with the keys and numbers, from 1, of the cells. Returns their count.

    ``sums`` gets the moments of each: 1, x, y, z, xx, xy, xz, yy, yz, zz.
    """
    count = 0
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        key = _key(x, y, z, grid)
        slot = _slot(table, key)
        if table[slot, 0] == 0:
            count += 1
            table[slot, 0], table[slot, 1], keys[count] = key, count, key
        moments = 1.0, x, y, z, x * x, x * y, x * z, y * y, y * z, z * z
        for k in range(10):
            sums[table[slot, 1], k] += moments[k]
    return count


@compiled
def _plane(patch: Array, x: float, y: float, z: float, out: Array) -> bool:
    """The surfel next to a point, if the moments of its patch are those of a plane."""
    n = patch[0]
    mx, my, mz = patch[1] / n, patch[2] / n, patch[3] / n
    xx, xy, xz = patch[4] / n - mx * mx, patch[5] / n - mx * my, patch[6] / n - mx * mz
    yy, yz, zz = patch[7] / n - my * my, patch[8] / n - my * mz, patch[9] / n - mz * mz
    # Powers of the adjugate bring out the direction of least variance.
    a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
    d, e, f = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
    nx, ny, nz = -x, -y, -z
    for _ in range(5):
        nx, ny, nz = a * nx + b * ny + c * nz, b * nx + d * ny + e * nz, c * nx + e * ny + f * nz
    size = math.sqrt(nx * nx + ny * ny + nz * nz)
    nx, ny, nz = nx / size, ny / size, nz / size
    across = xx * nx * nx + yy * ny * ny + zz * nz * nz
    across = max(across + 2 * (xy * nx * ny + xz * nx * nz + yz * ny * nz), 0.0)
    within = xx + yy + zz - across
    middle = within / 2 - math.sqrt(max(within**2 / 4 - (a + d + f - across * within), 0.0))
    facing = -(nx * x + ny * y + nz * z) / math.sqrt(x * x + y * y + z * z)
    is_plane = across < _FLAT * middle and middle > _WIDE * (within - middle)
    if n < _FEWEST_POINTS or not (is_plane and facing > _EDGE_ON):
        return False
    onto = nx * (mx - x) + ny * (my - y) + nz * (mz - z)
    surfel = x + onto * nx, y + onto * ny, z + onto * nz, nx, ny, nz, across * n / (n - 3)
    for k in range(7):
        out[k] = surfel[k]
    return True


@compiled
def fit_surfels(table: Array, keys: Array, sums: Array, patch: Array, out: Array) -> None:
    """A plane through each cell and those around it; through more, where points are few or noisy.

    A cell that is on no plane keeps its row of NaN.
    """
    for cell in range(1, len(out)):
        n = sums[cell, 0]
        x, y, z = sums[cell, 1] / n, sums[cell, 2] / n, sums[cell, 3] / n
        for k in range(10):
            patch[k] = 0
        for step in range(len(_AROUND)):
            other = table[_slot(table, keys[cell] + _AROUND[step]), 1]
            if other:
                for k in range(10):
                    patch[k] += sums[other, k]
            is_whole = step + 1 == _TOUCHING or step + 1 == len(_AROUND)
            if is_whole and _plane(patch, x, y, z, out[cell]):
                break


@compiled
def pair(
    source: Array, pose: Values, target: Array, grid: Values, table: Array, out: Array
) -> None:
    """For each source surfel at ``pose`` the nearest of the target, or its empty first row."""
    for i in range(len(source)):
        x, y, z = se3.twirl(pose[3:6], (source[i, 0], source[i, 1], source[i, 2]), 2 * pose[6], 2.0)
        x, y, z = x + pose[0], y + pose[1], z + pose[2]
        key, best, out[i] = _key(x, y, z, grid), math.inf, 0
        for step in range(_TOUCHING):
            j = table[_slot(table, key + _AROUND[step]), 1]
            if j:
                square = (target[j, 0] - x) ** 2 + (target[j, 1] - y) ** 2 + (target[j, 2] - z) ** 2
                if square < best:
                    best, out[i] = square, j


@compiled
def pull(
    source: Array, pose: Values, target: Array, partners: Array, blur: float, rows: Array
) -> None:
    """The weighted equations of point-to-plane ICP, under the loss of Geman and McClure.

    Each row gets the slopes of a distance, for a shift of the source and a turn about its origin;
    that distance; how far the slopes by the source's normal are from those by the mean of both;
    and 1 if it lies on the plane. A source without normals has zeros for them.
    """
    axis = pose[3:6]
    for i in range(len(source)):
        j = partners[i]
        x, y, z = se3.twirl(axis, (source[i, 0], source[i, 1], source[i, 2]), 2 * pose[6], 2.0)
        sx, sy, sz = se3.twirl(axis, (source[i, 3], source[i, 4], source[i, 5]), 2 * pose[6], 2.0)
        nx, ny, nz = target[j, 3], target[j, 4], target[j, 5]
        if sx == sy == sz == 0:
            sx, sy, sz = nx, ny, nz
        if j == 0 or sx * nx + sy * ny + sz * nz < 0.8:
            for k in range(14):
                rows[i, k] = 0
            continue
        dx, dy, dz = (sx - nx) / 2, (sy - ny) / 2, (sz - nz) / 2
        nx, ny, nz = nx + dx, ny + dy, nz + dz
        miss = nx * (target[j, 0] - x - pose[0]) + ny * (target[j, 1] - y - pose[1])
        miss += nz * (target[j, 2] - z - pose[2])
        variance = source[i, 6] + target[j, 6] + blur * blur
        rows[i, 13] = miss * miss < 4 * variance
        weight = math.sqrt(variance) / (variance + miss * miss)
        slopes = nx, ny, nz, y * nz - z * ny, z * nx - x * nz, x * ny - y * nx, miss
        doubts = dx, dy, dz, y * dz - z * dy, z * dx - x * dz, x * dy - y * dx
        for k in range(7):
            rows[i, k] = weight * slopes[k]
        for k in range(6):
            rows[i, 7 + k] = weight * doubts[k]
