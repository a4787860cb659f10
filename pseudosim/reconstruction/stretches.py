"""The part of a log that one reconstruction covers."""

from dataclasses import dataclass

import numpy as np

from pseudosim.reconstruction.faults import Unusable
from pseudosim.scene.log import Log
from pseudosim.scene.scene import HORIZON, NOW
from pseudosim.scene.sensors import Recording

SHARED_KEYFRAMES = 16
BEFORE_US, AFTER_US, LONGEST_AFTER_US = 2_000_000, 8_000_000, 24_000_000
AHEAD_M = 40.0  # starts lie up to 32 m beyond where the driver got in 4 s
MARGIN_US = 500_000  # an image may be this far from its frame


@dataclass(frozen=True)
class Stretch:
    first_us: int
    last_us: int

    def holds(self, times_us: np.ndarray, margin_us: int = 0) -> np.ndarray:
        return (times_us >= self.first_us - margin_us) & (times_us <= self.last_us + margin_us)


def stretch_of(log: Log, token: str) -> Stretch:
    """Scenes in the same block of keyframes share a stretch, which depends on nothing but the log."""
    frames, times = log.keyframes.frames, log.times_us
    first = NOW + max(log.keyframe_of[token] - NOW, 0) // SHARED_KEYFRAMES * SHARED_KEYFRAMES
    last = first + SHARED_KEYFRAMES - 1
    start, end, horizon = frames[np.minimum([first, last, last + HORIZON], len(frames) - 1)]
    driven = np.concatenate([[0], np.linalg.norm(np.diff(log.ego[:, :2], axis=0), axis=1).cumsum()])
    far_enough = times[min(np.searchsorted(driven, driven[horizon] + AHEAD_M), len(times) - 1)]
    until = np.clip(far_enough, times[end] + AFTER_US, times[end] + LONGEST_AFTER_US)
    return Stretch(int(max(times[start] - BEFORE_US, times[0])), int(min(until, times[-1])))


def recording_of(log: Log) -> Recording:
    if log.recording is None or not log.recording.rig.cameras:
        raise Unusable("no sensors: the log has no camera images")
    return log.recording
