"""Pictures for people to judge a reconstruction by."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from pseudosim.reconstruction.rigid import poses_at, upright
from pseudosim.reconstruction.studio import Studio
from pseudosim.scene.images import Picture, front_camera, jpeg
from pseudosim.scene.sensors import Views

ASIDE_M = 2.0
ROWS = {"rendered": 0.0, f"{ASIDE_M:g} m left": ASIDE_M, f"{ASIDE_M:g} m right": -ASIDE_M}


def contact_sheet(studio: Studio, time_us: int, height: int = 180) -> Picture:
    """Each camera as recorded, as rendered and from either side, at the held-out frame nearest to this time. A red
    line shows where the ego's body was found."""
    reconstruction, graph = studio.reconstruction, studio.reconstruction.graph
    frame = min(np.flatnonzero(reconstruction.held_out), key=lambda frame: abs(graph.times_us[frame] - time_us))
    columns = []
    for camera, lens in enumerate(studio.lenses):
        recorded, taken_us = studio.recorded(camera, int(graph.times_us[frame] - max(graph.lag_s[camera], 0) * 1e6))
        ego = poses_at(np.array([taken_us + int(graph.clock_s[camera] * 1e6)]), graph.times_us, graph.ego)[0]
        moment = studio.logged(reconstruction.logged[frame], int(taken_us + graph.lag_s[camera] * 1e6))
        if lens.outline is not None:
            rims, _ = cv2.findContours(lens.body.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
            cv2.drawContours(recorded, rims, -1, (255, 0, 0), 1 + lens.camera.height // height)
        pictures = {f"{lens.camera.name}, recorded": recorded} | {
            label: studio.image(moment._replace(ego=ego @ upright(np.array([0, aside, 0, 0]))), camera)
            for label, aside in ROWS.items()
        }
        size = round(height * lens.camera.width / lens.camera.height), height
        columns.append(
            np.vstack(
                [
                    labelled(cv2.resize(picture, size, interpolation=cv2.INTER_AREA), label)
                    for label, picture in pictures.items()
                ]
            )
        )
    return np.hstack(columns)


def starts_sheet(views: dict[str, Views], across: int = 5) -> Picture:
    """The present image of the camera that looks most nearly ahead, for each of these observations."""
    tiles = []
    for label, view in views.items():
        ahead = front_camera(view.rig)
        tiles.append(labelled(_small(Image.open(str(view.images[ahead][-1])), 240), label))
    tiles += [np.full_like(tiles[0], 255)] * (-len(tiles) % across)
    return np.vstack([np.hstack(tiles[first : first + across]) for first in range(0, len(tiles), across)])


def _small(image: Image.Image, side: int) -> Picture:
    image.thumbnail((side, side))
    return np.array(image.convert("RGB"))


def thumbnail(picture: Picture) -> bytes:
    """A JPEG that is small enough to put in a page."""
    return jpeg(_small(Image.fromarray(picture), 1000), 55)


def thumbnail_of(path: Path) -> bytes:
    return jpeg(_small(Image.open(path), 480), 70)


def labelled(picture: np.ndarray, label: str) -> Picture:
    (width, height), _ = cv2.getTextSize(label, cv2.FONT_HERSHEY_SIMPLEX, 0.4, 1)
    picture[: height + 7, : width + 6] //= 3
    cv2.putText(picture, label, (3, height + 2), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (255, 255, 255), 1, cv2.LINE_AA)
    return picture
