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
        return crop(self.road, self.box, self.route.lanes)

    def drive(self, references: Floats) -> Floats:
        return drive(references, self.state, self.vehicle.wheelbase)

    def speed_limit(self, chain: Ints, fallback: float) -> float:
        """That of the chain's first lane."""
        limit = self.road.lanes.speed_limit[chain[0]] if len(chain) else 0.0
        return float(limit if limit > 0 else fallback)
