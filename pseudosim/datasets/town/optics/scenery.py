"""What lines the streets: buildings, trees, lamps, signs and signals."""

from collections.abc import Iterator

import numpy as np
import shapely

from pseudosim.datasets.town import curves
from pseudosim.datasets.town.optics.actors import colours
from pseudosim.datasets.town.optics.solids import (
    BALL,
    BLOCK,
    DISC,
    FACADE,
    FOLIAGE,
    LAMP,
    PLAIN,
    SOLID,
    solids,
)
from pseudosim.datasets.town.optics.textures import STOREY
from pseudosim.datasets.town.streets import PAVEMENT_WIDTH, Control, Junction, Streets
from pseudosim.scene.arrays import Floats
from pseudosim.scene.lights import Light
from pseudosim.scene.poses import box_corners

WALLS = colours(np.array([0xA85C48, 0x8C4C3C, 0xD8CCB4, 0xC8B490, 0xB4B4B0, 0xE0DCD4, 0x8C98A4, 0xC89868, 0x9CA890]))
ROOFS = colours(np.array([0x58545A, 0x84483A, 0x484440]))
LEAVES = colours(np.array([0x4C7434, 0x5C8438, 0x3C6434, 0x748C3C, 0x98803C]))
STEEL = colours(0x6C7074)
LAMPS = {Light.RED: 0xFF2018, Light.YELLOW: 0xFFC010, Light.GREEN: 0x18FF80}


def kerb_segments(streets: Streets) -> Floats:
    """As `lay_ground` takes them."""
    parts = [np.column_stack([kerb[:-1, :2], kerb[1:, :2], curves.stations(kerb)[:-1]]) for kerb in streets.kerbs]
    return np.concatenate(parts)


def build_scenery(streets: Streets, rng: np.random.Generator) -> np.ndarray:
    kerbs = shapely.STRtree([shapely.LineString(kerb[:, :2]) for kerb in streets.kerbs])
    urban = [way.profile.lanes > 1 or rng.random() < 0.35 for way in streets.ways]
    made: list[np.ndarray] = []
    for index, kerb in enumerate(streets.kerbs):
        made += _buildings(kerb, urban[index] if index < len(urban) else rng.random() < 0.5, kerbs, rng)
    for way in streets.ways:
        along = np.arange(12, way.length - 8, 11.0)
        places = way.poses(along + rng.uniform(-2, 2, len(along)), way.profile.kerb + 0.85)
        lamp = np.arange(len(along)) % 3 == way.index % 2
        made += _street_lamps(places[lamp])
        made += _trees(places[~lamp & (rng.random(len(along)) < rng.uniform(0.2, 0.9))], rng)
    for junction in streets.junctions:
        made += _traffic_control(junction)
    return np.concatenate(made, dtype=SOLID)


