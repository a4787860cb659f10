"""Packs of Gaussians to splats on the screen, and the splats' gradients back to the packs.

A splat is 16 floats: centre (2), conic (3), opacity, colour (3), inverse depth, and the first and last block of
pixels that it reaches, in x (2) and y (2). Matrices are tuples of rows. `d_x` is the loss's derivative by x.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pseudosim.compiled import inline, kernel, scratch
from pseudosim.reconstruction.rasterisers.base import (
    BLUR_PX2,
    COLOUR,
    LOG_SCALE,
    MEAN,
    MIN_ALPHA,
    NEAR_M,
    OPACITY,
    PACK,
    QUATERNION,
    ROWS,
    SHEEN,
)
from pseudosim.reconstruction.rasterisers.lanes import (
    Lanes,
    absolute,
    claim,
    exp,
    floor,
    lanes,
    least,
    load,
    log_bound,
    most,
    some,
    sqrt,
    store,
    totals,
    transpose,
    where,
)

BLOCK = 4  # pixels a side: one block fills the lanes
RUN = 64  # packs that a thread claims at a time
Triple: TypeAlias = tuple[Lanes, Lanes, Lanes]


class View(NamedTuple):
    values: np.ndarray  # as in `Packs`
    nodes: np.ndarray
    to_camera: np.ndarray  # (nodes, 4, 4) float32
    lens: np.ndarray  # a `Pinhole` as float32
    kept: np.ndarray  # the packs that may be in view


@inline
def _dot(a: Triple, b: Triple) -> Lanes:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def _cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def _mix(p: Lanes, a: Triple, q: Lanes, b: Triple) -> Triple:
    return p * a[0] + q * b[0], p * a[1] + q * b[1], p * a[2] + q * b[2]


@inline
def _weigh(weights: Triple, rows: tuple[Triple, Triple, Triple]) -> Triple:
    """The transposed matrix times a vector."""
    return _mix(lanes(1), _mix(weights[0], rows[0], weights[1], rows[1]), weights[2], rows[2])


@inline
def _times(a: Triple, b: Triple) -> Triple:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@inline
def _triple(values: np.ndarray, at: int) -> Triple:
    return load(values, at), load(values, at + PACK), load(values, at + 2 * PACK)


@inline
def _put(values: np.ndarray, at: int, triple: Triple) -> None:
    store(values, at, triple[0])
    store(values, at + PACK, triple[1])
    store(values, at + 2 * PACK, triple[2])


@inline
def _place(values: np.ndarray, at: int, to_camera: np.ndarray, node: int) -> tuple[Any, Triple]:
    """The node's rotation, and the means in camera axes."""
    m, mean = to_camera[node], _triple(values, at + MEAN * PACK)
    x = lanes(m[0, 0]), lanes(m[0, 1]), lanes(m[0, 2])
    y = lanes(m[1, 0]), lanes(m[1, 1]), lanes(m[1, 2])
    z = lanes(m[2, 0]), lanes(m[2, 1]), lanes(m[2, 2])
    return (x, y, z), (_dot(x, mean) + m[0, 3], _dot(y, mean) + m[1, 3], _dot(z, mean) + m[2, 3])


@inline
def _shape(values: np.ndarray, at: int, turn: Any, centre: Triple, lens: np.ndarray) -> Any:
    """What both passes need. `axes` holds the scaled axes as columns; `ax` and `ay` are their images on screen."""
    w, (x, y, z) = load(values, at + QUATERNION * PACK), _triple(values, at + (QUATERNION + 1) * PACK)
    two = 2 / (w * w + x * x + y * y + z * z)
    own = (
        (1 - two * (y * y + z * z), two * (x * y - w * z), two * (x * z + w * y)),
        (two * (x * y + w * z), 1 - two * (x * x + z * z), two * (y * z - w * x)),
        (two * (x * z - w * y), two * (y * z + w * x), 1 - two * (x * x + y * y)),
    )
    logs = _triple(values, at + LOG_SCALE * PACK)
    scale = exp(logs[0]), exp(logs[1]), exp(logs[2])
    axes = _times(_weigh(turn[0], own), scale), _times(_weigh(turn[1], own), scale), _times(_weigh(turn[2], own), scale)
    fx, fy, cx, cy, width, height = lens[0], lens[1], lens[2], lens[3], lens[4], lens[5]
    near = 1 / most(centre[2], NEAR_M)
    u = least(most(centre[0] * near, -(cx + 0.15 * width) / fx), (1.15 * width - cx) / fx)
    v = least(most(centre[1] * near, -(cy + 0.15 * height) / fy), (1.15 * height - cy) / fy)
    ax, ay = _mix(near * fx, axes[0], u * near * -fx, axes[2]), _mix(near * fy, axes[1], v * near * -fy, axes[2])
    normal = _cross(ax, ay)
    sharp = _dot(normal, normal) + 1e-20  # the determinant before the blur, free of cancellation
    xx, yy = _dot(ax, ax), _dot(ay, ay)
    inverse = 1 / (sharp + BLUR_PX2 * (xx + yy + BLUR_PX2))
    conic = (yy + BLUR_PX2) * inverse, (0 - _dot(ax, ay)) * inverse, (xx + BLUR_PX2) * inverse
    opacity = 1 / (1 + exp(0 - load(values, at + OPACITY * PACK)))
    unit = 1 / sqrt(_dot(centre, centre) + 1e-12)
    direction = _times(_weigh(centre, turn), (unit, unit, unit))
    base, sheen = _triple(values, at + COLOUR * PACK), at + SHEEN * PACK
    tints = _triple(values, sheen), _triple(values, sheen + 3 * PACK), _triple(values, sheen + 6 * PACK)
    colour = _mix(lanes(1), base, lanes(1), _weigh(direction, tints))
    return axes, (near, u, v), ax, ay, normal, sharp, inverse, conic, opacity, direction, colour


