"""Breadth-first search with nuPlan's tie-breaking."""

from collections.abc import Callable, Iterator
from typing import NamedTuple


class Level(NamedTuple):
    """nuPlan keeps no visited set, so its queue can grow without bound. Only two orders of it ever matter."""

    by_first: list[int]  # by first occurrence, which decides what is reached first
    by_last: list[int]  # by last occurrence, which decides the parents
    parents: tuple[dict[int, int], ...]

    def path_to(self, node: int) -> list[int]:
        path = [node]
        for parent_of in reversed(self.parents):
            path.append(parent_of[path[-1]])
        return path[::-1]


def levels(start: int, neighbours: Callable[[int], list[int]]) -> Iterator[Level]:
    """The nodes at each depth, from the start itself on. Endless on a graph with a loop."""
    level = Level([start], [start], ())
    while level.by_first:
        yield level
        parent_of: dict[int, int] = {}
        for node in level.by_last:
            for child in neighbours(node):
                parent_of.pop(child, None)
                parent_of[child] = node
        by_first = list(dict.fromkeys(child for node in level.by_first for child in neighbours(node)))
        level = Level(by_first, list(parent_of), (*level.parents, parent_of))
