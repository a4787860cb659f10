"""One planner's score in one scene, from its scores in Stage 1 and at each start."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pseudosim.metrics.protocols import Protocol
from pseudosim.metrics.two_stage import (
    Aggregation,
    combine,
    makes_progress,
    nearest_start_m,
    start_weights,
    within_reach,
)
from pseudosim.scene.arrays import Floats


class FinalScore(NamedTuple):
    score: float
    stage2: float
    terms: dict[str, float]  # Stage 2's weighted means, NaN where the protocol has no such sub-score
    weights: Floats
    uniform: bool  # whether the weights fell back to being equal
    nearest_start_m: float


def final_score(
    starts: Floats,
    endpoint: Floats,
    scores: Floats,
    terms: Mapping[str, Floats],
    raw: Mapping[str, Floats],
    protocol: Protocol,
    variance: float,
    aggregation: Aggregation,
) -> FinalScore:
    """`starts` (n, 4) and `endpoint` (4,) hold x, y, heading and speed. A failed Stage 1 ends at NaN.

    `scores`, and the sub-scores after and before the human filter, hold Stage 1 and then the n starts.
    """
    weights, uniform = start_weights(starts, endpoint, variance, protocol)

    def weighted(values: Floats) -> float:
        return min(float(weights @ values[1:]), 1.0)  # the weights' rounding can pass 1

    multipliers = protocol.multiplier({**terms} if protocol.forgiveness_counts else {**terms, **raw})
    counted = scores * makes_progress(terms["ep"][0], terms["ep"], protocol)
    nearest_m = nearest_start_m(starts, endpoint)
    stage2 = float(within_reach(np.array(weighted(counted)), scores[0], nearest_m, protocol))
    score = combine(float(scores[0]), stage2, aggregation, (float(multipliers[0]), weighted(multipliers)))
    means = {term: weighted(values) for term, values in terms.items()}
    return FinalScore(score, stage2, means, weights, bool(uniform), float(nearest_m))
