"""How well planners' mean scores under some method agree with their mean closed-loop scores."""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from pseudosim.scene.arrays import Floats, Ints
from pseudosim.studies.intervals import LEVEL, log_draws


class Estimate(NamedTuple):
    """None where it is undefined, as when all planners score the same."""

    value: float | None
    low: float | None
    high: float | None


def resampled_means(scores: Floats, logs: Ints) -> Floats:
    """(1 + resamples, P) from (P, scenes): each planner's mean as measured, then with the logs drawn anew."""
    count = int(logs.max()) + 1
    totals = np.array([np.bincount(logs, row, count) for row in scores])
    draws = np.vstack([np.ones(count), log_draws(count)])
    return (draws @ totals.T) / (draws @ np.bincount(logs))[:, None]


def pearson(a: Floats, b: Floats) -> Floats:
    """Along the last axis."""
    a, b = a - a.mean(axis=-1, keepdims=True), b - b.mean(axis=-1, keepdims=True)
    spread = np.sqrt((a * a).sum(axis=-1) * (b * b).sum(axis=-1))
    return np.divide((a * b).sum(axis=-1), spread, out=np.full(spread.shape, np.nan), where=spread > 1e-12).clip(-1, 1)


def spearman(a: Floats, b: Floats) -> Floats:
    return pearson(rankdata(a, axis=-1), rankdata(b, axis=-1))


def estimate(values: Floats, logs: int) -> Estimate:
    """From a statistic of `resampled_means`. One log gives no interval."""
    if not np.isfinite(values[0]):
        return Estimate(None, None, None)
    resampled = values[1:][np.isfinite(values[1:])]
    if logs < 2 or len(resampled) == 0:
        return Estimate(float(values[0]), None, None)
    low, high = np.quantile(resampled, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return Estimate(float(values[0]), float(low), float(high))
