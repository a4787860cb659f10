import numpy as np
import pytest

from pseudosim.studies.intervals import mean_interval, widened_interval


def test_it_covers_the_mean_although_scenes_of_a_log_are_alike():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(300):
        scenes = rng.integers(5, 40, 60)
        low, high = mean_interval(rng.beta(6, 4, 60) * scenes, scenes)
        covered += low <= 0.6 <= high
    assert 0.9 <= covered / 300 <= 0.98


@pytest.mark.parametrize("logs", [2, 3, 5, 10, 60])
def test_the_leaderboards_covers_the_mean_however_few_the_logs(logs):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(400):
        scenes = rng.integers(5, 40, logs)
        low, high = widened_interval(rng.beta(6, 4, logs) * scenes, scenes)
        covered += low <= 0.6 <= high
    assert 0.9 <= covered / 400 <= 0.98


def test_more_scenes_of_the_same_logs_do_not_narrow_it():
    means = np.array([0.2, 0.5, 0.9, 0.4])
    assert np.allclose(mean_interval(means * 3, [3] * 4), mean_interval(means * 300, [300] * 4))


def test_one_log_bounds_nothing():
    assert mean_interval([12.0], [20]) == (0, 1)
