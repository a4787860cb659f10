"""A scene at 10 Hz, from 1.5 s before its present to 8 s after."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pseudosim.errors import InputError
from pseudosim.scene.arrays import Floats, Ints
from pseudosim.scene.lights import Lights
from pseudosim.scene.log import Log
from pseudosim.scene.scene import HORIZON, NOW, Scene, is_evenly_spaced
from pseudosim.scene.tracks import Tracks
from pseudosim.simulation.objects import first_sight, interpolate, poses_of
from pseudosim.simulation.setting import Setting
from pseudosim.simulation.state import DT, STEPS_PER_FRAME, resampled_ego

PAST = NOW * STEPS_PER_FRAME  # steps before the present
SAMPLES = 2 * HORIZON * STEPS_PER_FRAME  # planner calls, and states that are scored
STEPS = PAST + SAMPLES + 1


@dataclass(frozen=True, eq=False)
class Scenario:
    scene: Scene
    times_us: Ints  # (STEPS,)
    expert: Floats  # (STEPS and up to 8 s more, 7) as `Scene.ego`
    tracks: Tracks
    lights: Lights

    @cached_property
    def setting(self) -> Setting:
        return Setting.of(self.scene.road, self.scene.vehicle, self.expert[PAST], self.scene.route)

    @classmethod
    def of(cls, log: Log, token: str) -> Self:
        """From the log's own frames if it has them every 0.1 s, else interpolated from the scene's."""
        scene = log.scene(token)
        if scene.future_frames < 2 * HORIZON or not is_evenly_spaced(scene.times_us):
            raise InputError(f"Scene {token} has no unbroken 8 s of future, which the closed loop needs.")
        present, following = log.keyframes.frames[log.keyframe_of[token] :][:2]
        stride = max((following - present) // STEPS_PER_FRAME, 1)
        frames = present + stride * np.arange(-PAST, 2 * SAMPLES + 1)
        frames = frames[(frames >= 0) & (frames < len(log.times_us))]
        own = frames[:STEPS]
        if len(own) == STEPS and own[PAST] == present and (np.abs(np.diff(log.times_us[own]) * 1e-6 - DT) < 0.02).all():
            return cls(scene, log.times_us[own], log.ego[frames], log.boxes.tracks(own, PAST), log.lights.frames(own))
        frame = np.arange(STEPS) / STEPS_PER_FRAME
        elapsed = scene.times_us - scene.times_us[0]
        times_us = np.interp(frame, np.arange(len(elapsed)), elapsed).astype(np.int64)
        expert = resampled_ego(scene.ego, elapsed, times_us)
        return cls(
            scene,
            scene.times_us[0] + times_us,
            expert,
            _at_ten_hertz(scene.tracks),
            scene.lights.frames(frame.astype(int)),
        )


def _at_ten_hertz(tracks: Tracks) -> Tracks:
    sight = first_sight(tracks)
    boxes, valid = interpolate(tracks, sight.size, freeze_glimpses=False)
    # Between two frames an object moves as it did in the earlier, or in the last that showed it.
    shown = np.maximum.accumulate(tracks.valid * np.arange(tracks.valid.shape[1]), axis=1)
    velocity = tracks.velocity[np.arange(len(tracks))[:, None], shown[:, np.arange(STEPS) // STEPS_PER_FRAME]]
    mask = valid[..., None]
    return Tracks(
        tracks.ids, sight.kind[:, None] * valid, sight.size[:, None] * mask, poses_of(boxes), velocity * mask, valid
    )
