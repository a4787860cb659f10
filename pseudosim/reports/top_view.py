"""A scene from above: its map, its traffic and the human's drive."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import shapely

from pseudosim.reports import svg
from pseudosim.scene.arrays import Bools, Floats, Shapes
from pseudosim.scene.lights import Light
from pseudosim.scene.poses import box_corners, rotate, to_local
from pseudosim.scene.road import AreaKind, Layer
from pseudosim.scene.scene import HORIZON, NOW, Scene
from pseudosim.scene.tracks import Kind, Tracks

ASPECT = 2.1
_MARGIN_M = 9.0
_REACH_M = 32.0  # how much farther than the human a start can lie: 4 m/s² for 4 s
_DRIVABLE = (AreaKind.INTERSECTION, AreaKind.CARPARK)
_COLOURS = {Kind.VEHICLE: "#8793a5", Kind.PEDESTRIAN: "#a855f7", Kind.BICYCLE: "#0ea5e9"}


def colour_of(kind: int) -> str:
    return _COLOURS.get(kind, "#b8a388")  # type: ignore[call-overload]


@dataclass(frozen=True, eq=False)
class TopView:
    """Drawn in the frame of `origin`, between the corners `low` and `high`."""

    scene: Scene
    origin: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, scene: Scene) -> Self:
        """Wide enough for any bank."""
        path = to_local(scene.ego[NOW:, :3], scene.pose)[:, :2]
        travelled = np.r_[0, np.cumsum(np.linalg.norm(np.diff(path, axis=0), axis=1))]
        end = to_local(scene.ego[min(NOW + HORIZON, len(scene.ego) - 1), :3], scene.pose)
        farthest = np.hypot(*scene.ego[NOW, 3:5]) * 4 + _REACH_M
        beyond = end[:2] + rotate(np.array([farthest - travelled[: HORIZON + 1][-1], 0.0]), end[2])
        return cls.around(scene, scene.pose, np.vstack([path[travelled <= farthest], beyond]))

    @classmethod
    def around(cls, scene: Scene, origin: Floats, points: Floats, margin: float = _MARGIN_M) -> Self:
        low, high = points[:, :2].min(axis=0) - margin, points[:, :2].max(axis=0) + margin
        half = max(high[0] - low[0], (high[1] - low[1]) * ASPECT) / 2 * np.array([1, 1 / ASPECT])
        return cls(scene, origin, (low + high) / 2 - half, (low + high) / 2 + half)

    @property
    def box(self) -> tuple[float, float, float, float]:
        width, height = (self.high - self.low) * 100
        return self.low[0] * 100, -self.high[1] * 100, width, height

    def picture(self, *layers: str) -> str:
        return svg.document(self.box, self.road + self.present + "".join(layers) + self.scale)

    def local(self, points: Floats) -> Floats:
        return rotate(points[..., :2] - self.origin[:2], -self.origin[2])

    def shows(self, points: Floats, margin: float = 8.0) -> np.ndarray:
        inside = (points[..., :2] > self.low - margin) & (points[..., :2] < self.high + margin)
        return np.asarray(inside.all(axis=-1))

    @cached_property
    def road(self) -> str:
        road = self.scene.road
        areas, lanes = self._near(road.areas), self._near(road.lanes)

        def of_kind(*kinds: AreaKind) -> Shapes:
            return road.areas.polygons[areas[np.isin(road.areas.kind[areas], kinds)]]

        drivable = np.concatenate([road.blocks.polygons[self._near(road.blocks)], of_kind(*_DRIVABLE)])
        plain = road.lanes.polygons[lanes[~road.lanes.is_connector[lanes]]]
        left, top, width, height = map(round, self.box)
        return (
            svg.tag("rect", x=left, y=top, width=width, height=height, fill=svg.GROUND)
            + self.polygons(of_kind(AreaKind.WALKWAY), fill=svg.WALKWAY)
            + self.polygons(drivable, fill=svg.ROAD, stroke=svg.ROAD, stroke_width=10)
            + self.polygons(plain, fill="none", stroke=svg.MARKING, stroke_width=9)
            + self.polygons(of_kind(AreaKind.CROSSWALK), fill=svg.MARKING, opacity=0.55)
        )

    @cached_property
    def present(self) -> str:
        """Red lights, other road users and the ego as they are now, and the human's next 4 s."""
        scene, lights = self.scene, self.scene.lights
        red = lights.lanes[lights.state[:, NOW] == Light.RED]
        on_route = red[np.isin(scene.road.lanes.block[red], scene.route)]
        path = self.local(scene.ego[NOW : NOW + HORIZON + 1])
        return (
            self.polygons(scene.road.lanes.polygons[on_route], fill=svg.FAULT, opacity=0.18)
            + self.traffic(scene.tracks, NOW)
            + svg.line(path, svg.HUMAN, 14, stroke_dasharray="5 45")
            + self.ego(to_local(scene.pose, self.origin), fill=svg.EGO)
        )

    @property
    def scale(self) -> str:
        left, top, width, height = self.box
        x, y, size = round(left + width / 50), round(top + height - width / 50), round(width / 75)
        bar = svg.tag("path", d=f"M{x} {y}h1000", stroke=svg.INK, stroke_width=round(size / 7))
        return bar + svg.words("10 m", x=x, y=y - size // 2, font_size=size, fill=svg.INK)

    def traffic(self, tracks: Tracks, frame: int, among: Bools | bool = True, colour: str | None = None) -> str:
        poses, kinds = to_local(tracks.pose[:, frame], self.origin), tracks.kind[:, frame]
        corners = box_corners(poses, tracks.size[:, frame, 0], tracks.size[:, frame, 1])
        shown = tracks.valid[:, frame] & self.shows(poses) & among
        return "".join(
            svg.tag("path", d=svg.outline(corners[shown & (kinds == kind)], True), fill=colour or colour_of(kind))
            for kind in np.unique(kinds[shown]).tolist()
        )

    def ego(self, pose: Floats, **style: object) -> str:
        """`pose` is that of the rear axle, in the view's frame."""
        car = self.scene.vehicle
        nose, side = car.front - 0.7, car.width / 2
        body = np.array([[-car.rear, side], [nose, side], [car.front, 0], [nose, -side], [-car.rear, -side]])
        return svg.tag("path", d=svg.outline([rotate(body, pose[2]) + pose[:2]], True), **style)

    def polygons(self, polygons: Shapes, **style: object) -> str:
        """Outer rings all wind one way, so that overlaps stay filled and holes stay open."""
        parts = shapely.get_parts(shapely.transform(polygons, self.local))
        simple = shapely.orient_polygons(shapely.simplify(parts, 0.06, preserve_topology=False))
        points, ring = shapely.get_coordinates(shapely.get_rings(shapely.get_parts(simple)), return_index=True)
        rings = np.split(points, np.flatnonzero(np.diff(ring)) + 1)
        seen = [r[:-1] for r in rings if len(r) and (r.min(0) < self.high).all() and (r.max(0) > self.low).all()]
        return svg.tag("path", d=svg.outline(seen, True), **style) if seen else ""

    def _near(self, layer: Layer) -> np.ndarray:
        centre = self.origin[:2] + rotate((self.low + self.high) / 2, self.origin[2])
        view = box_corners(np.r_[centre, self.origin[2]], *(self.high - self.low))
        return np.sort(layer.tree.query(shapely.Polygon(view)))
