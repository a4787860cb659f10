"""Weights the Stage-2 starts by where Stage 1 ended, and combines the two stages."""

from typing import Literal, TypeVar

import numpy as np

from pseudosim.metrics.protocols import Protocol
from pseudosim.scene.arrays import Bools, Floats
from pseudosim.scene.poses import to_local

VARIANCE_M2 = 0.1
_VANISHING = 1e-8

Aggregation = Literal["product", "mean", "hybrid"]
Score = TypeVar("Score", float, Floats)


def start_weights(starts: Floats, endpoint: Floats, variance: float, protocol: Protocol) -> tuple[Floats, Bools]:
    """Gaussian weights (..., n) that sum to 1, and whether they fell back to being equal.

    `starts` (n, k) and `endpoint` (..., k) hold x and y, then heading and speed if the protocol has its own kernel.
    """
    end = endpoint[..., None, :]
    if protocol.kernel is None:
        exponents = -((starts[:, :2] - end[..., :2]) ** 2).sum(axis=-1) / (2 * variance)
    else:
        offsets = np.concatenate([to_local(end[..., :3], starts[:, :3]), end[..., 3:] - starts[:, 3:]], axis=-1)
        exponents = -((offsets / protocol.kernel) ** 2).sum(axis=-1) / 2
    vanishes = protocol.uniform_fallback & (np.exp(exponents).sum(axis=-1) <= _VANISHING)
    uniform = np.isnan(exponents).any(axis=-1) | vanishes
    kernel = np.where(uniform[..., None], 1.0, np.exp(exponents - exponents.max(axis=-1, keepdims=True)))
    return kernel / kernel.sum(axis=-1, keepdims=True), uniform


def nearest_start_m(starts: Floats, endpoint: Floats) -> Floats:
    return np.linalg.norm(starts[:, :2] - endpoint[..., None, :2], axis=-1).min(axis=-1)


def makes_progress(first_ep: Floats, second_ep: Floats, protocol: Protocol) -> Bools:
    """Whether each start's score counts. Where it does not, the start scores 0."""
    return (first_ep + second_ep) / 2 >= protocol.least_progress


def within_reach(stage2: Floats, stage1: Floats, nearest_m: Floats, protocol: Protocol) -> Floats:
    """No start stands for a drive that ends far from all of them, so its Stage 1 counts twice."""
    return np.where(nearest_m > protocol.reach_m, stage1, stage2)


def combine(
    stage1: Score, stage2: Score, aggregation: Aggregation = "product", multipliers: tuple[Score, Score] | None = None
) -> Score:
    """`hybrid` multiplies the stages' penalties and averages the rest, so it needs their `multipliers`.

    Stage 2's multiplier, like its score, is the weighted mean over the starts.
    """
    if aggregation == "product":
        return stage1 * stage2
    if aggregation == "mean":
        return (stage1 + stage2) / 2
    if multipliers is None:
        raise TypeError("The hybrid aggregation needs the multipliers of both stages.")
    return (stage1 * multipliers[1] + stage2 * multipliers[0]) / 2
