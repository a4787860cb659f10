"""From a map's short lane segments to nuPlan's long lanes, side by side in blocks and joined by connectors.

Length matters: NAVSIM's reactive vehicles stop at the end of the lane that they start on.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np
import shapely

from pseudosim.datasets.derive.lines import end_headings, midway
from pseudosim.scene.arrays import Floats, Shapes
from pseudosim.scene.poses import wrap

SPACING_M = 0.25  # of centre line vertices, as in nuPlan
SIDE_GAP_M = 2.2  # lanes with a bicycle lane between them still lie side by side
FORK_GAP_M = 6.0  # a fork whose branches end this close is a turn pocket, not a parting of roads
PARALLEL = np.radians(30)
PATHS_PER_ENTRY = 32


@dataclass(frozen=True, eq=False)
class Segment:
    """A piece of a lane. Its edges run in driving direction; successors that the map lacks are ignored."""

    id: str
    left: Floats  # (P, 2)
    right: Floats  # (Q, 2)
    successors: tuple[str, ...]
    junction: bool = False
    speed_limit: float = np.nan
    centre: Floats | None = None  # by default midway between the edges

    @cached_property
    def line(self) -> Floats:
        return midway((self.left, self.right) if self.centre is None else (self.centre,), SPACING_M)


class Connector(NamedTuple):
    """One way through a junction. Its ends are None at the rim of the map."""

    source: int | None
    segments: tuple[int, ...]
    target: int | None


class LaneGraph:
    def __init__(self, segments: Sequence[Segment]) -> None:
        self.segments = segments
        index_of = {segment.id: index for index, segment in enumerate(segments)}
        self.after = [
            [index_of[name] for name in dict.fromkeys(segment.successors) if name in index_of and name != segment.id]
            for segment in segments
        ]
        self.before: list[list[int]] = [[] for _ in segments]
        for index, successors in enumerate(self.after):
            for successor in successors:
                self.before[successor].append(index)
        self.plain = [index for index, segment in enumerate(segments) if not segment.junction]

    def blocks(self) -> list[list[list[int]]]:
        """Per block, its lanes; per lane, its segments in driving order."""
        groups = components(self.plain, [*self._side_by_side(), *self._forks()])
        group_of = {index: number for number, group in enumerate(groups) for index in group}
        following = {}
        for number, group in enumerate(groups):
            if all(self._continues(index) for index in group):
                successors = sorted(self.after[index][0] for index in group)
                if successors == groups[group_of[successors[0]]] != group:
                    following[number] = group_of[successors[0]]
        blocks, used = [], set()
        heads = sorted(set(range(len(groups))) - set(following.values()))
        for number in [*heads, *range(len(groups))]:  # a ring road has no head
            if number not in used:
                used.add(number)
                lanes = [[index] for index in groups[number]]
                while number in following and following[number] not in used:
                    number = following[number]
                    used.add(number)
                    for lane in lanes:
                        lane.append(self.after[lane[-1]][0])
                blocks.append(lanes)
        return blocks

    def connectors(self) -> list[Connector]:
        found = []
        for index, segment in enumerate(self.segments):
            if segment.junction:
                entries = [source for source in self.before[index] if not self.segments[source].junction]
                for source in entries if self.before[index] else [None]:
                    found += [Connector(source, *way) for way in islice(self._ways((index,)), PATHS_PER_ENTRY)]
        reached = {index for connector in found for index in connector.segments}
        stray = [index for index, segment in enumerate(self.segments) if segment.junction and index not in reached]
        return found + [Connector(None, (index,), None) for index in stray]

    def _ways(self, first: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], int | None]]:
        """Every way from here out of the junction, shortest first."""
        queue = [first]
        for path in islice(queue, 64 * PATHS_PER_ENTRY):
            successors = [index for index in self.after[path[-1]] if index not in path]
            if not successors:
                yield path, None
            for index in successors:
                if self.segments[index].junction:
                    queue.append((*path, index))
                else:
                    yield path, index

    def _continues(self, index: int) -> bool:
        if len(self.after[index]) != 1 or len(self.before[self.after[index][0]]) != 1:
            return False
        here, there = self.segments[index], self.segments[self.after[index][0]]
        return not there.junction and np.array_equal(here.speed_limit, there.speed_limit, equal_nan=True)

    def _side_by_side(self) -> Iterator[tuple[int, int]]:
        """Pairs whose facing edges run together, the same way, for most of the shorter one."""
        segments = [self.segments[index] for index in self.plain]
        lefts = np.array([shapely.linestrings(segment.left) for segment in segments], object)
        rights = np.array([shapely.linestrings(segment.right) for segment in segments], object)
        one, other = shapely.STRtree(rights).query(lefts, "dwithin", SIDE_GAP_M)
        left, right = lefts[one, None], rights[other, None]
        short, long = np.where(shapely.length(left) <= shapely.length(right), [left, right], [right, left])
        distances = np.linspace(0.1, 0.9, 5) * shapely.length(short)
        points = shapely.line_interpolate_point(short, distances)
        nearest = shapely.line_locate_point(long, points)
        turn = wrap(_headings(short, distances) - _headings(long, nearest))
        together = (nearest > 0) & (nearest < shapely.length(long)) & (shapely.distance(long, points) < SIDE_GAP_M)
        for pair in np.flatnonzero((together & (np.abs(turn) < PARALLEL)).mean(axis=1) > 0.5):
            yield self.plain[one[pair]], self.plain[other[pair]]

    def _forks(self) -> Iterator[tuple[int, int]]:
        """Pairs that split from one lane or merge into one and otherwise run side by side."""
        for neighbours, far in ((self.after, -1), (self.before, 0)):
            for branches in neighbours:
                for one, other in combinations([index for index in branches if not self.segments[index].junction], 2):
                    a, b = self.segments[one].line, self.segments[other].line
                    turn = wrap(end_headings(a) - end_headings(b))[far]
                    if np.hypot(*(a[far] - b[far])) < FORK_GAP_M and abs(turn) < PARALLEL:
                        yield one, other


def _headings(lines: Shapes, distances: Floats) -> Floats:
    ahead, behind = (shapely.line_interpolate_point(lines, np.maximum(distances + reach, 0)) for reach in (1, -1))
    return np.arctan2(shapely.get_y(ahead) - shapely.get_y(behind), shapely.get_x(ahead) - shapely.get_x(behind))


def components(nodes: Iterable[int], pairs: Iterable[tuple[int, int]]) -> list[list[int]]:
    """The connected groups, each ascending."""
    parent = {node: node for node in nodes}

    def root(node: int) -> int:
        while parent[node] != node:
            parent[node] = node = parent[parent[node]]
        return node

    for one, other in pairs:
        parent[root(one)] = root(other)
    groups = defaultdict(list)
    for node in sorted(parent):
        groups[root(node)].append(node)
    return list(groups.values())
