"""What a scene's present fixes, whoever plans and however the traffic moves."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from pseudosim.geometry.boxes import Box
from pseudosim.scene.arrays import Floats, Ints
from pseudosim.scene.road import RoadMap
from pseudosim.scene.vehicle import Vehicle
from pseudosim.simulation.ground import Ground, crop
from pseudosim.simulation.route import Route, plan_route
from pseudosim.simulation.state import box_of, logged_states
from pseudosim.simulation.tracker import drive


@dataclass(frozen=True, eq=False)
class Setting:
    road: RoadMap
    vehicle: Vehicle
    state: Floats  # the ego's, at step 0
    route: Route
    mapped_at: "Setting | None" = None  # an earlier setting, near enough to share its crop of the map

    @classmethod
    def of(cls, road: RoadMap, vehicle: Vehicle, ego: Floats, logged_route: Ints) -> Self:
        """`ego` is a row of `Scene.ego`."""
        vehicle = Vehicle(*map(float, vehicle))  # one type, so one compilation
        return cls(road, vehicle, logged_states(ego), plan_route(road, logged_route, ego[:3], vehicle))

    @cached_property
    def box(self) -> Box:
        return Box(*map(float, box_of(self.state, self.vehicle)))

    @cached_property
    def ground(self) -> Ground:
        return self.mapped_at.ground if self.mapped_at else crop(self.road, self.box, self.route.lanes)

    def at(self, state: Floats) -> Self:
        """Later on the same drive, with the same route."""
        origin = self.mapped_at or self
        is_near = abs(state[0] - origin.state[0]) + abs(state[1] - origin.state[1]) < 30.0
        return type(self)(self.road, self.vehicle, state, self.route, origin if is_near else None)

    def drive(self, references: Floats) -> Floats:
        return drive(references, self.state, self.vehicle.wheelbase)

    def speed_limit(self, lanes: Ints, fallback: float) -> float:
        """That of the first of these lanes."""
        limit = self.road.lanes.speed_limit[lanes[0]] if len(lanes) else 0.0
        return float(limit if limit > 0 else fallback)
