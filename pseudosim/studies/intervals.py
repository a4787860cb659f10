"""Intervals that resample whole logs, since the scenes of one log overlap and are far from independent."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from pseudosim.scene.arrays import Floats

RESAMPLES = 2000
LEVEL = 0.95


@lru_cache(maxsize=4)
def log_draws(logs: int) -> Floats:
    """(RESAMPLES, logs): how often each log is drawn. The same for every planner, so that comparisons are paired."""
    return np.random.default_rng(0).multinomial(logs, np.full(logs, 1 / logs), RESAMPLES).astype(float)


def mean_interval(
    totals: ArrayLike, scenes: ArrayLike, bounds: tuple[float, float] = (0.0, 1.0)
) -> tuple[float, float]:
    """The percentile interval of a mean over scenes, from each log's sum and number of scenes.

    One log says nothing about how logs differ, so its interval is all of `bounds`.
    """
    sums, counts = np.asarray(totals, float), np.asarray(scenes, float)
    if len(sums) < 2:
        return bounds
    draws = log_draws(len(sums))
    low, high = np.quantile((draws @ sums) / (draws @ counts), [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return float(low), float(high)


def widened_interval(
    totals: ArrayLike, scenes: ArrayLike, bounds: tuple[float, float] = (0.0, 1.0)
) -> tuple[float, float]:
    """For any number of logs. Resampling a few understates their spread, so it is scaled up to Student's t."""
    from scipy.special import ndtri, stdtrit

    sums, counts, tail = np.asarray(totals, float), np.asarray(scenes, float), (1 + LEVEL) / 2
    if (logs := len(sums)) < 2:
        return bounds
    mean, factor = sums.sum() / counts.sum(), stdtrit(logs - 1, tail) / ndtri(tail) * np.sqrt(logs / (logs - 1))
    low, high = np.clip(mean + factor * (np.array(mean_interval(sums, counts)) - mean), *bounds)
    return float(low), float(high)
