"""PDM-Closed, as NAVSIM runs it: a planner, and the reference that progress is measured against."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pseudosim.metrics.judge import Judge
from pseudosim.metrics.progress import ego_progress
from pseudosim.metrics.protocols import PROTOCOLS, Protocol
from pseudosim.planners.rule_based import Driver, Moment, RuleBased, Trajectory, idm_of
from pseudosim.scene.arrays import Floats
from pseudosim.simulation.forecast import forecast
from pseudosim.simulation.objects import LOOK_AHEAD, Objects
from pseudosim.simulation.obstacles import Obstacles
from pseudosim.simulation.proposals import offset_path, propose
from pseudosim.simulation.red_lights import red_lights
from pseudosim.simulation.route import start_lane
from pseudosim.simulation.setting import Setting
from pseudosim.simulation.state import DT, STEPS


class Reach(NamedTuple):
    objects_m: float
    corridor_s: float


IN_NAVSIM, IN_CLOSED_LOOP = Reach(100.0, 5.0), Reach(50.0, 8.0)  # the latter as its authors run it in nuPlan


@dataclass
class PdmClosed(RuleBased):
    """Simulates IDM proposals against a forecast of the present, and takes the one that scores best."""

    speed_fractions: Sequence[float] = (0.2, 0.4, 0.6, 0.8, 1.0)  # of the speed limit
    lateral_offsets_m: Sequence[float] = (0.0, -1.0, 1.0)
    fallback_speed: float = 15.0
    min_gap_m: float = 1.0
    headway_s: float = 1.5
    acceleration: float = 1.5
    braking: float = 3.0
    radius_m: float = 100.0  # within which it sees objects

    def driver(self, setting: Setting, replans: bool) -> Driver:
        return _Driver(self, setting, IN_CLOSED_LOOP if replans else IN_NAVSIM)

    def reference(self, setting: Setting, moment: Moment, protocol: Protocol) -> Floats:
        """(41, 3) world poses, chosen by the protocol's rules."""
        return _Driver(self, setting, IN_NAVSIM, protocol)(moment).poses


class _Driver:
    """Keeps its paths for the whole drive, and never again minds an object that has touched it."""

    def __init__(
        self, planner: PdmClosed, setting: Setting, reach: Reach, protocol: Protocol = PROTOCOLS["navsim-v2"]
    ) -> None:
        self.planner, self.setting, self.reach, self.protocol = planner, setting, reach, protocol
        line = setting.route.centerline
        self.paths = [offset_path(line, float(side)) if side else line for side in planner.lateral_offsets_m]
        self.idm = idm_of(planner, exponent=10)
        self.ignored: set[int] = set()

    def __call__(self, moment: Moment, far: bool = False) -> Trajectory:
        setting = self.setting = self.setting.at(moment.state)
        route, present, is_v1 = setting.route, moment.present, self.protocol.version == 1
        if self.ignored:
            present = present.where(~np.isin(present.tracks, list(self.ignored)))
        self.ignored.update(present.tracks[present.touching(setting.box)].tolist())
        red = red_lights(setting.road, moment.lights, route.lanes, np.full(STEPS, moment.frame))
        lane = route.chain
        if self.reach is IN_CLOSED_LOOP and len(lane):
            lane = np.array([start_lane(setting.road, route.lanes, moment.state[:3], setting.vehicle)])
        targets = np.array(self.planner.speed_fractions) * setting.speed_limit(lane, self.planner.fallback_speed)

        def proposed(paths: list[Floats], steps: int) -> tuple[Floats, Objects]:
            radius_m = min(self.reach.objects_m, self.planner.radius_m)
            objects, speeds = forecast(present, setting.box, steps + LOOK_AHEAD * is_v1, radius_m)
            obstacles = Obstacles(objects.boxes, speeds, setting.ground.polygons, red)
            arguments = setting.state, setting.vehicle, targets, self.idm, obstacles, steps, self.reach.corridor_s
            return np.concatenate([propose(path, *arguments) for path in paths]), objects

        proposals, objects = proposed(self.paths, STEPS)
        findings = Judge(setting, red, objects, version=self.protocol.version)(setting.drive(proposals))
        terms = findings.terms()
        multiplier = self.protocol.multiplier(terms)
        terms["ep"] = ego_progress(findings.progress_m, multiplier, (findings.progress_m * multiplier).max(), is_v1)
        best = int(self.protocol.score(terms, terms).argmax())
        if not far:
            return Trajectory(DT, proposals[best])
        path, policy = divmod(best, len(targets))
        return Trajectory(DT, proposed([self.paths[path]], 2 * STEPS - 1)[0][policy])
