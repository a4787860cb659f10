"""Fits the expert's car with sensors, and records a drive with the errors of a real rig."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from pseudosim.datasets.open_format.ego import from_angles
from pseudosim.datasets.open_format.writer import LogWriter
from pseudosim.datasets.town.optics.lens import ranges
from pseudosim.datasets.town.optics.markings import road_marks
from pseudosim.datasets.town.optics.scenery import build_scenery, kerb_segments
from pseudosim.datasets.town.settings import MOUNTS, SensorSettings
from pseudosim.datasets.town.state import STEP_S
from pseudosim.datasets.town.tables import body_poses
from pseudosim.datasets.town.traffic import Drive
from pseudosim.datasets.town.truth import Truth
from pseudosim.scene.arrays import Floats, Ints
from pseudosim.scene.sensors import Camera
from pseudosim.threads import spread

CAMERA_HEIGHT = 1.52  # above the rear axle
OPTICAL_AXES = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])
LIDAR_POSITION = np.array([1.0, 0, 1.75])
LIDAR_ELEVATIONS = np.radians(np.r_[np.linspace(-25, -7, 12), np.linspace(-6, 2, 19), np.linspace(3.5, 15, 9)])
LIDAR_AZIMUTHS, LIDAR_RANGE = 720, 100.0

# Standard deviations, in metres and degrees. Poses: x, y, z, heading, pitch, roll.
POSE_DRIFT = np.r_[0.08, 0.08, 0.04, np.radians([0.25, 0.15, 0.15])]
POSE_JITTER = POSE_DRIFT / 20
DRIFT_S = 1.0
MOUNT_SHIFT, MOUNT_TURN, FOCAL_ERROR = 0.01, np.radians(0.12), 0.001
RANGE_NOISE, PIXEL_NOISE = 0.015, 1.2


def record(
    log: LogWriter,
    drive: Drive,
    times_us: Ints,
    settings: SensorSettings,
    rng: np.random.Generator,
    advance: Callable[[int], object],
) -> Floats:
    """Writes the sensors' files and the truth, and returns the body's poses as the car believes them to be."""
    truth = _truth(drive, times_us, settings, rng)
    truth.save(log.draft)
    for camera in truth.rig.cameras:
        log.camera(_miscalibrated(camera, rng) if settings.errors else camera)
    log.lidar(truth.lidar_to_ego)

    captures = [(name, int(times_us[0]) + delay) for name, delay in settings.captures(int(times_us[-1] - times_us[0]))]
    noises = rng.spawn(len(captures))

    def capture(first: int, stop: int) -> None:
        for (name, time), noise in zip(captures[first:stop], noises[first:stop], strict=True):
            if name is None:
                log.sweep(time, _sweep(truth, time, noise))
            else:
                image = truth.render(name, time)
                grainy = image + PIXEL_NOISE * noise.standard_normal((*image.shape[:2], 1), np.float32)
                log.image(name, time, (grainy + 0.5).clip(0, 255).astype(np.uint8))
            advance(1)

    spread(capture, len(captures), 8)
    error = POSE_DRIFT * _drift(rng, len(times_us), 6, DRIFT_S) + POSE_JITTER * rng.normal(size=truth.body.shape)
    return truth.body + settings.errors * error


def _truth(drive: Drive, times_us: Ints, settings: SensorSettings, rng: np.random.Generator) -> Truth:
    streets, body = drive.network.streets, body_poses(drive)
    scenery, marks = build_scenery(streets, rng), road_marks(streets, rng)
    bearing, elevation = rng.uniform(0, 2 * np.pi), np.radians(rng.uniform(35, 65))
    # Drawn for every mount, so that a camera is the same whichever others are fitted.
    mounts, fitted = np.array(list(MOUNTS.values())), [list(MOUNTS).index(name) for name in settings.cameras]
    angles = np.radians(np.outer(mounts[:, 2], [1, 0, 0]) + rng.normal([0, 1, 0], 0.5, mounts.shape))
    to_ego = from_angles(angles, np.column_stack([mounts[:, :2], np.full(len(mounts), CAMERA_HEIGHT)])) @ OPTICAL_AXES
    focal = settings.width * rng.normal(0.74, 0.004, len(mounts))
    centre = (np.array([settings.width, settings.height]) - 1) / 2 + settings.width * rng.normal(
        0, 0.003, (len(mounts), 2)
    )
    intrinsics = np.array([[[f, 0, x], [0, f, y], [0, 0, 1]] for f, (x, y) in zip(focal, centre, strict=True)])
    distortion = rng.normal([-0.12, 0.03, 0, 0, 0], [0.005, 0.002, 0.0003, 0.0003, 0], (len(mounts), 5))
    exposure = 0.1 * _drift(rng, len(times_us), len(mounts), 2.0)[..., None] + rng.normal(0, 0.12, (len(mounts), 1))
    gain = np.exp(settings.errors * (exposure + rng.normal(0, 0.035, (len(mounts), 3))))
    return Truth(
        times_us=times_us,
        body=body,
        signals=drive.signals.astype(np.int8),
        actor_ids=np.array([int(name, 16) for name in drive.ids]),
        actor_kind=drive.kind,
        actor_size=drive.size.round(3),
        actor_offset=(drive.pose - np.r_[body[0, :2], 0]).astype(np.float32),
        scenery=structured_to_unstructured(scenery),
        kerbs=kerb_segments(streets),
        marks=marks,
        sun=np.r_[np.cos(elevation) * np.array([np.cos(bearing), np.sin(bearing)]), np.sin(elevation)],
        mounts=np.array(fitted, np.int64),
        image_size=np.array([settings.width, settings.height]),
        intrinsics=intrinsics[fitted],
        distortion=distortion[fitted],
        camera_to_ego=to_ego[fitted],
        lidar_to_ego=from_angles(np.zeros(3), LIDAR_POSITION),
        gain=gain[:, fitted],
    )


def _drift(rng: np.random.Generator, steps: int, columns: int, seconds: float) -> Floats:
    """Noise of unit variance, smoothed by a Gaussian of this width."""
    window = np.exp(-0.5 * np.linspace(-3, 3, round(6 * seconds / STEP_S) + 1) ** 2)
    noise = rng.normal(size=(columns, steps + len(window) - 1))
    return np.column_stack([np.convolve(row, window / np.linalg.norm(window), "valid") for row in noise])


def _miscalibrated(camera: Camera, rng: np.random.Generator) -> Camera:
    intrinsics = camera.intrinsics.copy()
    intrinsics[(0, 1), (0, 1)] *= rng.normal(1, FOCAL_ERROR)
    error = from_angles(rng.normal(0, MOUNT_TURN, 3), rng.normal(0, MOUNT_SHIFT, 3))
    return replace(camera, intrinsics=intrinsics, to_ego=camera.to_ego @ error)


def _sweep(truth: Truth, time_us: int, rng: np.random.Generator) -> Floats:
    """Points in the ego frame."""
    azimuth, elevation = np.meshgrid(
        (np.arange(LIDAR_AZIMUTHS) + rng.random()) * 2 * np.pi / LIDAR_AZIMUTHS, LIDAR_ELEVATIONS
    )
    level = np.cos(elevation)
    rays = np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)], axis=-1).reshape(-1, 3)
    to_world = truth.ego_to_world(time_us) @ truth.lidar_to_ego
    distances = ranges(truth.stage(time_us, to_world[:3, 3]), rays, to_world[:3, :3]) + rng.normal(
        0, RANGE_NOISE, len(rays)
    )
    returned = (distances < LIDAR_RANGE) & (rng.random(len(rays)) > 0.02)
    return LIDAR_POSITION + rays[returned] * distances[returned, None]
