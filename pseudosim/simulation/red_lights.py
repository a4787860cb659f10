"""Red lights. NAVSIM has no stop lines: a red connector's whole polygon is forbidden ground."""

from typing import NamedTuple

import numpy as np
import shapely

from pseudosim.compiled import kernel
from pseudosim.geometry.boxes import BOX
from pseudosim.geometry.paths import ARC, make_paths
from pseudosim.geometry.polygons import Polygons, contains, rings_of
from pseudosim.geometry.shapes import BODY, HULL, SHAPE, distance, set_band
from pseudosim.scene.arrays import Bools, Floats, Ints, Shapes
from pseudosim.scene.lights import Light, Lights
from pseudosim.scene.per_map import per_map
from pseudosim.scene.road import RoadMap


class RedLights(NamedTuple):
    """One entry for each ring of each connector that is red at some step."""

    lanes: Ints
    red: Bools  # (R, steps)
    path: Floats
    outlines: Floats  # (R, SHAPE) on `path`
    centroids: Floats  # (R, 2)


def red_lights(road: RoadMap, lights: Lights, route_lanes: Ints, frames: Ints) -> RedLights:
    """Those on the route. `frames` says which frame of `lights` each step shows."""
    red = lights.state[:, frames] == Light.RED
    chosen = red.any(axis=1) & (lights.lanes[:, None] == route_lanes).any(axis=1)
    lanes = lights.lanes[chosen].astype(np.int64)
    owner, *geometry = _outlines(road, tuple(lanes.tolist()))
    return RedLights(lanes[owner], np.ascontiguousarray(red[chosen][owner]), *geometry)


@per_map(64)
def _outlines(road: RoadMap, lanes: tuple[int, ...]) -> tuple[Ints, Floats, Floats, Floats]:
    polygons = road.lanes.polygons[list(lanes)]
    owner, path, outlines = outlines_of(polygons)
    return owner, path, outlines, shapely.get_coordinates(shapely.centroid(polygons[owner]))


def outlines_of(polygons: Shapes) -> tuple[Ints, Floats, Floats]:
    """For every ring: its polygon, the path that all the rings share, and its shape on that path."""
    rings, owner = rings_of(polygons)
    paths = make_paths(rings)
    outlines = np.zeros((len(rings), SHAPE))
    for ring, outline in enumerate(outlines):
        first, last = int(paths.offsets[ring]), int(paths.offsets[ring + 1]) - 1
        set_band(outline, paths.values, first, last, 0.0, paths.values[last, ARC], 0.0)
        low, high = rings[ring].min(axis=0), rings[ring].max(axis=0)
        outline[HULL : HULL + BOX] = *(low + high) / 2, 1.0, 0.0, *(high - low) / 2 + 1e-6  # a loop has no chord
    return owner, paths.values, outlines


@kernel
def distance_to_red(polygons: Polygons, lights: RedLights, light: int, box: Floats, limit: float) -> float:
    """From the shape of a box to a light's connector; infinite if not below `limit`."""
    if contains(polygons, lights.lanes[light], box[BODY], box[BODY + 1]):
        return 0.0
    return distance(lights.path, box, lights.path, lights.outlines[light], limit)
