"""The route and the driving commands that a drive implies."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import shapely

from pseudosim.datasets.derive.lines import along, arc_lengths, end_headings, heading_at
from pseudosim.scene.arrays import Floats, Ints, Ragged
from pseudosim.scene.poses import to_local, wrap
from pseudosim.scene.road import RoadMap
from pseudosim.scene.scene import COMMAND_AHEAD_M, Command

OFF_ROAD = -1
REACH_M = 4.0  # a lane further than this from the ego is not the one it is on
LANE_CHANGE_COST, JUMP_COST, OFF_ROAD_COST = 1.0, 40.0, 30.0  # against squared metres from the centre line
HEADING_COST = 10.0  # per squared radian
ONWARD_M = 300.0  # well past what two stages at motorway speed cover
ROUTE_BLOCKS = 31  # the scorer looks 30 ahead


def routes_and_commands(road: RoadMap, poses: Floats, route: Sequence[int] | None = None) -> tuple[Ragged, Ints]:
    """For each pose of a drive, the blocks that lie ahead and the command. Off the lanes there is no route."""
    lanes = match_lanes(road, poses, None if route is None else set(route))
    on_road = lanes != OFF_ROAD
    if route is None:
        driven = _joined(road, lanes[on_road].tolist())
        route = road.lanes.block[driven + _onward(road, driven[-1])].tolist() if driven else []
    blocks = [int(block) for block, _ in groupby(route)]
    routes = [np.empty(0, np.int64)] * len(poses)
    commands = np.full(len(poses), Command.UNKNOWN, np.int64)
    place = 0
    for index in np.flatnonzero(on_road):
        block = road.lanes.block[lanes[index]]
        place = blocks.index(block, place if block in blocks[place:] else 0)
        routes[index] = np.array(list(dict.fromkeys(blocks[max(place - 1, 0) : place + ROUTE_BLOCKS])), np.int64)
        commands[index] = _command(road, poses[index], lanes[index], blocks[place + 1 : place + ROUTE_BLOCKS])
    return Ragged.of(routes, np.empty(0, np.int64)), commands


def match_lanes(road: RoadMap, poses: Floats, blocks: set[int] | None = None) -> Ints:
    """The likeliest lane at each pose, by Viterbi: in a junction only the later poses tell which way it took."""
    costs: list[dict[int, float]] = [{OFF_ROAD: OFF_ROAD_COST} for _ in poses]
    points = shapely.points(poses[:, :2])
    near_poses, near_lanes = road.lanes.tree.query(points, "dwithin", REACH_M)
    for lane in np.unique(near_lanes).tolist():
        line, rows = road.lanes.baselines[lane], near_poses[near_lanes == lane]
        if len(line) > 1 and (blocks is None or road.lanes.block[lane] in blocks):
            distances = shapely.line_locate_point(shapely.LineString(line), points[rows])
            offset = along(line, distances) - poses[rows, :2]
            turn = wrap(heading_at(line, distances) - poses[rows, 2])
            for row, cost in zip(rows, (offset**2).sum(axis=1) + HEADING_COST * turn**2, strict=True):
                if cost < OFF_ROAD_COST:
                    costs[row][lane] = cost
    steps = {lane: _step_costs(road, lane) for lane in {lane for options in costs for lane in options}}
    totals, sources = costs[0], []
    for options in costs[1:]:
        best = {
            lane: min((total + steps[last].get(lane, JUMP_COST), last) for last, total in totals.items())
            for lane in options
        }
        totals = {lane: best[lane][0] + cost for lane, cost in options.items()}
        sources.append(best)
    path = [min(totals, key=lambda lane: (round(totals[lane], 1), _bend(road, lane)))]
    for best in reversed(sources):
        path.append(best[path[-1]][1])
    return np.array(path[::-1], np.int64)


def _ways_on(road: RoadMap, lane: int) -> dict[int, list[int]]:
    """The lanes up to three links on, each with the lanes passed on the way, which a sparse drive can skip."""
    ways: dict[int, list[int]] = {lane: []}
    for _ in range(3):
        for last, passed in list(ways.items()):
            for successor in road.lanes.successors[last].tolist():
                ways.setdefault(successor, [] if last == lane else [*passed, last])
    return ways


def _step_costs(road: RoadMap, lane: int) -> dict[int, float]:
    if lane == OFF_ROAD:
        return {OFF_ROAD: 0.0}
    ahead = _ways_on(road, lane)
    beside = [other for on in ahead for other in road.block_lanes[road.lanes.block[on]].tolist()]
    return dict.fromkeys(beside, LANE_CHANGE_COST) | dict.fromkeys(ahead, 0.0)


def _joined(road: RoadMap, matched: list[int]) -> list[int]:
    lanes: list[int] = []
    for lane, _ in groupby(matched):
        if lanes:
            ways = _ways_on(road, lanes[-1])
            beside = [other for other in ways if road.lanes.block[other] == road.lanes.block[lane]]
            lanes += ways[beside[0]] if beside else []
        lanes.append(lane)
    return lanes


def _bend(road: RoadMap, lane: int) -> float:
    return 0.0 if lane == OFF_ROAD else float(abs(wrap(np.diff(end_headings(road.lanes.baselines[lane])))[0]))


def _onward(road: RoadMap, lane: int) -> list[int]:
    """Straight on from the drive's last lane, so that a plan which outruns the driver is still on the route."""
    lanes, length = [lane], 0.0
    while length < ONWARD_M:
        here = lanes[-1]
        options = [other for other in road.lanes.successors[here].tolist() if other not in lanes]
        if not options:  # a lane that ends in a merge
            beside = road.block_lanes[road.lanes.block[here]]
            options = [other for on in beside for other in road.lanes.successors[on].tolist() if other not in lanes]
        if not options:
            break
        lanes.append(min(options, key=lambda other: _bend(road, other)))
        length += arc_lengths(road.lanes.baselines[lanes[-1]])[-1]
    return lanes[1:]


def _command(road: RoadMap, pose: Floats, lane: int, blocks: Sequence[int]) -> Command:
    """OpenScene's rule: where the route lies 20 m on, seen from the ego's place on its centre line."""
    lanes = road.lanes
    line = lanes.baselines[lane]
    here = np.array(shapely.line_locate_point(shapely.LineString(line), shapely.Point(pose[:2])))
    for block in blocks:
        options = road.block_lanes[block].tolist()
        if not options or arc_lengths(line)[-1] > here + COMMAND_AHEAD_M:
            break
        lane = next((other for other in lanes.successors[lane].tolist() if other in options), options[0])
        onward = lanes.baselines[lane]
        line = np.concatenate([line, onward[1:] - onward[0] + line[-1]])  # a change of lane is no turn
    origin = np.r_[along(line, here), heading_at(line, here)]
    aside = to_local(np.r_[along(line, here + COMMAND_AHEAD_M), 0.0], origin)[1]
    return Command.towards(aside)
