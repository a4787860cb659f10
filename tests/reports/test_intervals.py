import numpy as np

from pseudosim.studies.intervals import mean_interval


def test_it_covers_the_mean_although_scenes_of_a_log_are_alike():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(300):
        scenes = rng.integers(5, 40, 60)
        low, high = mean_interval(rng.beta(6, 4, 60) * scenes, scenes)
        covered += low <= 0.6 <= high
    assert 0.9 <= covered / 300 <= 0.98


def test_more_scenes_of_the_same_logs_do_not_narrow_it():
    means = np.array([0.2, 0.5, 0.9, 0.4])
    assert np.allclose(mean_interval(means * 3, [3] * 4), mean_interval(means * 300, [300] * 4))


def test_one_log_bounds_nothing():
    assert mean_interval([12.0], [20]) == (0, 1)
