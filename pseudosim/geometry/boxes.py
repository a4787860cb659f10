"""Oriented rectangles. One of zero width is a line segment."""

import math
from typing import NamedTuple

from pseudosim.compiled import inline
from pseudosim.scene.arrays import Floats

BOX = 6  # a box's numbers, when it is stored in an array


class Box(NamedTuple):
    x: float
    y: float
    cos: float
    sin: float
    half_length: float
    half_width: float


@inline
def load(row: Floats, at: int) -> Box:
    return Box(row[at], row[at + 1], row[at + 2], row[at + 3], row[at + 4], row[at + 5])


@inline
def store(row: Floats, at: int, box: Box) -> None:
    row[at], row[at + 1], row[at + 2], row[at + 3], row[at + 4], row[at + 5] = box


@inline
def wrapped(angle: float) -> float:
    return angle if -math.pi <= angle <= math.pi else angle - math.tau * math.floor(angle / math.tau + 0.5)


@inline
def advanced(box: Box, metres: float) -> Box:
    return Box(box.x + metres * box.cos, box.y + metres * box.sin, box.cos, box.sin, box.half_length, box.half_width)


@inline
def corner(box: Box, index: int) -> tuple[float, float]:
    """Front left, rear left, rear right, front right."""
    along = box.half_length if index == 0 or index == 3 else -box.half_length
    across = box.half_width if index < 2 else -box.half_width
    return box.x + along * box.cos - across * box.sin, box.y + along * box.sin + across * box.cos


@inline
def seen_from(frame: Box, box: Box) -> Box:
    """`box` in the frame whose origin and x axis are those of `frame`."""
    dx, dy = box.x - frame.x, box.y - frame.y
    return Box(
        dx * frame.cos + dy * frame.sin,
        dy * frame.cos - dx * frame.sin,
        box.cos * frame.cos + box.sin * frame.sin,
        box.sin * frame.cos - box.cos * frame.sin,
        box.half_length,
        box.half_width,
    )


@inline
def extent(box: Box) -> tuple[float, float]:
    """Half the sides of the axis-aligned rectangle around the box."""
    cos, sin = abs(box.cos), abs(box.sin)
    return box.half_length * cos + box.half_width * sin, box.half_length * sin + box.half_width * cos


@inline
def squared_reach(box: Box, x: float, y: float) -> float:
    """Squared distance to a point given in the box's own frame."""
    return max(abs(x) - box.half_length, 0.0) ** 2 + max(abs(y) - box.half_width, 0.0) ** 2


@inline
def _squared_clearance(a: Box, b: Box) -> float:
    local = seen_from(a, b)
    along, across = extent(local)
    return max(abs(local.x) - along - a.half_length, 0.0) ** 2 + max(abs(local.y) - across - a.half_width, 0.0) ** 2


@inline
def squared_bound(a: Box, b: Box) -> float:
    """At most the squared distance, and zero exactly when the boxes touch."""
    return max(_squared_clearance(a, b), _squared_clearance(b, a))


@inline
def touches(a: Box, b: Box) -> bool:
    return _squared_clearance(a, b) == 0.0 and _squared_clearance(b, a) == 0.0


@inline
def _squared_to_corners(a: Box, b: Box) -> float:
    local = seen_from(a, b)
    nearest = math.inf
    for index in range(4):
        x, y = corner(local, index)
        nearest = min(nearest, squared_reach(a, x, y))
    return nearest


@inline
def squared_gap(a: Box, b: Box) -> float:
    """Squared distance between boxes that do not touch."""
    return min(_squared_to_corners(a, b), _squared_to_corners(b, a))


@inline
def enclosing(hull: Box, box: Box) -> Box:
    """`hull`, grown along its own axes until it holds `box`."""
    local = seen_from(hull, box)
    along, across = extent(local)
    back, front = min(-hull.half_length, local.x - along), max(hull.half_length, local.x + along)
    right, left = min(-hull.half_width, local.y - across), max(hull.half_width, local.y + across)
    x, y = (back + front) / 2, (right + left) / 2
    return Box(
        hull.x + x * hull.cos - y * hull.sin,
        hull.y + x * hull.sin + y * hull.cos,
        hull.cos,
        hull.sin,
        (front - back) / 2,
        (left - right) / 2,
    )
