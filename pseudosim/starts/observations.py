"""The synthetic scenes that a start stands for."""

import hashlib
from dataclasses import replace

import numpy as np

from pseudosim.scene.arrays import Floats
from pseudosim.scene.log import Log
from pseudosim.scene.poses import to_world
from pseudosim.scene.scene import HISTORY, HORIZON, NOW, Scene
from pseudosim.scene.tracks import Tracks
from pseudosim.simulation.objects import first_sight, interpolate, poses_of
from pseudosim.simulation.state import STEPS, STEPS_PER_FRAME
from pseudosim.starts.rejection import Yielded
from pseudosim.starts.yielding import delayed_boxes


def start_scenes(log: Log, scene: Scene, approach: Floats, yielded: Yielded, start: int) -> tuple[Scene, Scene]:
    """At 4 s, and 0.5 s earlier. As in NAVSIM's banks, route and command are those of the real frame of that time."""
    tracks = _delayed(scene.tracks, yielded)
    ego = np.column_stack([to_world(approach[:, :3], scene.pose), approach[:, 3:]])

    def at(frame: int) -> Scene:
        """`frame` counts from the present of the real scene."""
        history, window = slice(frame, frame + HISTORY), slice(frame, frame + HISTORY + HORIZON)
        name = f"{scene.token} {start} {frame}".encode()
        return replace(
            scene,
            token=hashlib.sha256(name).hexdigest()[:17],  # NAVSIM knows a synthetic scene by this length
            times_us=scene.times_us[history],
            ego=ego[frame - NOW : frame + 1],
            commands=scene.commands[history],
            route=log.route_at(log.keyframe_of[scene.token] + frame),
            tracks=tracks.frames(window),
            lights=scene.lights.frames(window),
            views=None,
        )

    return at(HORIZON), at(HORIZON - 1)


def _delayed(tracks: Tracks, yielded: Yielded) -> Tracks:
    """With the vehicles that yielded behind their logs; after 4 s they stay behind by the same time."""
    if len(yielded.tracks) == 0:
        return tracks
    rows = (tracks.ids == yielded.tracks[:, None]).argmax(axis=1)
    logged = Tracks(*(values[rows] for values in vars(tracks).values())).frames(slice(NOW, None))
    boxes, present = interpolate(logged, first_sight(logged).size)
    later = np.arange(STEPS - 1 + STEPS_PER_FRAME, present.shape[1], STEPS_PER_FRAME) - (STEPS - 1)
    reached = np.hstack([yielded.reached, yielded.reached[:, -1:] + later])
    each, nearest = np.arange(len(rows))[:, None], np.rint(reached / STEPS_PER_FRAME).astype(int)
    valid = logged.valid & present[each, np.floor(reached).astype(int)] & present[each, np.ceil(reached).astype(int)]
    moved = delayed_boxes(boxes, reached)
    speeds = np.hypot(*np.moveaxis(logged.velocity[each, nearest], -1, 0))
    speeds[:, : HORIZON + 1] = yielded.speeds
    is_late = (reached < np.arange(reached.shape[1]) * STEPS_PER_FRAME)[..., None]
    pose, velocity, shown = tracks.pose.copy(), tracks.velocity.copy(), tracks.valid.copy()
    pose[rows, NOW:] = np.where(is_late, poses_of(moved), logged.pose) * valid[..., None]
    velocity[rows, NOW:] = np.where(is_late, speeds[..., None] * moved[..., 2:4], logged.velocity) * valid[..., None]
    shown[rows, NOW:] = valid
    return replace(tracks, pose=pose, velocity=velocity, valid=shown)
