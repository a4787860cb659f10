"""A camera's image files, read alike for planners, reconstruction and export."""

from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from pseudosim.errors import InputError
from pseudosim.scene.sensors import Camera, SensorRig

Picture: TypeAlias = NDArray[np.uint8]  # (height, width, 3) RGB


def front_camera(rig: SensorRig) -> str:
    """The one that looks most nearly ahead."""
    return max(rig.cameras, key=lambda camera: camera.to_ego[0, 2]).name


def read_image(path: Path, camera: Camera) -> Picture:
    """At the camera's calibrated size. Raises `InputError` for one that is missing, damaged or of another shape."""
    import cv2  # slow to import, and scoring does not need it

    if not path.is_file():
        raise InputError(f"The image {path} is missing.")
    data = np.fromfile(path, np.uint8)
    # A calibration describes the pixels as stored, whichever way up their EXIF tag would show them.
    image = cv2.imdecode(data, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION) if len(data) else None
    if image is None:
        raise InputError(f"The image {path} is damaged.")
    height, width = image.shape[:2]
    if abs(width * camera.height / camera.width - height) > 1:
        raise InputError(f"The image {path} is {width}×{height}, not {camera.width}×{camera.height}.")
    if (width, height) != (camera.width, camera.height):  # data sets are often stored scaled down
        image = cv2.resize(image, (camera.width, camera.height), interpolation=cv2.INTER_AREA)
    return image.astype(np.uint8, copy=False)


def jpeg(picture: Picture, quality: int = 92) -> bytes:
    import cv2

    _, content = cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])
    return content.tobytes()
