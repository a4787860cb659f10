"""Sort splats into tiles and blend them, a 4 × 4 block of pixels at a time, forward and backward.

A canvas is (tiles, blocks, PLANES, 16): the image's channels, then two planes of working state. One tile stays in
the first-level cache. The backward pass also runs front to back, so it needs no record of where a pixel stopped.
"""

from typing import Any, NamedTuple

import numpy as np

from pseudosim.compiled import inline, kernel
from pseudosim.reconstruction.rasterisers.base import CHANNELS, MAX_ALPHA, MIN_ALPHA, MIN_TRANSMITTANCE
from pseudosim.reconstruction.rasterisers.lanes import (
    WIDTH,
    Lanes,
    absolute,
    claim,
    exp,
    lanes,
    least,
    load,
    most,
    prefetch,
    some,
    store,
    totals,
    where,
)
from pseudosim.reconstruction.rasterisers.projection import BLOCK

SIDE = 8  # blocks along a tile
TILE = SIDE * BLOCK
PLANES = CHANNELS + 2
_LEFT, _BEHIND = CHANNELS * WIDTH, (CHANNELS + 1) * WIDTH  # transmittance; the loss's share of what is yet to come
_COLUMNS = (np.arange(WIDTH) % BLOCK + 0.5).astype(np.float32)
_ROWS = (np.arange(WIDTH) // BLOCK + 0.5).astype(np.float32)


class Bins(NamedTuple):
    splats: np.ndarray  # (N, 16)
    starts: np.ndarray  # (tiles + 2,) where each tile's entries start
    entries: np.ndarray  # (M, 2) splat and share, by tile and then by depth
    across: int  # tiles in a row


@kernel
def survey(splats: np.ndarray, keys: np.ndarray, spans: np.ndarray, first_share: np.ndarray) -> int:
    """Give each splat that draws a sort key, its range of tiles, and a share per tile. Returns their number."""
    bits, count, shares = splats.view(np.int32), 0, 0
    for splat in range(len(splats)):
        first_share[splat] = shares
        if splats[splat, 5] > 0:
            for edge in range(4):
                spans[splat, edge] = int(splats[splat, 10 + edge]) // SIDE
            shares += (spans[splat, 1] - spans[splat, 0] + 1) * (spans[splat, 3] - spans[splat, 2] + 1)
            keys[count] = np.int64(bits[splat, 14]) << 32 | splat
            count += 1
    first_share[len(splats)] = shares
    return count


@kernel
def deal(keys: np.ndarray, spans: np.ndarray, first_share: np.ndarray, bins: Bins) -> None:
    """Fill the bins in the keys' order. Their `starts` come zeroed."""
    _, starts, entries, across = bins
    for splat in range(len(spans)):
        if first_share[splat + 1] > first_share[splat]:
            for row in range(spans[splat, 2], spans[splat, 3] + 1):
                for column in range(spans[splat, 0], spans[splat, 1] + 1):
                    starts[row * across + column + 2] += 1
    for tile in range(2, len(starts)):
        starts[tile] += starts[tile - 1]
    for key in keys:
        splat = key & 0xFFFFFFFF
        share = first_share[splat]
        for row in range(spans[splat, 2], spans[splat, 3] + 1):
            for column in range(spans[splat, 0], spans[splat, 1] + 1):
                entry = starts[row * across + column + 1]
                starts[row * across + column + 1] = entry + 1
                entries[entry, 0], entries[entry, 1] = splat, share
                share += 1


@inline
def _window(splats: np.ndarray, splat: int, left: int, top: int) -> Any:
    """The blocks of the tile at block (left, top) that the splat reaches, and its offset from the first's pixels."""
    x0, x1 = max(int(splats[splat, 10]) - left, 0), min(int(splats[splat, 11]) - left + 1, SIDE)
    y0, y1 = max(int(splats[splat, 12]) - top, 0), min(int(splats[splat, 13]) - top + 1, SIDE)
    dx = splats[splat, 0] - (load(_COLUMNS, 0) + (left + x0) * BLOCK)
    return x0, x1, y0, y1, dx, splats[splat, 1] - (load(_ROWS, 0) + (top + y0) * BLOCK)


@inline
def _blend(canvas: np.ndarray, at: int, before: Lanes, opacity: Lanes, distance: Lanes) -> tuple[Lanes, Lanes]:
    """The splat's alpha and weight at a squared Mahalanobis distance. A pixel that has stopped transmits 0."""
    alpha = least(opacity * exp(most(distance * -0.5, -30)), MAX_ALPHA)
    alpha = where(alpha < MIN_ALPHA, 0, alpha)
    weight = alpha * before
    goes_on = before - weight > MIN_TRANSMITTANCE
    store(canvas, at + _LEFT, where(goes_on, before - weight, 0))
    return alpha, where(goes_on, weight, 0)


@kernel
def composite(bins: Bins, canvas: np.ndarray, tiles: np.ndarray) -> None:
    splats, starts, entries, across = bins
    while True:
        tile = claim(tiles)
        if tile >= len(starts) - 2:
            return
        for block in range(tile * SIDE * SIDE, (tile + 1) * SIDE * SIDE):
            for plane in range(PLANES):
                store(canvas, (block * PLANES + plane) * WIDTH, lanes(1 if plane == CHANNELS else 0))
        left, top, end = tile % across * SIDE, tile // across * SIDE, starts[tile + 1]
        for entry in range(starts[tile], end):
            prefetch(splats, entries[min(entry + 8, end - 1), 0] * WIDTH)
            splat = entries[entry, 0]
            x0, x1, y0, y1, first_dx, dy = _window(splats, splat, left, top)
            s = splats[splat]
            a, b, c, opacity = lanes(s[2]), lanes(s[3]) * 2, lanes(s[4]), lanes(s[5])
            red, green, blue, near = lanes(s[6]), lanes(s[7]), lanes(s[8]), lanes(s[9])
            for y in range(y0, y1):
                dx = first_dx
                for x in range(x0, x1):
                    at = ((tile * SIDE + y) * SIDE + x) * PLANES * WIDTH
                    before = load(canvas, at + _LEFT)
                    if some(before > 0):
                        _, weight = _blend(canvas, at, before, opacity, dx * (a * dx + b * dy) + c * dy * dy)
                        store(canvas, at, load(canvas, at) + weight * red)
                        store(canvas, at + WIDTH, load(canvas, at + WIDTH) + weight * green)
                        store(canvas, at + 2 * WIDTH, load(canvas, at + 2 * WIDTH) + weight * blue)
                        store(canvas, at + 3 * WIDTH, load(canvas, at + 3 * WIDTH) + weight * near)
                        store(canvas, at + 4 * WIDTH, load(canvas, at + 4 * WIDTH) + weight)
                    dx -= BLOCK
                dy -= BLOCK


@kernel
def composite_backward(
    bins: Bins, drawn: np.ndarray, canvas: np.ndarray, shares: np.ndarray, tiles: np.ndarray
) -> None:
    """`canvas` holds the image's gradient. With v the derivative by log alpha and g the conic times the offset, a
    share is the sum over the tile of: v, v·g (2), v·g·gᵀ (3), the channels' derivatives (4), and |v·g| (2)."""
    splats, starts, entries, across = bins
    while True:
        tile = claim(tiles)
        if tile >= len(starts) - 2:
            return
        for block in range(tile * SIDE * SIDE, (tile + 1) * SIDE * SIDE):
            at, behind = block * PLANES * WIDTH, lanes(0)
            for plane in range(CHANNELS):
                behind += load(drawn, at + plane * WIDTH) * load(canvas, at + plane * WIDTH)
            store(canvas, at + _LEFT, lanes(1))
            store(canvas, at + _BEHIND, behind)
        left, top, end = tile % across * SIDE, tile // across * SIDE, starts[tile + 1]
        for entry in range(starts[tile], end):
            prefetch(splats, entries[min(entry + 8, end - 1), 0] * WIDTH)
            prefetch(shares, entries[min(entry + 8, end - 1), 1] * WIDTH)
            splat = entries[entry, 0]
            x0, x1, y0, y1, first_dx, dy = _window(splats, splat, left, top)
            s = splats[splat]
            a, b, c, opacity = lanes(s[2]), lanes(s[3]), lanes(s[4]), lanes(s[5])
            red, green, blue, near = lanes(s[6]), lanes(s[7]), lanes(s[8]), lanes(s[9])
            d_log = slope_x = slope_y = xx = xy = yy = d_red = d_green = d_blue = d_near = pull_x = pull_y = lanes(0)
            for y in range(y0, y1):
                dx = first_dx
                for x in range(x0, x1):
                    at = ((tile * SIDE + y) * SIDE + x) * PLANES * WIDTH
                    before = load(canvas, at + _LEFT)
                    if some(before > 0):
                        gx, gy = a * dx + b * dy, b * dx + c * dy
                        alpha, weight = _blend(canvas, at, before, opacity, gx * dx + gy * dy)
                        by_red, by_green = load(canvas, at), load(canvas, at + WIDTH)
                        by_blue, by_near = load(canvas, at + 2 * WIDTH), load(canvas, at + 3 * WIDTH)
                        worth = load(canvas, at + 4 * WIDTH) + red * by_red + green * by_green
                        own = weight * (worth + blue * by_blue + near * by_near)
                        behind = load(canvas, at + _BEHIND) - own
                        store(canvas, at + _BEHIND, behind)
                        v = where((weight > 0) & (alpha < MAX_ALPHA), own - behind * alpha / (1 - alpha), 0)
                        vx, vy = v * gx, v * gy
                        d_log, slope_x, slope_y = d_log + v, slope_x + vx, slope_y + vy
                        xx, xy, yy = xx + vx * gx, xy + vx * gy, yy + vy * gy
                        d_red, d_green = d_red + weight * by_red, d_green + weight * by_green
                        d_blue, d_near = d_blue + weight * by_blue, d_near + weight * by_near
                        pull_x, pull_y = pull_x + absolute(vx), pull_y + absolute(vy)
                    dx -= BLOCK
                dy -= BLOCK
            sums = d_log, slope_x, slope_y, xx, xy, yy, d_red, d_green, d_blue, d_near, pull_x, pull_y
            store(shares, entries[entry, 1] * WIDTH, totals(sums))


@kernel
def exchange(canvas: np.ndarray, image: np.ndarray, to_image: bool) -> None:
    """Copy between a flat canvas and a (CHANNELS, height, width) image whose sides are whole tiles."""
    _, height, width = image.shape
    for row in range(0, height, BLOCK):
        for column in range(0, width, BLOCK):
            tile = row // TILE * (width // TILE) + column // TILE
            block = (tile * SIDE + row // BLOCK % SIDE) * SIDE + column // BLOCK % SIDE
            for plane in range(CHANNELS):
                for y in range(BLOCK):
                    at = (block * PLANES + plane) * WIDTH + y * BLOCK
                    line = image[plane, row + y, column:]
                    if to_image:
                        line[0], line[1], line[2], line[3] = canvas[at], canvas[at + 1], canvas[at + 2], canvas[at + 3]
                    else:
                        canvas[at], canvas[at + 1], canvas[at + 2], canvas[at + 3] = line[0], line[1], line[2], line[3]
