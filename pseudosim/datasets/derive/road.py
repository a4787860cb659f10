"""A `RoadMap` from lane segments, shaped so that NAVSIM's rules mean on it what they mean on nuPlan's maps."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import shapely

from pseudosim.datasets.derive.lanes import Connector, LaneGraph, Segment
from pseudosim.datasets.derive.lines import end_headings, smoothed
from pseudosim.scene.arrays import Floats, Ints, Ragged, Shapes
from pseudosim.scene.poses import box_corners
from pseudosim.scene.road import AreaKind, Areas, Lanes, Network, RoadMap

SEAM_M = 0.05  # neighbouring polygons rarely meet exactly, and a corner in the gap would be off the road
JUNCTION_GAP_M = 2.0  # half the widest gap between connectors that still belongs to the intersection
SHOULDER_M = 1.0  # around junctions, where a map has no drivable areas: a turning car is wider than its lane
STOP_LINE_M = 0.5
SMOOTHING = 4  # vertices to each side: kinks in drawn lines would fail the comfort bounds


def build_road(
    name: str,
    segments: Sequence[Segment],
    drivable: Sequence[shapely.Polygon] = (),
    areas: Mapping[AreaKind, Sequence[shapely.Polygon]] | None = None,
) -> tuple[RoadMap, dict[str, list[int]]]:
    """The map, and for each segment the lanes that it became part of."""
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

    polygons = np.array([_outline(chain) for chain in chains], object)
    baselines = [_baseline(chain) for chain in chains]
    is_connector = np.arange(len(chains)) >= len(plain)
    signalled = [lane for lane in np.flatnonzero(is_connector) if any(part.signalled for part in chains[lane])]
    stop_lines = [_stop_line(chains[lane][0], baselines[lane]) for lane in signalled]
    all_areas = _areas(polygons, is_connector, drivable, stop_lines, areas or {})
    first_stop = np.searchsorted(all_areas.kind, AreaKind.STOP_LINE)
    lanes = Lanes(
        ids=_distinct([chain[0].id for chain in chains]),
        polygons=polygons,
        is_connector=is_connector,
        links=links,
        block=np.array(block, np.int64),
        baselines=Ragged.of(baselines, np.empty((0, 2))),
        speed_limit=np.array([np.fmin.reduce([part.speed_limit for part in chain]) for chain in chains], np.float64),
        stop_lines=np.c_[np.array(signalled, np.int64), first_stop + np.arange(len(signalled))],
    )
    lanes_of = defaultdict(list)
    for number, chain in enumerate(chains):
        for part in chain:
            lanes_of[part.id].append(number)
    return RoadMap(name, lanes, _blocks(lanes, len(plain_blocks), len(between)), all_areas), dict(lanes_of)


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
    return _valid([shapely.Polygon(ring)])[0]


def _baseline(chain: Sequence[Segment]) -> Floats:
    return smoothed(np.concatenate([chain[0].line[:1], *(part.line[1:] for part in chain)]), SMOOTHING)


def _stop_line(first: Segment, baseline: Floats) -> shapely.Polygon:
    pose = np.r_[baseline[0], end_headings(baseline)[0]]
    return shapely.Polygon(box_corners(pose, STOP_LINE_M, float(np.hypot(*(first.left[0] - first.right[0])))))


def _closed(shapes: Shapes, gap: float) -> shapely.Geometry:
    """The union, with gaps of up to twice `gap` filled."""
    grown = shapely.union_all(shapely.buffer(shapes, gap, join_style="mitre"))
    return shapely.buffer(grown, -gap, join_style="mitre")


def _pieces(shape: shapely.Geometry) -> list[shapely.Polygon]:
    return [part for part in shapely.get_parts(shape) if part.area > 0]


def _blocks(lanes: Lanes, plain: int, joining: int) -> Network:
    members = Ragged.grouped(lanes.block, lanes.polygons, plain + joining)
    links = np.unique(lanes.block[lanes.links], axis=0)
    numbers = np.arange(plain + joining)
    polygons = np.array([_closed(members[number], SEAM_M) for number in numbers], object)
    return Network(numbers.astype(str), polygons, numbers >= plain, links[links[:, 0] != links[:, 1]])


def _areas(
    lanes: Shapes,
    is_connector: np.ndarray,
    drivable: Sequence[shapely.Polygon],
    stop_lines: list[shapely.Polygon],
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
    layers[AreaKind.STOP_LINE][:0] = stop_lines
    return Areas(
        ids=np.array([f"{kind.name.lower()}-{n}" for kind, layer in layers.items() for n in range(len(layer))], str),
        polygons=np.array([polygon for layer in layers.values() for polygon in layer], object),
        kind=np.repeat(np.array(list(layers), np.int64), [len(layer) for layer in layers.values()]),
    )
