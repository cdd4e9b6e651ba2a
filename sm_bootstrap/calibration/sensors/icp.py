"""Compiled point-to-line matching of two laser scans. ``clouds`` gives these loops their arrays.

A surface element is a row: x, y, the unit normal towards the scanner, the variance across the
surface, the bearing from the scanner, and the beam. A cloud is its elements in order of bearing.
"""

import math

from sm_bootstrap.common import Array, compiled

#: A line is fitted to the points within this many metres, or a few beams if that is more.
_PATCH = 0.2
_MOST_NEIGHBOURS = 12


@compiled
def fit_surfaces(points: Array, spacing: float, out: Array) -> None:
    """An element for each of ``(scans, beams, 2)`` points. One that stands alone is left as is."""
    scans, beams, _ = points.shape
    for s in range(scans):
        for i in range(beams):
            x, y = points[s, i, 0], points[s, i, 1]
            if not math.isfinite(x):
                continue
            reach = max(_PATCH**2, (x * x + y * y) * (4 * spacing) ** 2)
            n = sx = sy = sxx = sxy = syy = 0.0
            for j in range(max(i - _MOST_NEIGHBOURS, 0), min(i + _MOST_NEIGHBOURS + 1, beams)):
                dx, dy = points[s, j, 0] - x, points[s, j, 1] - y
                if dx * dx + dy * dy < reach:
                    n, sx, sy = n + 1, sx + dx, sy + dy
                    sxx, sxy, syy = sxx + dx * dx, sxy + dx * dy, syy + dy * dy
            if n < 3:
                continue
            sxx, sxy, syy = sxx - sx * sx / n, sxy - sx * sy / n, syy - sy * sy / n
            angle = math.atan2(2 * sxy, sxx - syy) / 2
            nx, ny = -math.sin(angle), math.cos(angle)
            if nx * x + ny * y > 0:
                nx, ny = -nx, -ny
            onto = (sx * nx + sy * ny) / n
            x, y = x + onto * nx, y + onto * ny
            out[s, i, 0], out[s, i, 1], out[s, i, 2], out[s, i, 3] = x, y, nx, ny
            out[s, i, 4] = (nx * nx * sxx + 2 * nx * ny * sxy + ny * ny * syy) / (n - 2)
            out[s, i, 5], out[s, i, 6] = math.atan2(y, x), i


@compiled
def _nearest(cloud: Array, x: float, y: float, reach: float) -> int:
    """The nearest element within ``reach``, or -1. Only nearby bearings can hold it."""
    count, bearing, square = len(cloud), math.atan2(y, x), x * x + y * y
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        if cloud[middle, 5] < bearing:
            low = middle + 1
        else:
            high = middle
    found, best = -1, reach * reach
    for way in (1, -1):
        for step in range(count // 2 + 1):
            j = low + step if way > 0 else low - 1 - step
            j += count if j < 0 else -count if j >= count else 0
            if (x * cloud[j, 1] - y * cloud[j, 0]) ** 2 > best * (
                cloud[j, 0] ** 2 + cloud[j, 1] ** 2
            ) or (x * cloud[j, 0] + y * cloud[j, 1] < 0 and square > best):
                break
            distance = (cloud[j, 0] - x) ** 2 + (cloud[j, 1] - y) ** 2
            if distance < best:
                found, best = j, distance
    return found


@compiled
def align(
    target: Array,
    source: Array,
    stride: int,
    noise: float,
    slack: float,
    pose: Array,
    out: Array,
    partners: Array,
) -> float:
    """Improve ``pose``, the source's ``(x, y, yaw)`` as seen from the target, in place.

    Returns the share of the source that fits. ``out`` gets the pose's information matrix. ``noise``
    is the least variance of a distance, and ``slack`` how far off in metres the start may be.
    ``partners`` gets, for each element of the source, the one of the target that it met, or -1.
    """
    share, start = 0.0, (pose[0], pose[1], pose[2])
    for _ in range(30):
        cos, sin = math.cos(pose[2]), math.sin(pose[2])
        xx = xy = xt = yy = yt = tt = gx = gy = gt = share = 0.0
        for k in range(9):
            out[k // 3, k % 3] = 0.0
        for i in range(0, len(source), stride):
            ax, ay = (
                cos * source[i, 0] - sin * source[i, 1],
                sin * source[i, 0] + cos * source[i, 1],
            )
            x, y = ax + pose[0], ay + pose[1]
            j = _nearest(target, x, y, _PATCH + 2 * slack + 0.02 * (abs(x) + abs(y)))
            partners[i] = -1
            if j < 0:
                continue
            mx, my = (
                cos * source[i, 2] - sin * source[i, 3],
                sin * source[i, 2] + cos * source[i, 3],
            )
            nx, ny = target[j, 2], target[j, 3]
            if nx * mx + ny * my < 0.8:
                continue
            partners[i] = j
            own, theirs = (mx, my, ax * my - ay * mx), (nx, ny, ax * ny - ay * nx)
            nx, ny, nt = (mx + nx) / 2, (my + ny) / 2, (own[2] + theirs[2]) / 2
            error = (x - target[j, 0]) * nx + (y - target[j, 1]) * ny
            variance = noise + source[i, 4] + target[j, 4] + slack * slack / 4
            fits = 1 / (1 + error * error / (4 * variance)) ** 2
            w, share = fits / variance, share + fits
            xx, xy, xt = xx + w * nx * nx, xy + w * nx * ny, xt + w * nx * nt
            yy, yt, tt = yy + w * ny * ny, yt + w * ny * nt, tt + w * nt * nt
            gx, gy, gt = gx + w * nx * error, gy + w * ny * error, gt + w * nt * error
            # The two normals have independent errors. Their product, unlike a square, does not
            # turn the roughness of a bare wall into knowledge of the motion along it.
            for k in range(9):
                out[k // 3, k % 3] += w * own[k // 3] * theirs[k % 3]
        # A slight pull to the start keeps the pose from sliding along a corridor or a round wall.
        damping = 1e-3 * (xx + yy) + 1e-9
        gx, gy = gx + damping * (pose[0] - start[0]), gy + damping * (pose[1] - start[1])
        gt += damping * (pose[2] - start[2])
        xx, yy, tt = xx + damping, yy + damping, tt + damping
        a, b, c = yy * tt - yt * yt, xt * yt - xy * tt, xy * yt - xt * yy
        d, e, f = xx * tt - xt * xt, xy * xt - xx * yt, xx * yy - xy * xy
        det = xx * a + xy * b + xt * c
        dx, dy = (a * gx + b * gy + c * gt) / det, (b * gx + d * gy + e * gt) / det
        dt = (c * gx + e * gy + f * gt) / det
        pose[0], pose[1], pose[2] = pose[0] - dx, pose[1] - dy, pose[2] - dt
        if slack * slack < noise / 4 and abs(dx) + abs(dy) + 3 * abs(dt) < 1e-4 * stride:
            break
        slack *= 0.6
    return share * stride / (len(source) + stride)
