"""Polylines measured by arc length. Many share one array of vertices; each is a range `first..last` of its rows."""

import math

import numpy as np

from pseudosim.compiled import builder, inline, kernel, scratch
from pseudosim.geometry.boxes import Box, seen_from, squared_reach, wrapped
from pseudosim.scene.arrays import Floats, Ints, Ragged

# A vertex. HEADING is unwrapped and is what poses interpolate; COS and SIN give the segment that leaves the vertex.
# TURN sums how much that direction has changed since the path began.
X, Y, HEADING, ARC, COS, SIN, TURN = range(7)
COLUMNS = 7
COINCIDENT_M = 1e-8


def make_paths(lines: Ragged) -> Ragged:
    """Paths along (P, 2) lines, without repeated points. A line that is one point gets it twice."""
    return Ragged(*_make_paths(np.ascontiguousarray(lines.values, np.float64), lines.offsets.astype(np.int64)))


@builder
def _make_paths(points: Floats, offsets: Ints) -> tuple[Floats, Ints]:
    path = np.zeros((len(points) + 2 * len(offsets), COLUMNS))
    starts = np.zeros(len(offsets), np.int64)
    for line in range(len(offsets) - 1):
        first = starts[line]
        starts[line + 1] = first + write_line(path[first:], points[offsets[line] : offsets[line + 1]])
        measure(path[first : starts[line + 1]])
    return path[: starts[-1]], starts


@kernel
def write_line(path: Floats, points: Floats) -> int:
    """Write X, Y and HEADING at the start of `path`, and return how many vertices that took: at least two."""
    count = 0
    for point in points:
        if count:
            dx, dy = point[0] - path[count - 1, X], point[1] - path[count - 1, Y]
            if dx * dx + dy * dy <= COINCIDENT_M**2:
                continue
            path[count - 1, HEADING] = path[count, HEADING] = math.atan2(dy, dx)
        path[count, X], path[count, Y] = point[0], point[1]
        count += 1
    if count < 2:
        path[1, X], path[1, Y], path[0, HEADING], path[1, HEADING] = path[0, X], path[0, Y], 0.0, 0.0
    return max(count, 2)


@kernel
def measure(path: Floats) -> None:
    """Fill in one path from its X, Y and HEADING."""
    path[0, ARC] = path[0, TURN] = 0.0
    for vertex in range(len(path) - 1):
        here, following = path[vertex], path[vertex + 1]
        dx, dy = following[X] - here[X], following[Y] - here[Y]
        length = math.sqrt(dx * dx + dy * dy)
        if length > COINCIDENT_M:
            here[COS], here[SIN] = dx / length, dy / length
        else:
            here[COS], here[SIN] = math.cos(here[HEADING]), math.sin(here[HEADING])
        if vertex > 0:
            before = path[vertex - 1]
            here[TURN] = before[TURN] + abs(here[COS] - before[COS]) + abs(here[SIN] - before[SIN])
        following[HEADING] = here[HEADING] + wrapped(following[HEADING] - here[HEADING])
        following[ARC] = here[ARC] + length
        following[COS], following[SIN], following[TURN] = here[COS], here[SIN], here[TURN]


@inline
def segment_at(path: Floats, first: int, last: int, arc: float) -> int:
    """The vertex, before `last`, that begins the segment holding `arc`."""
    low, high = first, last
    span = path[last, ARC] - path[first, ARC]
    if 0.0 <= arc - path[first, ARC] < span:  # vertices are nearly always evenly spaced, so guess first
        guess = min(first + int((arc - path[first, ARC]) / span * (last - first)), last - 1)
        if path[guess, ARC] <= arc < path[guess + 1, ARC]:
            return guess
    while high - low > 1:
        middle = (low + high) >> 1
        if path[middle, ARC] <= arc:
            low = middle
        else:
            high = middle
    return low


@inline
def point_on(path: Floats, segment: int, arc: float) -> tuple[float, float]:
    along = arc - path[segment, ARC]
    return path[segment, X] + along * path[segment, COS], path[segment, Y] + along * path[segment, SIN]


@inline
def pose_at(path: Floats, first: int, last: int, arc: float) -> tuple[float, float, float]:
    """x, y and unwrapped heading, held at the ends."""
    arc = min(max(arc, path[first, ARC]), path[last, ARC])
    segment = segment_at(path, first, last, arc)
    x, y = point_on(path, segment, arc)
    length = path[segment + 1, ARC] - path[segment, ARC]
    share = (arc - path[segment, ARC]) / length if length > 0.0 else 0.0
    return x, y, path[segment, HEADING] + share * (path[segment + 1, HEADING] - path[segment, HEADING])


@inline
def stretch_hull(x0: float, y0: float, x1: float, y1: float, length: float) -> Box:
    """A box around any curve of this length between two points: it cannot leave the ellipse with them as foci."""
    dx, dy = x1 - x0, y1 - y0
    squared_chord = dx * dx + dy * dy
    cos, sin = 1.0, 0.0
    if squared_chord > 0.0:
        scale = 1.0 / math.sqrt(squared_chord)
        cos, sin = dx * scale, dy * scale
    # The margins cover rounding at map coordinates of millions of metres.
    bulge = math.sqrt(max(length * length - squared_chord, 0.0) + 1e-8 * length) / 2
    return Box(x0 + dx / 2, y0 + dy / 2, cos, sin, length / 2 + 1e-7, bulge + 1e-7)


@inline
def _squared_bound(path: Floats, low: int, high: int, x: float, y: float) -> float:
    hull = stretch_hull(path[low, X], path[low, Y], path[high, X], path[high, Y], path[high, ARC] - path[low, ARC])
    local = seen_from(hull, Box(x, y, 1.0, 0.0, 0.0, 0.0))
    return squared_reach(hull, local.x, local.y)


@kernel
def project(path: Floats, x: float, y: float, limit: float) -> tuple[float, float]:
    """Arc length of the nearest point of one path, the first on a tie, and its distance.

    The distance is infinite if it exceeds `limit`, which is found sooner.
    """
    best, best_arc = limit * limit, math.inf
    pending = scratch(64, 3)
    pending[0, 0], pending[0, 1], pending[0, 2] = 0, len(path) - 1, 0.0
    count = 1
    while count:
        count -= 1
        low, high = int(pending[count, 0]), int(pending[count, 1])
        if pending[count, 2] > best:
            continue
        if high - low <= 8:
            for segment in range(low, high):
                vertex = path[segment]
                dx, dy = x - vertex[X], y - vertex[Y]
                along = min(max(dx * vertex[COS] + dy * vertex[SIN], 0.0), path[segment + 1, ARC] - vertex[ARC])
                squared = (dx - along * vertex[COS]) ** 2 + (dy - along * vertex[SIN]) ** 2
                if squared < best or (squared == best and vertex[ARC] + along < best_arc):
                    best, best_arc = squared, vertex[ARC] + along
            continue
        middle = (low + high) >> 1
        early, late = _squared_bound(path, low, middle, x, y), _squared_bound(path, middle, high, x, y)
        near, far = (count + 1, count) if early <= late else (count, count + 1)
        pending[near, 0], pending[near, 1], pending[near, 2] = low, middle, early
        pending[far, 0], pending[far, 1], pending[far, 2] = middle, high, late
        count += 2
    return (best_arc, math.sqrt(best)) if best_arc < math.inf else (0.0, math.inf)
