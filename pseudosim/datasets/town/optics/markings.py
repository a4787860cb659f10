"""What is painted, patched and spilt on the road, as the rectangles of `Ground.marks`."""

import numpy as np

from pseudosim.datasets.town import curves
from pseudosim.datasets.town.streets import CROSSWALK, Control, Streets, Way
from pseudosim.scene.arrays import Floats

WHITE, YELLOW = (0.6, 0.6, 0.58, 1.0), (0.6, 0.41, 0.05, 1.0)
TAR, PATCH, IRON = (0.03, 0.03, 0.03, 0.6), (0.07, 0.07, 0.075, 0.7), (0.05, 0.04, 0.035, 0.9)


def road_marks(streets: Streets, rng: np.random.Generator) -> Floats:
    """Later marks lie on top."""
    marks = [mark for way in streets.ways for mark in _wear(way, rng)]
    marks += [mark for way in streets.ways for mark in _lines(way)]
    for junction in streets.junctions:
        for arm, way in junction.entries.items():
            mouth, profile = way.spine[-1:], way.profile
            if len(junction.entries) == 2:  # a bend
                (onward,) = (other for side, other in junction.exits.items() if side != arm)
                marks.append(_centre_line(curves.join(mouth[0], onward.spine[0], 1.0)))
            if junction.has_crosswalks:
                across = np.arange(0.8 - profile.kerb, profile.kerb - 0.5, 1.1)
                bars = curves.beside(curves.ahead(mouth, sum(CROSSWALK) / 2).repeat(len(across), axis=0), across)
                marks.append(_rectangles(bars, CROSSWALK[1] - CROSSWALK[0], 0.5, WHITE))
            if junction.control is Control.SIGNAL or junction.must_stop(arm):
                line = curves.beside(curves.ahead(mouth, -0.25), -profile.edge / 2 - 0.1)
                marks.append(_rectangles(line, 0.5, profile.edge - 0.3, WHITE))
    return np.concatenate(marks)


def _rectangles(poses: Floats, length: Floats | float, width: Floats | float, paint: tuple[float, ...]) -> Floats:
    columns = (*poses[:, :2].T, np.cos(poses[:, 2]), np.sin(poses[:, 2]), length / 2, width / 2, *paint)
    return np.column_stack(np.broadcast_arrays(*columns))


def _stroke(line: Floats, width: float, paint: tuple[float, ...]) -> Floats:
    steps = np.diff(line[:, :2], axis=0)
    poses = np.column_stack([line[:-1, :2] + steps / 2, np.arctan2(steps[:, 1], steps[:, 0])])
    return _rectangles(poses, np.hypot(*steps.T) + 0.01, width, paint)


def _centre_line(spine: Floats) -> Floats:
    return _stroke(curves.beside(spine, -0.12), 0.12, YELLOW)


def _lines(way: Way) -> list[Floats]:
    profile = way.profile
    lines = [_centre_line(way.spine), _stroke(curves.beside(way.spine, -profile.edge), 0.12, WHITE)]
    for edge in range(1, profile.lanes):
        dashes = way.poses(np.arange(3, way.length - 2, 8.0), edge * profile.lane_width)
        lines.append(_rectangles(dashes, 3.0, 0.14, WHITE))
    if profile.parking:
        bays = way.poses(np.arange(10.25, way.length - 5.75, 6.5), (profile.edge + profile.kerb) / 2)
        lines.append(_rectangles(bays, 0.1, profile.kerb - profile.edge, WHITE))
    return lines


def _wear(way: Way, rng: np.random.Generator) -> list[Floats]:
    def scattered(spacing: float) -> Floats:
        count = int(way.length / spacing) + 1
        return way.poses(rng.uniform(0, way.length, count), rng.uniform(0.6, way.profile.edge - 0.6, count))

    patches = scattered(25)
    wear = [_rectangles(patches, rng.uniform(1, 5, len(patches)), rng.uniform(0.6, 1.8, len(patches)), PATCH)]
    wear.append(_rectangles(scattered(40), 0.7, 0.7, IRON))
    for start in scattered(14):
        headings = rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.5, 6)
        crack = start[:2] + np.cumsum(0.6 * np.column_stack([np.cos(headings), np.sin(headings)]), axis=0)
        wear.append(_stroke(crack, 0.05, TAR))
    return wear
