"""nuPlan's closed-loop score (CLS) of a finished drive."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pseudosim.closed_loop import route_rules
from pseudosim.closed_loop.contact_rules import contacts
from pseudosim.closed_loop.map_matching import Matcher
from pseudosim.closed_loop.rollout import Rollout
from pseudosim.closed_loop.scenario import PAST, SAMPLES, Scenario
from pseudosim.metrics.comfort import HISTORY_FILTERS, NO_HISTORY, broken_bounds
from pseudosim.scene.arrays import Floats
from pseudosim.scene.poses import box_corners, to_world
from pseudosim.scene.tracks import Kind
from pseudosim.scene.vehicle import Vehicle
from pseudosim.simulation.ground import in_intersection
from pseudosim.simulation.state import DT, VX, VY

MAKING_PROGRESS = 0.2


class ClosedLoopScore(NamedTuple):
    collisions: float = 0.0
    drivable_area: float = 0.0
    direction: float = 0.0
    making_progress: float = 0.0
    progress: float = 0.0
    ttc: float = 0.0
    speed_limit: float = 0.0
    comfort: float = 0.0
    error: str | None = None

    @property
    def score(self) -> float:
        weighted = (5 * self.progress + 5 * self.ttc + 4 * self.speed_limit + 2 * self.comfort) / 16
        return self.collisions * self.drivable_area * self.direction * self.making_progress * weighted


def _centres(states: Floats, vehicle: Vehicle) -> Floats:
    return to_world(np.array([vehicle.centre, 0.0, 0.0]), states[:, :3])


@lru_cache(maxsize=64)
def _expert(scenario: Scenario) -> tuple[Matcher, list[int], float]:
    """The lanes that progress is measured along, and the expert's own."""
    road, matcher = scenario.scene.road, Matcher(scenario.scene.road)
    centres = _centres(scenario.expert[PAST : PAST + SAMPLES + 1], scenario.scene.vehicle)[:, :2].copy()
    lanes = route_rules.expert_lanes(road, matcher.centre_route(centres))
    return matcher, lanes, route_rules.progress_along(road, lanes, centres) if lanes else 0.0


def score_rollout(rollout: Rollout) -> ClosedLoopScore:
    if rollout.error is not None:
        return ClosedLoopScore(error=rollout.error)
    scenario, stage, driven = rollout.scenario, rollout.stage, slice(PAST, PAST + SAMPLES)
    road, vehicle, states = scenario.scene.road, scenario.setting.vehicle, rollout.states[driven]
    matcher, expert_lanes, expert_metres = _expert(scenario)
    poses = _centres(states, vehicle)
    centres, corners = poses[:, :2].copy(), box_corners(poses, vehicle.length, vehicle.width)
    route, corner_routes = matcher.centre_route(centres), matcher.corner_routes(corners)
    collisions, ttc = contacts(
        states,
        vehicle,
        stage.boxes[:, driven],
        np.hypot(stage.velocity[:, driven, 0], stage.velocity[:, driven, 1]),
        stage.present[:, driven],
        rollout.course.kind <= Kind.BICYCLE,
        matcher.in_one_lane(corner_routes),
        in_intersection(road, states[:, :2].copy()),
    )
    progress = 1.0
    if expert_lanes:
        progress = route_rules.progress_score(route_rules.progress_along(road, expert_lanes, centres), expert_metres)
    mean_dt = float(np.diff(scenario.times_us[driven]).mean()) * 1e-6
    rate, usual = DT / mean_dt, HISTORY_FILTERS
    filters = usual._replace(
        jerk=usual.jerk * rate, yaw_rate=usual.yaw_rate * rate, yaw_acceleration=usual.yaw_acceleration * rate**2
    )
    return ClosedLoopScore(
        collisions,
        route_rules.stays_on_road(road, corners, corner_routes, route),
        route_rules.keeps_direction(road, centres, route, mean_dt),
        float(progress >= MAKING_PROGRESS),
        progress,
        ttc,
        route_rules.keeps_speed_limit(road, np.hypot(states[:, VX], states[:, VY]), route),
        float(broken_bounds(states[None], NO_HISTORY, vehicle.centre, filters)[0] == 0),
    )
