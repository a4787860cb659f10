"""The tracker's fits and the comfort filters against dense least squares and SciPy."""

import numpy as np
import pytest
from scipy.signal import savgol_filter

from pseudosim.closed_loop.controller import _fit_speeds
from pseudosim.metrics import comfort
from pseudosim.scorer import simulate
from pseudosim.simulation.state import COLUMNS, DT, VX
from pseudosim.simulation.tracker import _SPEED_FIT, fit_curvatures
from tests.engine.street import plan, scene

INTEGRATE = np.column_stack([np.ones(40), DT * np.tri(40, 39, -1)])  # a first value and 39 rates to 40 values


def least_squares(*blocks):
    """Each block is a matrix and its target."""
    return np.linalg.lstsq(np.vstack([a for a, _ in blocks]), np.concatenate([b for _, b in blocks]), rcond=None)[0]


@pytest.mark.parametrize("scale", [10.0, 0.1, 1e-4])
def test_curvature_fit_holds_near_standstill(scale):
    rng = np.random.default_rng(5)
    speeds, turns, fitted = rng.normal(scale, scale / 3, 40), rng.normal(0, 0.01, 40), np.empty(40)
    fit_curvatures(speeds, turns, fitted, np.empty(40))
    penalty = np.diag([1e-5, *[0.1] * 39])
    expected = INTEGRATE @ least_squares((DT * speeds[:, None] * INTEGRATE, turns), (penalty, np.zeros(40)))
    np.testing.assert_allclose(fitted, expected, rtol=1e-7, atol=1e-10)


def test_speed_fits():
    travel = np.random.default_rng(6).normal(1, 0.3, 40)
    rates = np.eye(40)[1:]
    navsim = 1e-2 * np.vstack([rates[:37], rates[38] - rates[37]])
    expected = INTEGRATE @ least_squares((DT * INTEGRATE, travel), (navsim, np.zeros(38)))
    np.testing.assert_allclose(travel @ _SPEED_FIT, expected, atol=1e-9)
    expected = INTEGRATE @ least_squares((DT * INTEGRATE, travel), (1e-2 * np.diff(rates, axis=0), np.zeros(38)))
    _fit_speeds(travel, np.zeros((3, 42)))
    np.testing.assert_allclose(travel, expected, atol=1e-9)


def test_comfort_signals_are_scipys():
    rng = np.random.default_rng(7)
    history, rollouts = rng.normal(size=(14, COLUMNS)), rng.normal(size=(3, 41, COLUMNS))
    history[:, 2], rollouts[..., 2] = (
        3.1,
        (3.1 + np.cumsum(rng.normal(0.02, 0.02, (3, 41)), axis=1) + np.pi) % (2 * np.pi) - np.pi,
    )
    signals = comfort.comfort_signals(rollouts, history, 1.4, comfort.HISTORY_FILTERS)
    for index, rollout in enumerate(rollouts):
        _, _, heading, _, _, ax, ay, _, _, yaw_rate, yaw_change = np.vstack([history, rollout])[:, :11].T
        along, across, both = (
            savgol_filter(a, 8, 2) for a in (ax + 1.4 * (yaw_rate**2 + yaw_change), ay, np.hypot(ax, ay))
        )
        jerks = [savgol_filter(a, 15, 2, deriv=1, delta=DT) for a in (both, along)]
        yaw = [savgol_filter(np.unwrap(heading), 5, order + 1, deriv=order, delta=DT) for order in (1, 2)]
        np.testing.assert_allclose(signals[..., index], [along, across, both, *jerks, *yaw], atol=1e-8)


def test_history_lacks_its_last_sample_unless_the_clock_ran_long():
    ego, times = np.zeros((4, 7)), np.arange(4) * 500_000
    assert len(comfort.history_states(times, ego)) == 14
    assert len(comfort.history_states(times + np.array([0, 0, 0, 1]), ego)) == 15


def test_the_tracker_follows_a_plan_and_stops_for_an_empty_one():
    steady, swerve, stop = simulate(scene(y=0.0), [plan(), plan(aside=3), np.zeros((8, 3))])
    assert steady[-1, :2] == pytest.approx([40, 0], abs=1e-3)
    assert swerve[-1, 1] == pytest.approx(3, abs=0.4)  # it overshoots
    assert abs(stop[-1, VX]) < 0.3


def test_extended_comfort_compares_the_overlap():
    steady, braking = simulate(scene(), [plan(), plan(acceleration=-2)])
    later, earlier = np.stack([steady, braking]), np.stack([steady, steady])
    assert comfort.extended_comfort(later, earlier, 0.5).tolist() == [1, 0]
