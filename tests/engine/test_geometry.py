"""The geometry kernels against Shapely, on seeded input at the size of map coordinates."""

import numpy as np
import pytest
import shapely

from pseudosim.compiled import builder
from pseudosim.geometry.boxes import Box, squared_bound, squared_gap, touches
from pseudosim.geometry.paths import ARC, make_paths, project
from pseudosim.geometry.polygons import contain_each, index_polygons
from pseudosim.geometry.regions import in_region, make_region
from pseudosim.geometry.shapes import SHAPE, add_box, distance, middle_y, set_band, set_box
from pseudosim.scene.arrays import Ragged
from pseudosim.scene.poses import box_corners

FAR = np.array([664_000.0, 3_997_000.0])


def random_box(rng, spread):
    (x, y), heading, (length, width) = FAR + rng.normal(0, spread, 2), rng.uniform(-4, 4), rng.uniform(0.3, 6, 2)
    polygon = shapely.Polygon(box_corners(np.array([x, y, heading]), length, width))
    return Box(x, y, np.cos(heading), np.sin(heading), length / 2, width / 2), polygon


def random_line(rng, vertices=160):
    headings = rng.uniform(-4, 4) + np.cumsum(rng.normal(rng.uniform(-0.02, 0.02), 0.004, vertices))
    steps = rng.uniform(0.1, 0.4, (vertices, 1)) * np.column_stack([np.cos(headings), np.sin(headings)])
    points = np.cumsum(steps, axis=0)
    return FAR + points - points.mean(axis=0) + rng.normal(0, 4, 2)


def path_of(points):
    return make_paths(Ragged.of([points], np.empty((0, 2)))).values


def random_band(rng):
    points = random_line(rng)
    path, shape = path_of(points), np.zeros(SHAPE)
    start, stop = np.sort(rng.uniform(0, path[-1, ARC], 2))
    set_band(shape, path, 0, len(path) - 1, start, stop, 1.0)
    ends = shapely.get_coordinates(shapely.line_interpolate_point(shapely.LineString(points), [start, stop]))
    line = np.vstack([ends[0], points[(path[:, ARC] > start) & (path[:, ARC] < stop)], ends[1]])
    # Buffering the line whole would let GEOS simplify it by a centimetre.
    pieces = shapely.buffer(shapely.linestrings(np.stack([line[:-1], line[1:]], axis=1)), 1.0, cap_style="flat")
    return path, shape, shapely.GeometryCollection(list(pieces))


def test_boxes_touch_and_part_as_in_shapely():
    rng, touched = np.random.default_rng(1), 0
    for _ in range(1500):
        (a, first), (b, second) = random_box(rng, 3), random_box(rng, 3)
        assert touches(a, b) == first.intersects(second)
        assert np.sqrt(squared_bound(a, b)) <= first.distance(second) + 1e-8
        touched += touches(a, b)
        if not touches(a, b):
            assert np.sqrt(squared_gap(a, b)) == pytest.approx(first.distance(second), abs=1e-8)
    assert 200 < touched < 1300


def test_boxes_that_share_an_edge_touch():
    assert touches(Box(0.0, 0.0, 1.0, 0.0, 1.0, 1.0), Box(2.0, 0.0, 1.0, 0.0, 1.0, 1.0))


def test_distances_between_bands_and_boxes():
    rng, found = np.random.default_rng(2), []
    for trial in range(400):
        path, shape, polygon = random_band(rng)
        other_path, other, other_polygon = random_band(rng)
        box, box_polygon = random_box(rng, 6)
        if trial % 3 == 0:
            set_box(other, box)
            other_polygon = box_polygon
        elif trial % 3 == 1:
            add_box(other, box)
            other_polygon = shapely.GeometryCollection([other_polygon, box_polygon])
        expected = polygon.distance(other_polygon)
        found.append(distance(path, shape, other_path, other, np.inf))
        assert found[-1] == pytest.approx(expected, abs=3e-4)  # the oracle lacks the chords at the joints
        assert distance(path, shape, other_path, other, expected / 2 + 1e-9) == (np.inf if expected else 0)
        assert middle_y(other_path, other) == pytest.approx(np.mean(other_polygon.bounds[1::2]), abs=1e-6)
    assert 40 < found.count(0) < 360


def test_the_outer_side_of_a_sharp_joint_is_closed():
    path, band, probe = path_of(np.array([[0.0, 0], [10, 0], [20, 5]])), np.zeros(SHAPE), np.zeros(SHAPE)
    set_band(band, path, 0, 2, 0.0, path[-1, ARC], 1.0)
    set_box(probe, Box(10.3, -1.3, np.cos(-1.34), np.sin(-1.34), 0.5, 0.01))
    assert distance(path, band, path, probe, np.inf) == 0


def test_projection():
    rng = np.random.default_rng(3)
    for _ in range(40):
        points = random_line(rng, 600)
        path, line = path_of(points), shapely.LineString(points)
        for point in points[rng.integers(600, size=20)] + rng.normal(0, rng.choice([0.4, 30]), (20, 2)):
            arc, offset = project(path, *point, np.inf)
            assert arc == pytest.approx(line.project(shapely.Point(point)), abs=1e-6)
            assert offset == pytest.approx(line.distance(shapely.Point(point)), abs=1e-7)
            assert project(path, *point, 0.5)[1] == (offset if offset <= 0.5 else np.inf)


def test_a_line_of_one_point_is_a_path_of_no_length():
    path = path_of(np.array([[3.0, 4.0]] * 3))
    assert project(path, 0.0, 0.0, np.inf) == (0.0, 5.0)


@builder
def each_in_region(polygons, region, points):
    return np.array([in_region(polygons, region, point[0], point[1]) for point in points])


def test_regions_of_ragged_polygons_with_holes():
    rng = np.random.default_rng(4)
    blobs = [shapely.LineString(random_line(rng, 300) + rng.normal(0, 25, 2)).buffer(3) for _ in range(12)]
    shapes = np.array([blob - blob.centroid.buffer(1.5) for blob in blobs] + [shapely.Polygon()])
    polygons, points = index_polygons(shapes), FAR + rng.normal(0, 35, (20_000, 2))
    expected = shapely.contains_xy(shapes, points[:, :1], points[:, 1:])
    for member in range(len(shapes)):
        assert (contain_each(polygons, np.full(len(points), member), points) == expected[:, member]).all()
    region = make_region(np.arange(1, len(shapes)), *FAR)
    for _ in range(2):  # the second time, from the grid's memory
        assert (each_in_region(polygons, region, points) == expected[:, 1:].any(axis=1)).all()
    assert 0.05 < expected.any(axis=1).mean() < 0.9


def test_a_shared_border_is_inside_neither_polygon():
    polygons = index_polygons(np.array([shapely.box(0, 0, 4, 2), shapely.box(4, 0, 8, 2)]))
    points = np.array([[4, 1], [2, 2], [0, 0], [3.999, 1], [np.nan, 1], [1e300, 1]], float)
    inside = each_in_region(polygons, make_region(np.arange(2), 0.0, 0.0), points)
    assert inside.tolist() == [False, False, False, True, False, False]
