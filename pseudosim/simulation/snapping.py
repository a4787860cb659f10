"""Puts logged vehicles onto lanes, as nuPlan's and NAVSIM's reactive traffic both begin by doing."""

import math
from typing import NamedTuple, Self

import numpy as np

from pseudosim.compiled import builder
from pseudosim.geometry.boxes import BOX, Box, load, store, touches
from pseudosim.geometry.paths import ARC, COLUMNS, pose_at, project
from pseudosim.geometry.shapes import set_box
from pseudosim.scene.arrays import Bools, Floats, Ints, Ragged
from pseudosim.scene.poses import wrap
from pseudosim.scene.road import RoadMap
from pseudosim.simulation.ground import lanes_under
from pseudosim.simulation.route import lane_path
from pseudosim.simulation.traffic import OCCUPIED, STATE, place

DEFAULT_TARGET_SPEED = 10.0


class Snapped(NamedTuple):
    """Vehicles on the nearest points of their lanes, in their logged order."""

    vehicles: Ints
    lanes: Ints
    boxes: Floats
    arcs: Floats

    def where(self, chosen: Bools) -> Self:
        return self._replace(**{name: values[chosen] for name, values in self._asdict().items()})

    def clear_of(self, boxes: Floats) -> Self:
        """Those that touch none of these boxes, nor a vehicle let in before them."""
        return self.where(_fit_in(self.boxes, boxes))

    def drivers(self, road: RoadMap, speeds: Floats) -> tuple[Floats, Floats, Floats]:
        """Their paths, what is fixed about them, and their first states, as `simulation.traffic` lays them out."""
        paths = _paths(road, self.lanes)
        first = paths.offsets[:-1]
        last = np.maximum(paths.offsets[1:] - 2, first + 1)  # nuPlan drops a baseline's final vertex
        fixed = np.column_stack([first, last, self.boxes[:, 4:], _target_speeds(road.lanes.speed_limit[self.lanes])])
        return paths.values, fixed, _start(paths.values, fixed, self.arcs, speeds[self.vehicles], self.boxes)


def snap(road: RoadMap, boxes: Floats, headings: Floats) -> tuple[Snapped, Bools]:
    """Those of the vehicles that stand on a lane, and for each of all whether it is in a lane or an intersection."""
    vehicles, lanes, on_road = lanes_under(road, np.ascontiguousarray(boxes[:, :2]))
    paths = _paths(road, lanes)
    snapped, arcs, misfit = _snap(paths.values, paths.offsets, boxes[vehicles], wrap(headings[vehicles]))
    by_fit = np.lexsort((misfit, vehicles))
    best = by_fit[np.diff(vehicles[by_fit], prepend=-1) > 0]
    return Snapped(vehicles[best], lanes[best], snapped[best], arcs[best]), on_road


def _paths(road: RoadMap, lanes: Ints) -> Ragged:
    return Ragged.of([lane_path(road, lane) for lane in lanes.tolist()], np.empty((0, COLUMNS)))


def _target_speeds(limits: Floats) -> Floats:
    """A vehicle in a lane without a limit inherits the speed of the one admitted before it."""
    limits = np.concatenate([[DEFAULT_TARGET_SPEED], limits])
    return limits[np.maximum.accumulate(np.where(limits > 0, np.arange(len(limits)), 0))][1:]


@builder
def _snap(paths: Floats, offsets: Ints, boxes: Floats, headings: Floats) -> tuple[Floats, Floats, Floats]:
    """Each box on the nearest point of its path, that point's arc, and the heading difference, which is not wrapped."""
    snapped, arcs, misfit = np.empty((len(boxes), BOX)), np.empty(len(boxes)), np.empty(len(boxes))
    for option in range(len(boxes)):
        box, path = load(boxes[option], 0), paths[offsets[option] : offsets[option + 1]]
        last = len(path) - 1
        arc, _ = project(path, box.x, box.y, math.inf)
        x, y, _ = pose_at(path, 0, last, arc)
        if arc < path[last, ARC]:
            other_x, other_y, _ = pose_at(path, 0, last, arc + 0.5)
            heading = math.atan2(other_y - y, other_x - x)
        else:
            other_x, other_y, _ = pose_at(path, 0, last, arc - 0.5)
            heading = math.atan2(y - other_y, x - other_x)
        store(snapped[option], 0, Box(x, y, math.cos(heading), math.sin(heading), box.half_length, box.half_width))
        arcs[option], misfit[option] = arc, abs(heading - headings[option])
    return snapped, arcs, misfit


@builder
def _fit_in(boxes: Floats, taken: Floats) -> Bools:
    admitted = np.empty(len(boxes), np.bool_)
    for index in range(len(boxes)):
        box, admitted[index] = load(boxes[index], 0), True
        for other in range(len(taken)):
            admitted[index] &= not touches(box, load(taken[other], 0))
        for earlier in range(index):
            admitted[index] &= not (admitted[earlier] and touches(box, load(boxes[earlier], 0)))
    return admitted


@builder
def _start(path: Floats, drivers: Floats, arcs: Floats, speeds: Floats, boxes: Floats) -> Floats:
    states = np.zeros((len(drivers), STATE))
    for driver in range(len(drivers)):
        place(path, drivers[driver], states[driver], arcs[driver], speeds[driver])
        set_box(states[driver, OCCUPIED:], load(boxes[driver], 0))
    return states
