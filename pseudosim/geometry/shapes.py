"""Distances between shapes made of a box, a widened stretch of a path (a band), or both.

A band is never built as a polygon. Its pieces are a rectangle per segment (piece 2i) and, at vertex i, the chord that
closes the outer side of the joint (piece 2i − 1). Any run of pieces has a hull that takes constant time to find, so a
distance is a branch-and-bound search over pairs of runs. The box, if there is one, is the piece before the first.
"""

import math

from pseudosim.compiled import inline, kernel, scratch
from pseudosim.geometry.boxes import BOX, Box, enclosing, extent, load, squared_bound, squared_gap, store, touches
from pseudosim.geometry.paths import ARC, COS, SIN, TURN, X, Y, point_on, segment_at, stretch_hull
from pseudosim.scene.arrays import Floats

# A shape is a row: its hull, its box, its lowest piece, the band's first and last piece, its arcs and half its width.
HULL, BODY = 0, BOX
LOWEST, FIRST, LAST, START, STOP, HALF_WIDTH = range(2 * BOX, 2 * BOX + 6)
SHAPE = 2 * BOX + 6
TOUCH_M = 1e-100  # as a limit, it makes `distance` a test for contact

_RUN = BOX + 2  # a run on the search's stack: its hull and its range of pieces
_PAIR = 2 * _RUN + 1


@inline
def set_box(shape: Floats, box: Box) -> None:
    store(shape, HULL, box)
    store(shape, BODY, box)
    shape[LOWEST], shape[FIRST], shape[LAST] = -1, 0, -1


@kernel
def set_band(shape: Floats, path: Floats, first: int, last: int, start: float, stop: float, half_width: float) -> None:
    """The band between two arc lengths, with flat ends. Arcs outside `first..last` continue the end segments."""
    low, high = segment_at(path, first, last, start), segment_at(path, first, last, stop)
    if high > low and path[high, ARC] >= stop:
        high -= 1
    shape[LOWEST], shape[FIRST], shape[LAST] = 2 * low, 2 * low, 2 * high
    shape[START], shape[STOP], shape[HALF_WIDTH] = start, stop, half_width
    store(shape, HULL, _run_hull(path, shape, 2 * low, 2 * high))


@inline
def add_box(shape: Floats, box: Box) -> None:
    store(shape, HULL, enclosing(load(shape, HULL), box))
    store(shape, BODY, box)
    shape[LOWEST] = shape[FIRST] - 1


@kernel
def _run_hull(path: Floats, shape: Floats, low: int, high: int) -> Box:
    """A box around pieces `low..high`; for one piece, the piece itself."""
    if high < shape[FIRST]:
        return load(shape, BODY)
    half_width = shape[HALF_WIDTH]
    begin, end = (low + 1) >> 1, (high >> 1) + 1
    if low == high and low & 1:
        return _joint(path[begin - 1], path[begin], half_width)
    start = shape[START] if low == shape[FIRST] else path[begin, ARC]
    stop = shape[STOP] if high == shape[LAST] else path[end, ARC]
    if low == high:
        x, y = point_on(path, begin, (start + stop) / 2)
        return Box(x, y, path[begin, COS], path[begin, SIN], (stop - start) / 2, half_width)
    x0, y0 = point_on(path, begin, start)
    x1, y1 = point_on(path, end - 1, stop)
    line = stretch_hull(x0, y0, x1, y1, stop - start)
    swing = min(path[(high + 1) >> 1, TURN] - path[low >> 1, TURN] + 1e-5, 1.0) if stop - start > 1e-3 else 1.0
    return Box(line.x, line.y, line.cos, line.sin, line.half_length + half_width * swing, line.half_width + half_width)


@inline
def _joint(before: Floats, vertex: Floats, half_width: float) -> Box:
    cos, sin = before[COS] + vertex[COS], before[SIN] + vertex[SIN]
    norm = math.sqrt(cos * cos + sin * sin)
    if norm < 1e-6:  # the path doubles back
        return Box(vertex[X], vertex[Y], vertex[COS], vertex[SIN], 0.0, half_width)
    turn = before[COS] * vertex[SIN] - before[SIN] * vertex[COS]
    outward = -half_width / 2 if turn > 0.0 else half_width / 2
    x, y = vertex[X] - outward * sin, vertex[Y] + outward * cos
    return Box(x, y, cos / norm, sin / norm, half_width * abs(turn) / norm, 0.0)


