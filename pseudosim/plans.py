"""Checks on plans, wherever they come from."""

from typing import Any

import numpy as np

from pseudosim.errors import InputError
from pseudosim.scene.arrays import Floats

HORIZON_S = 4.0
MAX_PLANS = 10_000_000  # in one call
MAX_VALUE = 1e9  # far beyond any map, and small enough that nothing overflows
_STANDARD_LENGTHS = (8, 40)


def as_plans(poses: Any, interval_s: float | None = None) -> tuple[np.ndarray, float]:
    """(N, P, 3) numbers from an array, a tensor or lists, and the time between poses."""
    if hasattr(poses, "detach"):  # a torch tensor
        poses = poses.detach().cpu().double()
    try:
        plans = np.asarray(poses)
    except ValueError:
        raise InputError("The plans differ in shape; each must be 8 poses of x, y and heading.") from None
    if plans.dtype.kind not in "fiu":
        raise InputError(f"Plans must be an array of numbers, not {type(poses).__name__} holding {plans.dtype}.")
    standard = interval_s is None
    if (
        plans.ndim != 3
        or plans.shape[2] != 3
        or not (plans.shape[1] in _STANDARD_LENGTHS if standard else plans.shape[1])
    ):
        raise InputError(
            f"Plans must have the shape (N, 8, 3) or (N, 40, 3), not {plans.shape}: x, y and heading every 0.5 s or "
            "0.1 s up to 4 s, without the present pose."
        )
    if len(plans) > MAX_PLANS:
        raise InputError(f"{len(plans):,} plans are more than the {MAX_PLANS:,} that one call takes.")
    if interval_s is not None and not 1e-3 <= interval_s <= HORIZON_S:
        raise InputError(f"The time between poses must be from 0.001 to {HORIZON_S} s, not {interval_s}.")
    return plans, interval_s or HORIZON_S / plans.shape[1]


def flaw(plan: Floats) -> str | None:
    """What makes a (P, 3) plan unusable, if anything."""
    bad = ~(np.abs(plan) <= MAX_VALUE)
    if not bad.any():
        return None
    pose, column = np.argwhere(bad)[0]
    value = "NaN" if np.isnan(plan[pose, column]) else plan[pose, column]
    return f"{('x', 'y', 'heading')[column]} of pose {pose} is {value}"


def check_values(plans: np.ndarray) -> None:
    if plans.size and not -MAX_VALUE <= float(plans.min()) <= float(plans.max()) <= MAX_VALUE:
        index = int((np.abs(plans.astype(float)) <= MAX_VALUE).all(axis=(1, 2)).argmin())
        raise InputError(f"Plan {index} cannot be driven: {flaw(plans[index].astype(float))}.")
