"""A `RoadMap` from lane segments, shaped so that NAVSIM's rules mean on it what they mean on nuPlan's maps."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from pseudosim.datasets.derive.lanes import Connector, LaneGraph, Segment
from pseudosim.datasets.derive.lines import arc_lengths, end_headings, smoothed
from pseudosim.scene.arrays import Floats, Ints, Ragged, Shapes
from pseudosim.scene.poses import box_corners
from pseudosim.scene.road import AreaKind, Areas, Lanes, Network, RoadMap

SEAM_M = 0.05  # neighbouring polygons rarely meet exactly, and a corner in the gap would be off the road
JUNCTION_GAP_M = 2.0  # half the widest gap between connectors that still belongs to the intersection
SHOULDER_M = 1.0  # around junctions, where a map has no drivable areas: a turning car is wider than its lane
STOP_LINE_M = 0.5
SMOOTHING = 4  # vertices to each side: kinks in drawn lines would fail the comfort bounds
MAX_LANES_KM = 10_000  # in all; each takes 64 kB


@dataclass(frozen=True, eq=False)
class DerivedMap:
    road: RoadMap
    lanes_of: dict[str, list[int]]  # by segment, the lanes that it became part of
    entry_widths: Floats  # by lane

    def with_lights(self, segments: Iterable[str]) -> RoadMap:
        """With a stop line before each connector that passes one of these segments."""
        lanes, areas = self.road.lanes, self.road.areas
        lit = sorted({lane for name in segments for lane in self.lanes_of[name] if lanes.is_connector[lane]})
        if not lit:
            return self.road
        layers = {kind: list(areas.polygons[areas.kind == kind]) for kind in AreaKind}
        layers[AreaKind.STOP_LINE][:0] = [_stop_line(lanes.baselines[lane], self.entry_widths[lane]) for lane in lit]
        areas = _joined(layers)
        stop_lines = np.column_stack([lit, np.searchsorted(areas.kind, AreaKind.STOP_LINE) + np.arange(len(lit))])
        return replace(self.road, lanes=replace(lanes, stop_lines=stop_lines), areas=areas)


def build_road(
    name: str,
    segments: Sequence[Segment],
    drivable: Sequence[shapely.Polygon] = (),
    areas: Mapping[AreaKind, Sequence[shapely.Polygon]] | None = None,
) -> DerivedMap:
    check_length(segments)
    graph = LaneGraph(segments)
    plain_blocks, connectors = graph.blocks(), graph.connectors()
    plain = [lane for block in plain_blocks for lane in block]
    chains = [[segments[index] for index in chain] for chain in (*plain, *(way.segments for way in connectors))]
    lane_of = {index: number for number, lane in enumerate(plain) for index in lane}
    links = _links(graph, plain, connectors, lane_of)

    block = [number for number, lanes in enumerate(plain_blocks) for _ in lanes]
    between: dict[object, int] = {}
    for way in connectors:
        ends = (
            way
            if way.source is None or way.target is None
            else (block[lane_of[way.source]], block[lane_of[way.target]])
        )
        block.append(between.setdefault(ends, len(plain_blocks) + len(between)))

    polygons = _valid([_outline(chain) for chain in chains])
    is_connector = np.arange(len(chains)) >= len(plain)
    lanes = Lanes(
        ids=_distinct([chain[0].id for chain in chains]),
        polygons=polygons,
        is_connector=is_connector,
        links=links,
        block=np.array(block, np.int64),
        baselines=Ragged.of([_baseline(chain) for chain in chains], np.empty((0, 2))),
        speed_limit=np.array([np.fmin.reduce([part.speed_limit for part in chain]) for chain in chains], np.float64),
        stop_lines=np.empty((0, 2), np.int64),
    )
    lanes_of = defaultdict(list)
    for number, chain in enumerate(chains):
        for part in chain:
            lanes_of[part.id].append(number)
    blocks = _blocks(lanes, len(plain_blocks), len(between))
    road = RoadMap(name, lanes, blocks, _areas(polygons, is_connector, drivable, areas or {}))
    return DerivedMap(
        road, dict(lanes_of), np.array([math.dist(chain[0].left[0], chain[0].right[0]) for chain in chains])
    )


def check_length(segments: Sequence[Segment]) -> None:
    if (length_km := sum(arc_lengths(segment.left)[-1] for segment in segments) / 1000) > MAX_LANES_KM:
        raise ValueError(
            f"its lanes are {length_km:,.0f} km long, and the limit is {MAX_LANES_KM:,}; are they in metres?"
        )


def _links(graph: LaneGraph, plain: list[list[int]], connectors: list[Connector], lane_of: dict[int, int]) -> Ints:
    links = [
        (number, lane_of[index])
        for number, lane in enumerate(plain)
        for index in graph.after[lane[-1]]
        if index in lane_of
    ]
    for number, way in enumerate(connectors, len(plain)):
        if way.source is not None:
            links.append((lane_of[way.source], number))
        if way.target is not None:
            links.append((number, lane_of[way.target]))
    return np.array(links, np.int64).reshape(-1, 2)


def _distinct(names: list[str]) -> np.ndarray:
    """Connectors that begin with the same segment are told apart by a suffix."""
    seen: dict[str, int] = defaultdict(int)
    ids = []
    for name in names:
        seen[name] += 1
        ids.append(name if seen[name] == 1 else f"{name}/{seen[name]}")
    return np.array(ids, str)


def _valid(shapes: Sequence[shapely.Polygon] | Shapes) -> Shapes:
    return shapely.make_valid(np.array(shapes, object), method="structure", keep_collapsed=False)


def _outline(chain: Sequence[Segment]) -> shapely.Geometry:
    ring = np.concatenate([*(part.left for part in chain), *(part.right[::-1] for part in reversed(chain))])
    return shapely.polygons(ring)


def _baseline(chain: Sequence[Segment]) -> Floats:
    return smoothed(np.concatenate([chain[0].line[:1], *(part.line[1:] for part in chain)]), SMOOTHING)


def _stop_line(baseline: Floats, width: float) -> shapely.Polygon:
    pose = np.r_[baseline[0], end_headings(baseline)[0]]
    return shapely.Polygon(box_corners(pose, STOP_LINE_M, width))


def _closed(shapes: Shapes, gap: float) -> shapely.Geometry:
    """The union, with gaps of up to twice `gap` filled."""
    grown = shapely.union_all(shapely.buffer(shapes, gap, join_style="mitre"))
    return shapely.buffer(grown, -gap, join_style="mitre")


def unions(groups: Ragged) -> Shapes:
    """One shape for each row of shapes."""
    rows = (groups[row] for row in range(len(groups)))
    return np.array([shapes[0] if len(shapes) == 1 else shapely.union_all(shapes) for shapes in rows], object)


def _pieces(shape: shapely.Geometry) -> list[shapely.Polygon]:
    return [part for part in shapely.get_parts(shape) if part.area > 0]


def _blocks(lanes: Lanes, plain: int, joining: int) -> Network:
    grown = Ragged.grouped(lanes.block, shapely.buffer(lanes.polygons, SEAM_M, join_style="mitre"), plain + joining)
    links = np.unique(lanes.block[lanes.links], axis=0)
    numbers = np.arange(plain + joining)
    polygons = shapely.buffer(unions(grown), -SEAM_M, join_style="mitre")
    return Network(numbers.astype(str), polygons, numbers >= plain, links[links[:, 0] != links[:, 1]])


def _areas(
    lanes: Shapes,
    is_connector: np.ndarray,
    drivable: Sequence[shapely.Polygon],
    given: Mapping[AreaKind, Sequence[shapely.Polygon]],
) -> Areas:
    """The scorer tests each polygon alone and skips connectors, so all drivable ground is also one car park."""
    layers = {kind: list(given.get(kind, ())) for kind in AreaKind}
    junctions = np.array(_pieces(_closed(lanes[is_connector], JUNCTION_GAP_M)), object)
    junctions = shapely.union_all(
        shapely.polygons(shapely.get_exterior_ring(junctions)) if len(drivable) else junctions
    )
    ground = _closed(
        np.concatenate([lanes, _valid(drivable if len(drivable) else [junctions.buffer(SHOULDER_M)])]), SEAM_M
    )
    layers[AreaKind.INTERSECTION] = layers[AreaKind.INTERSECTION] or _pieces(shapely.intersection(junctions, ground))
    layers[AreaKind.CARPARK] += _pieces(ground)
    return _joined(layers)


def _joined(layers: Mapping[AreaKind, Sequence[shapely.Polygon]]) -> Areas:
    return Areas(
        ids=np.array([f"{kind.name.lower()}-{n}" for kind, layer in layers.items() for n in range(len(layer))], str),
        polygons=np.array([polygon for layer in layers.values() for polygon in layer], object),
        kind=np.repeat(np.array(list(layers), np.int64), [len(layer) for layer in layers.values()]),
    )
