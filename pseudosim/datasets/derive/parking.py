"""Keeps parked cars parked on maps whose lanes reach to the kerb.

NAVSIM's reactive traffic moves every vehicle whose centre is in a lane onto the centre line and drives it off. nuPlan's
lanes leave out parking strips. Here the spots where cars stand all through the log are cut out instead.
"""

from dataclasses import replace

import numpy as np
import shapely

from pseudosim.datasets.derive.motion import STANDING_MPS
from pseudosim.datasets.derive.road import unions
from pseudosim.scene.arrays import Ragged, Shapes
from pseudosim.scene.log import Log
from pseudosim.scene.road import AreaKind
from pseudosim.scene.tracks import Kind

WANDER_M = 6.0  # tracked boxes of a parked car drift this far as the ego passes it
OFF_CENTRE_M = 1.0  # a car nearer to a centre line is waiting in traffic
MARGIN_M = 0.1


def with_parking(log: Log) -> Log:
    """For a map that belongs to this log alone."""
    boxes, road = log.boxes, log.road
    rows = Ragged.grouped(boxes.track, np.arange(len(boxes.track)), len(boxes.track_ids))
    spots, velocity = [], boxes.velocity.copy()
    for track in (rows[index] for index in range(len(rows))):
        centres, speeds = boxes.pose[track, :2], np.hypot(*velocity[track].T)
        if (boxes.kind[track] != Kind.VEHICLE).any() or np.median(speeds) >= STANDING_MPS:
            continue
        centre = shapely.Point(np.median(centres, axis=0))
        lines = [shapely.LineString(road.lanes.baselines[lane]) for lane in road.lanes.tree.query(centre, "within")]
        if np.hypot(*np.ptp(centres, axis=0)) < WANDER_M and all(
            centre.distance(line) > OFF_CENTRE_M for line in lines
        ):
            spots.append(shapely.MultiPoint(centres).convex_hull.buffer(MARGIN_M, quad_segs=1).simplify(MARGIN_M / 4))
            velocity[track] = 0.0
    parking = shapely.STRtree(spots)

    def cut(polygons: Shapes, chosen: np.ndarray | bool) -> Shapes:
        polygon, spot = parking.query(np.where(chosen, polygons, shapely.Polygon()), "intersects")
        touched, row = np.unique(polygon, return_inverse=True)
        result = polygons.copy()
        holes = unions(Ragged.grouped(row, parking.geometries[spot], len(touched)))
        result[touched] = shapely.difference(polygons[touched], holes)
        return result

    lanes = replace(road.lanes, polygons=cut(road.lanes.polygons, True))
    areas = replace(road.areas, polygons=cut(road.areas.polygons, road.areas.kind == AreaKind.INTERSECTION))
    return replace(log, road=replace(road, lanes=lanes, areas=areas), boxes=replace(boxes, velocity=velocity))
