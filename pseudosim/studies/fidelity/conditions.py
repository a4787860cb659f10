"""What the study varies."""

from typing import NamedTuple

FULL, NO_POSES = PIPELINES = ("full", "no-poses")
RECORDED_1, RENDERED_1, TRUE_2, RENDERED_2 = CONDITIONS = ("recorded-1", "rendered-1", "true-2", "rendered-2")
REAL_TWIN = {RENDERED_1: RECORDED_1, RENDERED_2: TRUE_2}  # the same observations, without a reconstruction
PROTOCOL = "paper"
FEW_LOGS = 8  # below this, resampling them gives intervals that are too narrow


class Sitting(NamedTuple):
    condition: str
    pipeline: str | None = None  # None where no reconstruction is involved

    @classmethod
    def of(cls, condition: str, pipeline: str) -> "Sitting":
        return cls(condition, pipeline if condition in REAL_TWIN else None)
