"""What the sensors recorded along a stretch, read into memory. Positions are relative to `origin`."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pseudosim.errors import InputError
from pseudosim.reconstruction.bodywork import outline_in
from pseudosim.reconstruction.faults import Unusable
from pseudosim.reconstruction.lenses import Lens
from pseudosim.reconstruction.limits import MOST_POINTS, check_size
from pseudosim.reconstruction.rigid import heading, poses_at, twist
from pseudosim.reconstruction.settings import Settings
from pseudosim.reconstruction.stretches import MARGIN_US, Stretch, recording_of
from pseudosim.scene.arrays import Bools, Floats, Ints
from pseudosim.scene.images import Picture, read_image
from pseudosim.scene.log import Log
from pseudosim.scene.sensors import Captures, Recording
from pseudosim.threads import spread

MIN_FRAMES = 6
POSE_REACH_US = 250_000  # how far beyond its ends the pose track is carried on
STANDING_M_PER_S = 2.0  # a second of standing counts as this much driving when frames are spaced out
LIDAR_RANGE_M = 120.0
FASTEST_M_PER_S = 100.0


@dataclass(eq=False)
class Photo:
    frame: int
    camera: int
    time_us: int
    slip: Floats  # (4, 4) the ego at the exposure, seen from the ego at the frame's time
    velocity: Floats  # (6,) the ego's twist per second at the exposure
    path: Path | None
    picture: Picture | None = None  # undistorted
    fault: str | None = None  # a faulty photo is not trained on
    detail: str = ""


@dataclass(frozen=True, eq=False)
class Footage:
    origin: Floats  # (3,) in the log's world
    lenses: tuple[Lens, ...]
    times_us: Ints  # (F,) a frame is a sweep and the image of each camera that goes with it
    ego: Floats  # (F, 4, 4) as logged
    held_out: Bools  # (F,)
    sweeps: list[np.ndarray]  # (N, 3) in the ego frame; empty where unreadable
    photos: list[Photo]  # by frame, then camera

    @property
    def training(self) -> list[Photo]:
        return [photo for photo in self.photos if not photo.fault and not self.held_out[photo.frame]]

    @property
    def testing(self) -> list[Photo]:
        return [photo for photo in self.photos if photo.picture is not None and self.held_out[photo.frame]]


def read_footage(log: Log, stretch: Stretch, settings: Settings) -> Footage:
    recording = recording_of(log)
    chosen = _frames(recording, stretch, settings.frames)
    times = recording.sweeps.times_us[chosen]
    ego = poses_at(times, recording.pose_times_us, recording.ego_to_world)
    if (np.linalg.norm(np.diff(ego[:, :3, 3], axis=0), axis=1) > FASTEST_M_PER_S * np.diff(times) * 1e-6).any():
        raise Unusable(f"bad poses: the ego jumps at over {FASTEST_M_PER_S:g} m/s")
    check_size(recording.rig, len(chosen), len(chosen) * len(_sweep(log, recording, chosen[0])), settings)
    lenses = tuple(Lens(camera, settings.pixels) for camera in recording.rig.cameras)
    by_camera = [_photos(recording, stretch, camera, chosen, ego) for camera in range(len(lenses))]
    photos = [photo for frame in zip(*by_camera, strict=True) for photo in frame]

    def decode(first: int, stop: int) -> None:
        for photo in photos[first:stop]:
            if photo.path is not None:
                lens = lenses[photo.camera]
                try:
                    photo.picture = lens.undistorted(read_image(photo.path, lens.camera))
                except InputError as error:
                    photo.fault, photo.detail = "missing or unreadable frames", str(error)

    spread(decode, len(photos), 32)
    origin = ego[:, :3, 3].mean(0)
    ego[:, :3, 3] -= origin
    every = min(settings.held_out_every, len(times) - 1)
    sweeps = [_sweep(log, recording, index) for index in chosen]
    footage = Footage(origin, lenses, times, ego, np.arange(len(times)) % every == every // 2, sweeps, photos)
    return replace(footage, lenses=tuple(_masked(footage, camera, settings) for camera in range(len(lenses))))


def _masked(footage: Footage, camera: int, settings: Settings) -> Lens:
    lens, photos = footage.lenses[camera], [photo for photo in footage.training if photo.camera == camera]
    if lens.camera.ego_mask:
        return lens
    driven_m = np.r_[0, np.linalg.norm(np.diff(footage.ego[:, :3, 3], axis=0), axis=1).cumsum()]
    pictures, frames = [np.asarray(photo.picture) for photo in photos], [photo.frame for photo in photos]
    return Lens(
        lens.camera, settings.pixels, outline_in(pictures, driven_m[frames], heading(footage.ego[frames]), lens)
    )


def _frames(recording: Recording, stretch: Stretch, limit: int) -> Ints:
    """Indices of sweeps, evenly spaced along the way."""
    times, poses = recording.sweeps.times_us, recording.pose_times_us
    inside = np.flatnonzero(stretch.holds(times))
    if len(inside) < MIN_FRAMES:
        raise Unusable(f"too little LiDAR: {len(inside)} sweeps, where {MIN_FRAMES} are needed")
    if (np.diff(times[inside]) <= 0).any():
        raise Unusable("bad timestamps: the LiDAR's repeat or run backwards")
    if len(poses) < 2 or times[inside[0]] < poses[0] - POSE_REACH_US or times[inside[-1]] > poses[-1] + POSE_REACH_US:
        raise Unusable("bad timestamps: the ego poses do not cover the LiDAR's sweeps")
    images = max((int(stretch.holds(captures.times_us).sum()) for captures in recording.images.values()), default=0)
    inside = inside[:: max(1, round(len(inside) / max(images, MIN_FRAMES)))]  # a LiDAR may outpace the cameras
    if len(inside) <= limit:
        return inside
    places = poses_at(times[inside], poses, recording.ego_to_world)[:, :3, 3]
    gains = np.linalg.norm(np.diff(places, axis=0), axis=1) + np.diff(times[inside]) * 1e-6 * STANDING_M_PER_S
    progress = np.concatenate([[0], gains.cumsum()])
    return inside[np.unique(np.abs(progress - np.linspace(0, progress[-1], limit)[:, None]).argmin(1))]


def _photos(recording: Recording, stretch: Stretch, camera: int, chosen: Ints, ego: Floats) -> list[Photo]:
    name, sweeps = recording.rig.cameras[camera].name, recording.sweeps.times_us
    captures = recording.images.get(name, Captures(np.empty(0, np.int64), ()))
    near = np.flatnonzero(stretch.holds(captures.times_us, MARGIN_US))
    if not len(near):
        raise Unusable(f"missing frames: {name} has no image with a timestamp in this part of the drive")
    if (np.diff(captures.times_us[near]) <= 0).any():
        raise Unusable(f"bad timestamps: those of {name} repeat or run backwards")
    period = min(np.median(np.diff(sweeps)), MARGIN_US)
    if len(captures.times_us) == len(sweeps) and (np.abs(captures.times_us - sweeps) < period).all():
        picks = chosen  # triggered by the LiDAR, even if half a period away
    else:
        picks = near[np.abs(captures.times_us[near] - sweeps[chosen, None]).argmin(1)]
    times = captures.times_us[picks]
    before, at, after = (
        poses_at(times + step, recording.pose_times_us, recording.ego_to_world) for step in (-50_000, 0, 50_000)
    )
    slips, velocities = np.linalg.inv(ego) @ at, twist(np.linalg.inv(before) @ after) / 0.1
    photos = [
        Photo(frame, camera, int(times[frame]), slips[frame], velocities[frame], captures.paths[pick])
        for frame, pick in enumerate(picks)
    ]
    gaps = np.abs(times - sweeps[chosen])
    for photo in photos:
        if gaps[photo.frame] > min(gaps[picks == picks[photo.frame]].min(), max(period, MARGIN_US / 2)):
            photo.path, photo.fault = None, "missing frames"
    return photos


def _sweep(log: Log, recording: Recording, index: int) -> np.ndarray:
    try:
        points = recording.read_sweep(recording.sweeps.paths[index])
    except (OSError, InputError):
        return np.empty((0, 3), np.float32)
    if len(points) > MOST_POINTS:  # at random, as a stride could keep only some of the lasers
        points = np.random.default_rng(0).choice(points, MOST_POINTS, replace=False)
    car = log.vehicle
    own = (np.abs(points[:, 0] - car.centre) < car.length / 2 + 0.3) & (np.abs(points[:, 1]) < car.width / 2 + 0.2)
    return points[~own & (np.linalg.norm(points, axis=1) < LIDAR_RANGE_M)]
