"""PDM-Closed, as NAVSIM runs it: a planner, and the reference that progress is measured against."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pseudosim.metrics.judge import Judge
from pseudosim.metrics.progress import ego_progress
from pseudosim.metrics.protocols import PROTOCOLS, Protocol
from pseudosim.planners.base import Observation, Planner
from pseudosim.planners.privileged import setting_of
from pseudosim.scene.arrays import Floats
from pseudosim.scene.lights import Lights
from pseudosim.scene.poses import to_local
from pseudosim.scene.scene import NOW
from pseudosim.scene.tracks import Tracks
from pseudosim.simulation.forecast import Present, forecast
from pseudosim.simulation.idm import Idm
from pseudosim.simulation.objects import LOOK_AHEAD
from pseudosim.simulation.obstacles import Obstacles
from pseudosim.simulation.proposals import offset_path, propose
from pseudosim.simulation.red_lights import red_lights
from pseudosim.simulation.setting import Setting
from pseudosim.simulation.state import STEPS, STEPS_PER_FRAME


@dataclass
class PdmClosed(Planner):
    """Simulates IDM proposals against a forecast of the present, and takes the one that scores best."""

    speed_fractions: Sequence[float] = (0.2, 0.4, 0.6, 0.8, 1.0)  # of the speed limit
    lateral_offsets_m: Sequence[float] = (0.0, -1.0, 1.0)
    fallback_speed: float = 15.0
    min_gap_m: float = 1.0
    headway_s: float = 1.5
    acceleration: float = 1.5
    braking: float = 3.0

    sees = ("ego", "world")

    def plan(self, observations: Sequence[Observation]) -> Floats:
        plans = []
        for observation in observations:
            world = observation.world
            best = self.best(setting_of(observation), world.tracks, world.lights, PROTOCOLS["navsim-v2"])
            plans.append(to_local(best[STEPS_PER_FRAME::STEPS_PER_FRAME], world.pose))
        return np.array(plans)

    def best(self, setting: Setting, tracks: Tracks, lights: Lights, protocol: Protocol) -> Floats:
        """(41, 3) world poses. Of `tracks` and `lights`, only the present frame is read."""
        proposals, scores = self.scored_proposals(setting, tracks, lights, protocol)
        return proposals[scores.argmax()]

    def scored_proposals(
        self, setting: Setting, tracks: Tracks, lights: Lights, protocol: Protocol
    ) -> tuple[Floats, Floats]:
        route, is_v1 = setting.route, protocol.version == 1
        objects, speeds = forecast(Present.of(tracks, NOW), setting.box, STEPS + LOOK_AHEAD * is_v1)
        red = red_lights(setting.road, lights, route.lanes, np.full(STEPS, NOW))
        obstacles = Obstacles(objects.boxes, speeds, setting.ground.polygons, red)
        targets = np.array(self.speed_fractions) * setting.speed_limit(route.chain, self.fallback_speed)
        idm = Idm(float(self.min_gap_m), float(self.headway_s), float(self.acceleration), float(self.braking), 10)
        paths = (
            offset_path(route.centerline, float(side)) if side else route.centerline for side in self.lateral_offsets_m
        )
        proposals = np.concatenate(
            [propose(path, setting.state, setting.vehicle, targets, idm, obstacles) for path in paths]
        )
        findings = Judge(setting, red, objects, version=protocol.version)(setting.drive(proposals))
        terms = findings.terms()
        multiplier = protocol.multiplier(terms)
        terms["ep"] = ego_progress(findings.progress_m, multiplier, (findings.progress_m * multiplier).max(), is_v1)
        return proposals, protocol.score(terms, terms)
