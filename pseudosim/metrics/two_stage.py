"""Weights the Stage-2 starts by where Stage 1 ended, and combines the two stages."""

from typing import Literal

import numpy as np

from pseudosim.metrics.protocols import Protocol
from pseudosim.scene.arrays import Floats

VARIANCE_M2 = 0.1
_VANISHING = 1e-8

Aggregation = Literal["product", "mean", "hybrid"]


def start_weights(starts: Floats, endpoint: Floats, variance: float, protocol: Protocol) -> tuple[Floats, bool]:
    """Gaussian weights for (n, 2) starts, summing to 1, and whether they fell back to being equal."""
    exponents = -((starts - endpoint) ** 2).sum(axis=1) / (2 * variance)
    if np.isnan(exponents).any() or (protocol.uniform_fallback and np.exp(exponents).sum() <= _VANISHING):
        return np.full(len(starts), 1 / len(starts)), True
    kernel = np.exp(exponents - exponents.max())
    return kernel / kernel.sum(), False


def combine(
    stage1: float,
    stage2: float,
    aggregation: Aggregation = "product",
    multipliers: tuple[float, float] | None = None,
) -> float:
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
