"""Camera images, made small enough to live inside a page."""

from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from pseudosim.reports.svg import data_uri
from pseudosim.scene.scene import NOW
from pseudosim.scene.sensors import Views


def present_images(views: Views | None, most: int | None = None) -> dict[str, Path]:
    """The current image of the `most` cameras that look most nearly ahead, from left to right."""
    if views is None:
        return {}
    paths = {name: frames[NOW] for name, frames in views.images.items()}
    shown = [camera for camera in views.rig.cameras if (path := paths.get(camera.name)) and path.is_file()]
    yaws = {camera.name: float(np.arctan2(camera.to_ego[1, 2], camera.to_ego[0, 2])) for camera in shown}
    ahead = sorted(yaws, key=lambda name: abs(yaws[name]))[:most]
    return {name: path for name in sorted(ahead, key=lambda name: -yaws[name]) if (path := paths[name])}


def thumbnail(path: Path, width: int) -> str:
    """A data URI."""
    with Image.open(path) as image:
        image.thumbnail((width, width))
        image.convert("RGB").save(small := BytesIO(), "JPEG", quality=75)
    return data_uri(small.getvalue(), "image/jpeg")