@kernel
def cull(view: View, shown: np.ndarray) -> int:
    """Fill `view.kept`, and return how much of it."""
    values, nodes, to_camera, lens, kept = view
    fx, fy, cx, cy, width, height = lens[0], lens[1], lens[2], lens[3], lens[4], lens[5]
    mid_u, mid_v = (width / 2 - cx) / fx, (height / 2 - cy) / fy
    half_u, half_v = (width / 2 + 2) / fx, (height / 2 + 2) / fy
    reach_u = 3.4 * np.hypot(1.0, abs(mid_u) + 1.3 * half_u)
    reach_v = 3.4 * np.hypot(1.0, abs(mid_v) + 1.3 * half_v)
    count = 0
    for pack in range(len(nodes)):
        if not shown[nodes[pack]]:
            continue
        at = pack * ROWS * PACK
        _, (x, y, z) = _place(values, at, to_camera, nodes[pack])
        logs = _triple(values, at + LOG_SCALE * PACK)
        size = exp(most(most(logs[0], logs[1]), logs[2]))
        across = absolute(x - z * mid_u) < z * half_u + size * reach_u
        kept[count] = pack
        count += some((z > NEAR_M) & across & (absolute(y - z * mid_v) < z * half_v + size * reach_v))
    return count


@inline
def _blocks(centre: Lanes, reach: Lanes, size: float) -> tuple[Lanes, Lanes, Lanes]:
    """The first and last block with a pixel centre within reach, and a number that is positive if there is one."""
    first, last = most(floor(centre - reach + 0.5), 0), least(floor(centre + reach - 0.5), size - 1)
    return floor(first * (1 / BLOCK)), floor(last * (1 / BLOCK)), last - first + 0.5


@kernel
def project(view: View, splats: np.ndarray) -> None:
    """Fill 16 splats per kept pack. Those that draw nothing get no opacity. Column 14 is the depth."""
    values, nodes, to_camera, lens, kept = view
    for index in range(len(kept)):
        at, out = kept[index] * ROWS * PACK, index * PACK * PACK
        turn, centre = _place(values, at, to_camera, nodes[kept[index]])
        _, (near, _, _), ax, ay, _, sharp, inverse, conic, opacity, _, colour = _shape(values, at, turn, centre, lens)
        opacity = opacity * sqrt(sharp * inverse)
        x, y = centre[0] * near * lens[0] + lens[2], centre[1] * near * lens[1] + lens[3]
        reach = 2 * log_bound(most(opacity * (1 / MIN_ALPHA), 1))
        left, right, wide = _blocks(x, sqrt(reach * (_dot(ax, ax) + BLUR_PX2)), lens[4])
        top, bottom, high = _blocks(y, sqrt(reach * (_dot(ay, ay) + BLUR_PX2)), lens[5])
        opacity = where((centre[2] > NEAR_M) & (opacity > MIN_ALPHA) & (least(wide, high) > 0), opacity, 0)
        _put(splats, out, (x, y, conic[0]))
        _put(splats, out + 3 * PACK, (conic[1], conic[2], opacity))
        _put(splats, out + 6 * PACK, (most(colour[0], 0), most(colour[1], 0), most(colour[2], 0)))
        _put(splats, out + 9 * PACK, (near, left, right))
        _put(splats, out + 12 * PACK, (top, bottom, centre[2]))
        transpose(splats, out)


