"""Applies every rule to a batch of simulated rollouts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pseudosim.metrics.comfort import HISTORY_FILTERS, NO_HISTORY, V1_FILTERS, Filters, broken_bounds
from pseudosim.metrics.drivable_area import first_step_off_road
from pseudosim.metrics.driving_direction import driving_direction, most_off_route
from pseudosim.metrics.encounters import Encounters, encounters
from pseudosim.metrics.lane_keeping import first_step_adrift
from pseudosim.metrics.progress import progress_metres
from pseudosim.metrics.traffic_light import first_step_on_red
from pseudosim.scene.arrays import Floats, Ints
from pseudosim.simulation.objects import Objects
from pseudosim.simulation.red_lights import RedLights
from pseudosim.simulation.setting import Setting
from pseudosim.simulation.state import COLUMNS, STEPS
from pseudosim.simulation.traffic import NO_TRAFFIC, Traffic

NO_REFERENCE = np.zeros((0, STEPS, COLUMNS))


class Findings(NamedTuple):
    """Per rollout. A step is −1 where the rule holds."""

    encounters: Encounters
    dac_step: Ints
    off_route_m: Floats
    ddc_step: Ints
    tlc_step: Ints
    tlc_lane: Ints
    lk_step: Ints
    broken_comfort: Ints
    progress_m: Floats

    def terms(self) -> dict[str, Floats]:
        """All but EP, which needs other rollouts, and EC, which needs another moment."""
        return {
            "nc": self.encounters.nc,
            "dac": 1.0 * (self.dac_step < 0),
            "ddc": driving_direction(self.off_route_m),
            "tlc": 1.0 * (self.tlc_step < 0),
            "ttc": 1.0 * (self.encounters.ttc_step < 0),
            "lk": 1.0 * (self.lk_step < 0),
            "hc": 1.0 * (self.broken_comfort == 0),
        }

    def steps(self) -> dict[str, Ints]:
        ddc_step = np.where(driving_direction(self.off_route_m) < 1, self.ddc_step, -1)
        return {"nc": self.encounters.nc_step, "dac": self.dac_step, "ddc": ddc_step, "ttc": self.encounters.ttc_step}


@dataclass(frozen=True, eq=False)
class Judge:
    setting: Setting
    lights: RedLights
    objects: Objects
    traffic: Traffic = NO_TRAFFIC
    version: int = 2
    history: Floats | None = None  # version 2 judges comfort only when it is given the past

    def private_objects(self) -> Objects:
        """Objects that traffic may be written into."""
        if self.traffic is NO_TRAFFIC:
            return self.objects
        return self.objects._replace(boxes=self.objects.boxes.copy(), present=self.objects.present.copy())

    def comfort_rule(self) -> tuple[Floats, float, Filters]:
        """The past that is judged too, where on the car acceleration is taken, and how it is smoothed."""
        if self.history is None or self.version == 1:
            return NO_HISTORY, 0.0, V1_FILTERS
        return self.history, self.setting.vehicle.centre, HISTORY_FILTERS

    def __call__(self, rollouts: Floats, reference: Floats = NO_REFERENCE) -> Findings:
        vehicle, ground, centerline = self.setting.vehicle, self.setting.ground, self.setting.route.centerline
        judges_comfort = self.version == 1 or self.history is not None
        return Findings(
            encounters(rollouts, reference, vehicle, ground, self.private_objects(), self.traffic),
            first_step_off_road(rollouts, vehicle, ground),
            *most_off_route(rollouts, vehicle, ground, self.version > 1),
            *first_step_on_red(rollouts, vehicle, ground.polygons, self.lights),
            first_step_adrift(rollouts, vehicle, ground, centerline),
            broken_bounds(rollouts, *self.comfort_rule()) if judges_comfort else np.zeros(len(rollouts), np.int64),
            progress_metres(rollouts, vehicle, centerline),
        )
