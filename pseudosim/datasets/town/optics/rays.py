"""Follows rays from one eye: what they meet, and how it is lit."""

import math
from typing import NamedTuple

import numpy as np

from pseudosim.compiled import kernel
from pseudosim.datasets.town.optics.bins import Bins, by_direction, by_shadow, cell_span, ground_distances
from pseudosim.datasets.town.optics.ground import Ground, distance_to_ground, ground_colour
from pseudosim.datasets.town.optics.solids import LAMP, distance_to, face_at, unit_point
from pseudosim.datasets.town.optics.textures import Colour, grain, mix, surface
from pseudosim.scene.arrays import Floats

HORIZON, ZENITH = (0.62, 0.7, 0.8), (0.16, 0.32, 0.68)
HAZE_M = 1100.0
SMALLEST_ANGLE = 0.002  # solids that look smaller than this are left out


class Stage(NamedTuple):
    """The town at one instant, sorted for one eye."""

    eye: tuple[float, float, float]
    sun: tuple[float, float, float]
    ground: Ground
    solids: np.ndarray  # nearest first
    distances: Floats  # to each, along the ground
    sight: Bins
    shade: Bins


def set_stage(ground: Ground, solids: np.ndarray, eye: Floats, sun: Floats) -> Stage:
    distances = ground_distances(solids, eye)
    largest = np.maximum(np.maximum(solids["hx"], solids["hy"]), solids["hz"])
    seen = np.flatnonzero(largest > SMALLEST_ANGLE * distances)
    seen = seen[np.argsort(distances[seen], kind="stable")]
    solids = solids[seen]
    return Stage(
        tuple(eye.tolist()),
        tuple(sun.tolist()),
        ground,
        solids,
        distances[seen],
        by_direction(solids, eye),
        by_shadow(solids, sun),
    )


@kernel
def _first_hit(stage: Stage, dx: float, dy: float, dz: float) -> tuple[float, int]:
    """The distance, and the solid or -1."""
    x, y, z = stage.eye
    nearest, hit = distance_to_ground(stage.ground, x, y, z, dx, dy, dz), -1
    level = math.sqrt(dx * dx + dy * dy) + 1e-12
    first, stop = cell_span(stage.sight, math.atan2(dy, dx), dz / level)
    for item in range(first, stop):
        index = stage.sight.items[item]
        if stage.distances[index] > nearest * level:
            break
        distance = distance_to(stage.solids[index], x, y, z, dx, dy, dz)
        if distance < nearest:
            nearest, hit = distance, index
    return nearest, hit


@kernel
def _is_sunlit(stage: Stage, x: float, y: float, z: float) -> bool:
    dx, dy, dz = stage.sun
    first, stop = cell_span(stage.shade, x - z * dx / dz, y - z * dy / dz)
    for item in range(first, stop):
        solid = stage.solids[stage.shade.items[item]]
        if solid.z + solid.hz > z and distance_to(solid, x, y, z, dx, dy, dz) < math.inf:
            return False
    return True


@kernel
def _sky(stage: Stage, dx: float, dy: float, dz: float) -> Colour:
    height = max(dz, 0.0)
    clear = mix(HORIZON, ZENITH, math.sqrt(height))
    cloud = grain(dx / (height + 0.15) + 90 * stage.sun[0], dy / (height + 0.15), 0.9, 0.0001)
    return mix(clear, (0.86, 0.86, 0.88), min(max(3.5 * cloud, 0.0), 1.0) * min(8 * height, 1.0))


@kernel
def _radiance(stage: Stage, dx: float, dy: float, dz: float, pixel: float) -> Colour:
    distance, hit = _first_hit(stage, dx, dy, dz)
    if distance == math.inf:
        return _sky(stage, dx, dy, dz)
    x, y, z = stage.eye[0] + distance * dx, stage.eye[1] + distance * dy, stage.eye[2] + distance * dz
    blur = distance * pixel
    if hit < 0:
        level = math.sqrt(dx * dx + dy * dy) + 1e-12
        colour, gloss = ground_colour(stage.ground, x, y, z, dx / level, dy / level, blur, -blur / dz), 0.0
        nx, ny, nz = 0.0, 0.0, 1.0
    else:
        solid = stage.solids[hit]
        if solid.material == LAMP:
            return solid.red, solid.green, solid.blue
        ux, uy, uz = unit_point(solid, x, y, z)
        axis, nx, ny, nz = face_at(solid, ux, uy, uz)
        slant = math.sqrt(max(abs(nx * dx + ny * dy + nz * dz), 0.05))
        colour, gloss = surface(solid, axis, ux, uy, uz, blur / slant)
    sun = max(nx * stage.sun[0] + ny * stage.sun[1] + nz * stage.sun[2], 0.0)
    if sun > 0 and not _is_sunlit(stage, x + 0.01 * nx, y + 0.01 * ny, z + 0.01 * nz):
        sun = 0.0
    sky = 0.5 + 0.08 * nz + 0.07 * (nx * stage.sun[1] - ny * stage.sun[0])
    lit = (colour[0] * (0.9 * sky + sun), colour[1] * (sky + 0.93 * sun), colour[2] * (1.16 * sky + 0.78 * sun))
    grazing = 1 - abs(nx * dx + ny * dy + nz * dz)
    return mix(lit, HORIZON, gloss * (0.15 + grazing**2) + min(distance / HAZE_M, 1.0) ** 2 + min(distance, 200) / 4000)


@kernel
def shade(stage: Stage, rays: Floats, pixel: float, colours: np.ndarray) -> None:
    """Linear light along (N, 3) directions, for pixels `pixel` radians wide."""
    for index in range(len(rays)):
        dx, dy, dz = rays[index, 0], rays[index, 1], rays[index, 2]
        norm = 1 / math.sqrt(dx * dx + dy * dy + dz * dz)
        colours[index, 0], colours[index, 1], colours[index, 2] = _radiance(
            stage, dx * norm, dy * norm, dz * norm, pixel
        )


@kernel
def measure(stage: Stage, rays: Floats, distances: np.ndarray) -> None:
    """How far each of (N, 3) unit rays goes."""
    for index in range(len(rays)):
        distances[index], _ = _first_hit(stage, rays[index, 0], rays[index, 1], rays[index, 2])