@kernel
def project_backward(
    view: View, first_share: np.ndarray, shares: np.ndarray, gradient: np.ndarray, twists: np.ndarray, runs: np.ndarray
) -> None:
    """A gradient and a twist per kept pack, from what `composite_backward` found per splat and tile."""
    while True:
        first = claim(runs) * RUN
        if first >= len(view.kept):
            return
        for index in range(first, min(first + RUN, len(view.kept))):
            _pack_backward(view, index, first_share, shares, gradient, twists)


@kernel
def add_by_node(view: View, by_pack: np.ndarray, by_node: np.ndarray) -> None:
    for index in range(len(view.kept)):
        at = view.nodes[view.kept[index]] * PACK
        store(by_node, at, load(by_node, at) + load(by_pack, index * PACK))


@inline
def _pack_backward(
    view: View, index: int, first_share: np.ndarray, shares: np.ndarray, gradient: np.ndarray, twists: np.ndarray
) -> None:
    values, nodes, to_camera, lens, kept = view
    node, at, out = nodes[kept[index]], kept[index] * ROWS * PACK, index * (ROWS + 1) * PACK
    sums = scratch(16, 8).view(np.float32)  # PACK × PACK
    for lane in range(PACK):
        total = lanes(0)
        for share in range(first_share[index * PACK + lane], first_share[index * PACK + lane + 1]):
            total += load(shares, share * PACK)
        store(sums, lane * PACK, total)
    transpose(sums, 0)
    d_log, slope_x, slope_y = _triple(sums, 0)
    bend, d_rgb = _triple(sums, 3 * PACK), _triple(sums, 6 * PACK)
    d_near, pull_x, pull_y = _triple(sums, 9 * PACK)

    turn, centre = _place(values, at, to_camera, node)
    axes, (near, u, v), ax, ay, normal, sharp, _, conic, opacity, direction, colour = _shape(
        values, at, turn, centre, lens
    )
    one, zero, area = lanes(1), lanes(0), d_log / sharp
    xx, xy, yy = _mix(one, bend, 0 - d_log, conic)
    d_ax = _mix(one, _mix(xx, ax, xy, ay), area, _cross(ay, normal))
    d_ay = _mix(one, _mix(xy, ax, yy, ay), area, _cross(normal, ax))
    d_scale = _mix(one, _times(d_ax, ax), one, _times(d_ay, ay))
    d_x, d_y = _mix(near * lens[0], d_ax, zero, ax), _mix(near * lens[1], d_ay, zero, ay)
    d_z = _mix(0 - u, d_x, 0 - v, d_y)
    torque = (
        _dot(axes[1], d_z) - _dot(axes[2], d_y),
        _dot(axes[2], d_x) - _dot(axes[0], d_z),
        _dot(axes[0], d_y) - _dot(axes[1], d_x),
    )
    true_u, true_v = centre[0] * near, centre[1] * near
    d_u = slope_x * -lens[0] - where(absolute(true_u - u) < 1e-5, _dot(d_x, axes[2]), 0)
    d_v = slope_y * -lens[1] - where(absolute(true_v - v) < 1e-5, _dot(d_y, axes[2]), 0)
    closer = d_u * true_u + d_v * true_v + d_scale[0] + d_scale[1] + d_scale[2] + d_near * near
    force = d_u * near, d_v * near, (0 - closer) * near
    moment = _mix(one, torque, one, _cross(centre, force))
    store(twists, index * PACK, totals(moment + force))

    w, xyz = load(values, at + QUATERNION * PACK), _triple(values, at + (QUATERNION + 1) * PACK)
    torque, two = _weigh(torque, turn), 2 / (w * w + _dot(xyz, xyz))
    _put(gradient, out + MEAN * PACK, _weigh(force, turn))
    _put(gradient, out + LOG_SCALE * PACK, d_scale)
    store(gradient, out + QUATERNION * PACK, (0 - two) * _dot(torque, xyz))
    _put(gradient, out + (QUATERNION + 1) * PACK, _mix(two * w, torque, two, _cross(torque, xyz)))
    store(gradient, out + OPACITY * PACK, d_log * (1 - opacity))
    lit = where(colour[0] < 0, 0, d_rgb[0]), where(colour[1] < 0, 0, d_rgb[1]), where(colour[2] < 0, 0, d_rgb[2])
    _put(gradient, out + COLOUR * PACK, lit)
    for axis in range(3):
        _put(gradient, out + (SHEEN + 3 * axis) * PACK, _mix(direction[axis], lit, zero, lit))
    store(gradient, out + ROWS * PACK, sqrt(pull_x * pull_x + pull_y * pull_y))
