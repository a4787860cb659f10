"""HC, EC and version 1's comfort: bounds on smoothed accelerations, jerks and yaw motion."""

import math
from typing import NamedTuple

import numpy as np

from pseudosim.compiled import builder, inline, kernel
from pseudosim.geometry.boxes import wrapped
from pseudosim.scene.arrays import Floats, Ints
from pseudosim.simulation.state import (
    AX,
    AY,
    DT,
    HEADING,
    STEPS,
    YAW_ACCELERATION,
    YAW_RATE,
    logged_states,
    resampled_ego,
)

LONGITUDINAL, LATERAL, MAGNITUDE, JERK, LONGITUDINAL_JERK, YAW, YAW_CHANGE = range(7)
SIGNALS = (
    "longitudinal acceleration",
    "lateral acceleration",
    "acceleration",
    "jerk",
    "longitudinal jerk",
    "yaw rate",
    "yaw acceleration",
)
UPPER = np.array([2.40, 4.89, np.inf, 8.37, 4.13, 0.95, 1.93])
LOWER = np.array([-4.05, *-UPPER[1:]])
_CHANGE_LIMITS = {MAGNITUDE: 0.7, JERK: 0.5, YAW: 0.1, YAW_CHANGE: 0.1}
NO_HISTORY = logged_states(np.zeros((0, 7)))


def savitzky_golay(window: int, degree: int, derivative: int) -> Floats:
    """Weights for each position of the window, which serve a series' ends, and last for its middle."""
    positions = (np.arange(window) - (window - 1) / 2) * DT
    fit = np.linalg.pinv(np.polynomial.polynomial.polyvander(positions, degree))
    values = np.polynomial.polynomial.polyval(
        np.append(positions, 0.0), np.polynomial.polynomial.polyder(fit, derivative)
    )
    return np.ascontiguousarray(values.T)


class Filters(NamedTuple):
    acceleration: Floats
    before_jerk: Floats
    jerk: Floats
    yaw_rate: Floats
    yaw_acceleration: Floats


_SMOOTH, _YAW_RATE = savitzky_golay(8, 2, 0), savitzky_golay(5, 2, 1)
HISTORY_FILTERS = Filters(_SMOOTH, _SMOOTH, savitzky_golay(15, 2, 1), _YAW_RATE, savitzky_golay(5, 3, 2))
EXTENDED_FILTERS = HISTORY_FILTERS._replace(yaw_acceleration=savitzky_golay(5, 2, 2))
V1_FILTERS = HISTORY_FILTERS._replace(acceleration=savitzky_golay(STEPS, 2, 0), jerk=savitzky_golay(STEPS, 2, 1))

_LANES = 32  # series that are filtered side by side, so that the compiler can use vector instructions


@kernel
def _filter(weights: Floats, series: Floats, out: Floats, lanes: int) -> None:
    window, length = weights.shape[1], len(series)
    for index in range(length):
        if index < window // 2:
            start, row = 0, index
        elif index >= length - window // 2:
            start, row = length - window, index - length + window
        else:
            start, row = index - (window - 1) // 2, window
        target = out[index]
        for lane in range(lanes):
            target[lane] = 0.0
        for tap in range(window):
            weight, source = weights[row, tap], series[start + tap]
            for lane in range(lanes):
                target[lane] += weight * source[lane]


@inline
def _signals(rollouts: Floats, history: Floats, centre: float, filters: Filters, raw: Floats, out: Floats) -> None:
    """`out` is (signal, time, rollout). `centre` is how far ahead of the axle acceleration is taken."""
    longitudinal, lateral, magnitude, heading, smooth = raw[0], raw[1], raw[2], raw[3], raw[4]
    lanes = len(rollouts)
    for lane in range(lanes):
        previous = turned = 0.0
        for index in range(len(history) + rollouts.shape[1]):
            state = history[index] if index < len(history) else rollouts[lane, index - len(history)]
            # NAVSIM's shift to the centre, which is not that of a rigid body.
            longitudinal[index, lane] = state[AX] + centre * (state[YAW_RATE] ** 2 + state[YAW_ACCELERATION])
            lateral[index, lane] = state[AY]
            magnitude[index, lane] = math.sqrt(state[AX] ** 2 + state[AY] ** 2) if state[AY] else abs(state[AX])
            turned += wrapped(state[HEADING] - previous)
            heading[index, lane], previous = turned, state[HEADING]
    _filter(filters.acceleration, longitudinal, out[LONGITUDINAL], lanes)
    _filter(filters.acceleration, lateral, out[LATERAL], lanes)
    _filter(filters.before_jerk, magnitude, out[MAGNITUDE], lanes)
    _filter(filters.jerk, out[MAGNITUDE], out[JERK], lanes)
    _filter(filters.before_jerk, longitudinal, smooth, lanes)
    _filter(filters.jerk, smooth, out[LONGITUDINAL_JERK], lanes)
    _filter(filters.yaw_rate, heading, out[YAW], lanes)
    _filter(filters.yaw_acceleration, heading, out[YAW_CHANGE], lanes)


@builder
def comfort_signals(rollouts: Floats, history: Floats, centre: float, filters: Filters) -> Floats:
    """(signal, time, rollout) over the history followed by each rollout."""
    length = len(history) + rollouts.shape[1]
    signals = np.empty((len(UPPER), length, len(rollouts)))
    _signals(rollouts, history, centre, filters, np.empty((5, length, len(rollouts))), signals)
    return signals


@builder
def broken_bounds(rollouts: Floats, history: Floats, centre: float, filters: Filters) -> Ints:
    """Per rollout, a bit for each signal that leaves its bounds."""
    broken = np.zeros(len(rollouts), np.int64)
    for first in range(0, len(rollouts), _LANES):
        signals = comfort_signals(rollouts[first : first + _LANES], history, centre, filters)
        bits = broken[first : first + _LANES]
        for signal in range(len(UPPER)):
            for index in range(signals.shape[1]):
                values = signals[signal, index]
                for lane in range(len(bits)):
                    bits[lane] |= (1 - ((LOWER[signal] < values[lane]) & (values[lane] < UPPER[signal]))) << signal
    return broken


def history_states(times_us: Ints, ego: Floats) -> Floats:
    """The logged past at 10 Hz. Unless jitter stretches it beyond 1.5 s, NAVSIM leaves out the sample at −0.1 s."""
    elapsed = times_us - times_us[0]
    samples = np.arange(max(-(-int(elapsed[-1]) // 100_000) - 1, 0)) * 100_000
    return logged_states(resampled_ego(ego, elapsed, samples))


def extended_comfort(later: Floats, earlier: Floats, gap_s: float) -> Floats:
    """EC, (N,): whether rollouts that began `gap_s` apart feel alike where they overlap. Takes (N, 41, 11) states."""
    shift = round(gap_s / DT)
    now, before = (
        comfort_signals(np.ascontiguousarray(states), NO_HISTORY, 0.0, EXTENDED_FILTERS)[list(_CHANGE_LIMITS)]
        for states in (later[:, : STEPS - shift], earlier[:, shift:])
    )
    change = np.sqrt(np.mean((now - before) ** 2, axis=1))
    return 1.0 * (list(_CHANGE_LIMITS.values()) >= change.T).all(axis=1)