def _buildings(kerb: Floats, urban: bool, kerbs: shapely.STRtree, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Blocks at the pavement's edge, or houses behind hedges. Where neither fits, there is a tree."""
    length = curves.stations(kerb)[-1]
    count = max(1, round(length / (16 if urban else 14)))
    borders = (np.arange(count + 1) + np.r_[0, rng.uniform(-0.2, 0.2, count - 1), 0]) * length / count
    fronts = curves.at(kerb, (borders[1:] + borders[:-1]) / 2)
    width = np.diff(borders) * (rng.uniform(0.85, 1.05, count) if urban else rng.uniform(0.6, 0.8, count))
    depth = rng.uniform(9, 14, count)
    garden = rng.uniform(1, 2.5, count) if urban else rng.uniform(4, 7, count)
    centres = curves.beside(fronts, -(PAVEMENT_WIDTH + garden + depth / 2))
    built = rng.random(count) < 0.9
    built[kerbs.query(shapely.polygons(box_corners(centres, width, depth)), "dwithin", PAVEMENT_WIDTH)[0]] = False
    yield from _trees(curves.beside(fronts[~built], -PAVEMENT_WIDTH - 2.5), rng)

    centres, width, depth, count = centres[built], width[built], depth[built], int(built.sum())
    height = STOREY * (rng.integers(3, 7, count) if urban else rng.integers(1, 3, count)) + 0.6
    walls = WALLS[rng.integers(len(WALLS), size=count)] * rng.uniform(0.9, 1.05, (count, 3)) ** 0.5
    yield solids(BLOCK, FACADE, centres, (width, depth, height), walls, detail=rng.random(count))
    roof = (width + 0.6, depth + 0.6, 0.35 if urban else 0.28 * depth)
    tiles = ROOFS[rng.integers(len(ROOFS), size=count)]
    yield solids(BLOCK, PLAIN, centres, roof, tiles, base=height, taper=(0, 0) if urban else (0.4, 0.98))
    if not urban:
        hedges = curves.beside(fronts[built], -PAVEMENT_WIDTH - 1.1)
        yield solids(
            BLOCK, FOLIAGE, hedges, (0.8 * width, 0.9, rng.uniform(0.7, 1.5, count)), LEAVES[2], taper=(0.02, 0.3)
        )


def _trees(places: Floats, rng: np.random.Generator) -> Iterator[np.ndarray]:
    count = len(places)
    trunk, crown = rng.uniform(3.2, 4.2, count), rng.uniform(2.6, 4.2, count)
    leaves = LEAVES[rng.choice(len(LEAVES), count, p=[0.3, 0.3, 0.2, 0.15, 0.05])]
    yield solids(BLOCK, PLAIN, places, (0.36, 0.36, trunk + 1), colours(0x584838), taper=(0.4, 0.4))
    yield solids(BALL, FOLIAGE, places, (crown, crown, 1.1 * crown), leaves, base=trunk)
    for bough in range(8):
        turned = places + np.outer(2.4 * bough + rng.uniform(-0.5, 0.5, count), [0, 0, 1])
        size = crown * rng.uniform(0.4, 0.6, count)
        tips = curves.ahead(turned, crown * (0.46 - 0.0035 * bough**2))
        tint = leaves * rng.uniform(0.88, 1.12, (count, 1))
        yield solids(BALL, FOLIAGE, tips, (size, size, 0.85 * size), tint, base=trunk + crown * 0.1 * bough)


def _street_lamps(places: Floats) -> Iterator[np.ndarray]:
    yield solids(BLOCK, PLAIN, places, (0.18, 0.18, 7.5), STEEL, taper=(0.4, 0.4))
    yield solids(BLOCK, PLAIN, curves.beside(places, 1.0), (0.1, 2.0, 0.1), STEEL, base=7.4)
    yield solids(BALL, PLAIN, curves.beside(places, 2.1), (0.35, 0.8, 0.2), colours(0xC8C8C0), base=7.3)


def _traffic_control(junction: Junction) -> Iterator[np.ndarray]:
    middle = np.mean([way.spine[-1, :2] for way in junction.entries.values()], axis=0)
    pavement = np.concatenate([curves.beside(corner, -0.7) for corner in junction.corners.values()])
    for arm, way in junction.entries.items():
        mouth, profile = way.spine[-1:], way.profile
        post = curves.beside(mouth, -profile.kerb - 0.6)
        if junction.control is Control.SIGNAL:
            yield solids(BLOCK, PLAIN, post, (0.14, 0.14, 2.6), STEEL)
            yield from _signal_head(post, 2.6, junction.signal(arm))
            # A second head hangs over the far side, where a driver at the line can see it.
            head = curves.beside(curves.ahead(mouth, 1.6 * np.hypot(*(middle - mouth[0, :2]))), -profile.edge / 2)
            wanted = curves.beside(head, -profile.kerb)[0, :2]
            mast = pavement[[np.hypot(*(pavement[:, :2] - wanted).T).argmin()]]
            reach = (head - mast)[0, :2]
            boom = np.array([[*(mast[0, :2] + reach / 2), np.arctan2(reach[1], reach[0])]])
            yield solids(BLOCK, PLAIN, mast, (0.26, 0.26, 6.4), STEEL, taper=(0.3, 0.3))
            yield solids(BLOCK, PLAIN, boom, (np.hypot(*reach), 0.14, 0.14), STEEL, base=6.2)
            yield from _signal_head(head, 4.7, junction.signal(arm))
        elif junction.must_stop(arm) or (junction.control is Control.YIELD and arm % 2 != junction.major_axis):
            face = curves.ahead(post, -0.08) + np.array([0, 0, np.pi / 2])
            yield solids(BLOCK, PLAIN, post, (0.08, 0.08, 2.7), STEEL)
            if junction.must_stop(arm):
                yield solids(DISC, PLAIN, face, (0.8, 0.04, 0.8), colours(0xC81818), base=2.1)
            else:
                yield solids(BLOCK, PLAIN, face, (0.9, 0.04, 0.8), colours(0xE8C020), base=2.1, taper=(0.98, 0))


def _signal_head(place: Floats, base: float, signal: int) -> Iterator[np.ndarray]:
    yield solids(BLOCK, PLAIN, place, (0.3, 0.6, 1.5), colours(0x24241E), base=base)
    for light, code in LAMPS.items():
        lens, height = curves.ahead(place, -0.15), base + 0.08 + 0.46 * light
        yield solids(BALL, LAMP, lens, (0.04, 0.42, 0.42), colours(code), base=height, detail=4 * signal + light)


def with_lights(scenery: np.ndarray, signals: np.ndarray) -> np.ndarray:
    """The scenery with only those lamps lit that show their signal's state."""
    scenery = scenery.copy()
    lamps = np.flatnonzero(scenery["material"] == LAMP)
    signal, light = np.divmod(scenery["detail"][lamps].astype(int), 4)
    for channel in ("red", "green", "blue"):
        scenery[channel][lamps[signals[signal] != light]] *= 0.02
    return scenery