@inline
def _core(shape: Floats, hull: Box, low: int, high: int) -> Box:
    """A box that lies within the run, or one with a negative side."""
    if low == high:
        return hull
    if low < shape[FIRST]:
        return load(shape, BODY)
    half_width = shape[HALF_WIDTH]
    bulge = hull.half_width - half_width
    return Box(hull.x, hull.y, hull.cos, hull.sin, hull.half_length - 3 * half_width - bulge, 0.9 * half_width - bulge)


@inline
def _last_of_first_half(shape: Floats, low: int, high: int) -> int:
    """The box and the two ends are split off first: the nearest point nearly always lies on one of them."""
    if low < shape[FIRST]:
        return low
    if high == shape[LAST]:
        return high - 1
    return low if low == shape[FIRST] else (low + high) >> 1


@inline
def _store_run(row: Floats, at: int, hull: Box, low: int, high: int) -> None:
    store(row, at, hull)
    row[at + BOX], row[at + BOX + 1] = low, high


@inline
def distance(path_a: Floats, a: Floats, path_b: Floats, b: Floats, limit: float) -> float:
    """The distance between two shapes, or infinity if it is not below `limit`. A plain box takes any path."""
    bound = squared_bound(load(a, HULL), load(b, HULL))
    return _search(path_a, a, path_b, b, bound, limit * limit) if bound < limit * limit else math.inf


@inline
def meets(path_a: Floats, a: Floats, path_b: Floats, b: Floats) -> bool:
    return distance(path_a, a, path_b, b, TOUCH_M) == 0.0


@kernel
def _search(path_a: Floats, a: Floats, path_b: Floats, b: Floats, bound: float, squared_limit: float) -> float:
    best = squared_limit
    pending = scratch(72, _PAIR)
    _store_run(pending[0], 0, load(a, HULL), int(a[LOWEST]), int(a[LAST]))
    _store_run(pending[0], _RUN, load(b, HULL), int(b[LOWEST]), int(b[LAST]))
    pending[0, -1] = bound
    count = 1
    while count:
        count -= 1
        pair = pending[count]
        if pair[-1] >= best:
            continue
        hull_a, low_a, high_a = load(pair, 0), int(pair[BOX]), int(pair[BOX + 1])
        hull_b, low_b, high_b = load(pair, _RUN), int(pair[_RUN + BOX]), int(pair[_RUN + BOX + 1])
        if pair[-1] == 0.0:
            core_a, core_b = _core(a, hull_a, low_a, high_a), _core(b, hull_b, low_b, high_b)
            solid = min(core_a.half_length, core_a.half_width, core_b.half_length, core_b.half_width) >= 0.0
            if solid and touches(core_a, core_b):
                return 0.0
        if low_a == high_a and low_b == high_b:
            best = min(best, squared_gap(hull_a, hull_b))
            continue
        if low_b == high_b or (low_a < high_a and hull_a.half_length >= hull_b.half_length):
            path, shape, at, low, high = path_a, a, 0, low_a, high_a
            other, other_low, other_high = hull_b, low_b, high_b
        else:
            path, shape, at, low, high = path_b, b, _RUN, low_b, high_b
            other, other_low, other_high = hull_a, low_a, high_a
        middle = _last_of_first_half(shape, low, high)
        early, late = _run_hull(path, shape, low, middle), _run_hull(path, shape, middle + 1, high)
        early_bound, late_bound = squared_bound(early, other), squared_bound(late, other)
        on_top = int(early_bound <= late_bound)
        first, second = pending[count + on_top], pending[count + 1 - on_top]
        _store_run(first, at, early, low, middle)
        _store_run(second, at, late, middle + 1, high)
        _store_run(first, _RUN - at, other, other_low, other_high)
        _store_run(second, _RUN - at, other, other_low, other_high)
        first[-1], second[-1] = early_bound, late_bound
        count += 2
    return math.sqrt(best) if best < squared_limit else math.inf


@kernel
def middle_y(path: Floats, shape: Floats) -> float:
    """The middle of the shape's range of y."""
    bottom, top = math.inf, -math.inf
    for piece in range(int(shape[LOWEST]), int(shape[LAST]) + 1):
        box = _run_hull(path, shape, piece, piece)
        _, half_height = extent(box)
        bottom, top = min(bottom, box.y - half_height), max(top, box.y + half_height)
    return (bottom + top) / 2
