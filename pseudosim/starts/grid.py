"""The settings of the bank."""

import math
from dataclasses import asdict, dataclass

from pseudosim.errors import InputError

MAX_CANDIDATES = 20_000  # per scene


@dataclass(frozen=True)
class Grid:
    lateral_step_m: float = 0.5
    lateral_reach_m: float = 2.0
    longitudinal_step_m: float = 5.0
    acceleration: float = 4.0  # m/s², either way: it bounds how far the grid reaches, and how hard an approach may be
    speed_tolerance: float = 1.0  # m/s by which a matched drive may begin differently from the ego
    acceleration_tolerance: float = 1.0  # m/s², likewise
    heading_tolerance_deg: float = 20.0  # by which it may end differently from the human
    max_bend_m: float = 6.0  # how far its end may be moved onto a grid point
    min_starts: int = 5

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not (0 < value < math.inf or (value == 0 and name == "lateral_reach_m")):
                raise InputError(f"The grid's {name} must be a positive number, not {value}.")
        points = (2 * self.lateral_reach_m / self.lateral_step_m + 1) * (
            16 * self.acceleration / self.longitudinal_step_m + 1
        )
        if points > MAX_CANDIDATES:
            raise InputError(f"This grid has up to {points:,.0f} points per scene; the limit is {MAX_CANDIDATES:,}.")
