"""What is too large to reconstruct, told before any image is read."""

import os

from pseudosim.errors import InputError
from pseudosim.reconstruction.settings import Settings
from pseudosim.scene.sensors import SensorRig

MOST_CAMERAS = 32
MOST_CAMERA_PIXELS = 40_000_000
MOST_POINTS = 400_000  # a denser sweep is thinned
_BASE_BYTES, _GAUSSIAN_BYTES, _PIXEL_BYTES, _POINT_BYTES = 600e6, 2000, 10, 100


def check_size(rig: SensorRig, frames: int, points: int, settings: Settings) -> None:
    """`points` are those of all sweeps."""
    if len(rig.cameras) > MOST_CAMERAS:
        raise InputError(f"A reconstruction takes at most {MOST_CAMERAS} cameras, not {len(rig.cameras)}.")
    for camera in rig.cameras:
        if camera.width * camera.height > MOST_CAMERA_PIXELS:
            raise InputError(
                f"Camera {camera.name} has {camera.width}×{camera.height} pixels, and a reconstruction takes at most "
                f"{MOST_CAMERA_PIXELS:,}. Scale its images and its calibration down."
            )
    pixels = frames * sum(min(camera.width * camera.height, settings.pixels) for camera in rig.cameras)
    needed = _BASE_BYTES + settings.gaussians * _GAUSSIAN_BYTES + pixels * _PIXEL_BYTES + points * _POINT_BYTES
    if needed > (memory := os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")):
        raise InputError(
            f"This reconstruction needs about {needed / 1e9:.0f} GB of memory, and the machine has {memory / 1e9:.0f}. "
            "Lower reconstruction.pixels, .frames or .gaussians."
        )
