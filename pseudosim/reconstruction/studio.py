"""Render a reconstruction with the ego and the actors where a scene has them.

Scenes are in the log's world, which may be a metre from the refined one. So a pose is taken relative to the nearest
point of the logged path, and set down relative to the same point of the refined path.
"""

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from pseudosim.errors import InputError
from pseudosim.reconstruction.exposure import developed
from pseudosim.reconstruction.gaussians import Gaussians, packed
from pseudosim.reconstruction.graph import shot_of
from pseudosim.reconstruction.lenses import Lens, shrunk
from pseudosim.reconstruction.model import Reconstruction
from pseudosim.reconstruction.rasterisers.base import COLOUR, Packs, Rasteriser
from pseudosim.reconstruction.rasterisers.choice import best_rasteriser
from pseudosim.reconstruction.rigid import heading, upright
from pseudosim.reconstruction.stretches import recording_of
from pseudosim.scene.arrays import Bools, Floats
from pseudosim.scene.images import Picture, read_image
from pseudosim.scene.log import Log
from pseudosim.scene.poses import to_local
from pseudosim.scene.scene import Scene

MOST_MAGNIFIED = 3.0  # beyond this many times the closest sighting, a surface is a smear
SURVEY_WIDTH = 64
# The nearest point of a path is the one abreast. Where the path stands or crosses itself, the nearer time decides.
SIDEWAYS_WEIGHT, TIE_M_PER_S = 0.1, 1.0


class Moment(NamedTuple):
    """In the reconstruction's frame."""

    ego: Floats  # (4, 4)
    frame: int  # the nearest recorded one, which lends its exposure
    actors: Floats  # (A, 4)
    present: Bools  # (A,)


class Studio:
    def __init__(self, reconstruction: Reconstruction, log: Log, rasteriser: Rasteriser | None = None) -> None:
        self.reconstruction, self.log, self.rasteriser = reconstruction, log, rasteriser or best_rasteriser()
        self.recording = recording_of(log)
        if [camera.name for camera in self.recording.rig.cameras] != reconstruction.cameras:
            raise InputError(f"Log {log.name} has other cameras than the reconstruction was made with.")
        self.lenses = [
            Lens(camera, reconstruction.pixels, reconstruction.outlines.get(camera.name))
            for camera in self.recording.rig.cameras
        ]
        self._packs, _ = packed(reconstruction.gaussians, self.rasteriser.device)
        self._bodies: dict[int, Picture] = {}

    def logged(self, pose: Floats, time_us: int) -> Moment:
        """The ego at this x, y, heading, among the traffic as it was recorded."""
        graph = self.reconstruction.graph
        ego, frame = self._carried(pose, time_us, self.reconstruction.logged, graph.ego)
        return Moment(ego, frame, graph.actors_at(time_us), graph.actors.present(time_us))

    def moment(self, scene: Scene, frame: int) -> Moment:
        """An actor that the scene lacks is left out, unless the log lacks it too, for a gap in its labels."""
        actors, boxes, time_us = self.reconstruction.graph.actors, self.log.boxes, int(scene.times_us[frame])
        moment, valid = self.logged(scene.ego[frame, :3], time_us), scene.tracks.valid[:, frame]
        poses = dict(zip(scene.tracks.ids[valid], scene.tracks.pose[valid, frame], strict=True))
        at = int(np.abs(self.log.times_us - time_us).argmin())
        labelled = set(boxes.track_ids[boxes.track[boxes.offsets[at] : boxes.offsets[at + 1]]])
        for actor, name in enumerate(actors.ids):
            if name in poses:
                pose, _ = self._carried(poses[name], time_us, actors.logged[actor], upright(actors.pose[actor]))
                moment.actors[actor] = *pose[:3, 3], heading(pose)
            if name in poses or name in labelled:
                moment.present[actor] = name in poses
        return moment

    def _carried(self, pose: Floats, time_us: int, logged: Floats, refined: Floats) -> tuple[Floats, int]:
        apart_m = (self.reconstruction.graph.times_us - time_us) * 1e-6 * TIE_M_PER_S
        offsets = to_local(pose, logged)
        frame = int((offsets**2 @ [1, SIDEWAYS_WEIGHT, 1] + apart_m**2).argmin())
        x, y, turn = offsets[frame]
        anchor = refined[frame]
        placed = anchor @ upright(np.array([x, y, 0, turn]))
        here, there = self.reconstruction.ground.height(np.array([anchor[:2, 3], placed[:2, 3]]))
        placed[2, 3] = anchor[2, 3] + there - here
        return placed, frame

    def undistorted(self, moment: Moment, camera: int, slot: int = 0) -> Picture:
        """At the size that was trained, where the quality was measured."""
        pose = moment.ego @ self.reconstruction.graph.mounts[camera]
        shot = shot_of(self.lenses[camera].pinhole, pose, moment.actors, moment.present)
        grid = self.reconstruction.exposure.grid(moment.frame, camera, self.rasteriser.device)
        return developed(self.rasteriser.draw(self._packs, shot, slot).image, grid)

    def image(self, moment: Moment, camera: int, slot: int = 0) -> Picture:
        """In the camera's own size and lens, with the ego's body from a recorded image."""
        lens = self.lenses[camera]
        picture = lens.distorted(self.undistorted(moment, camera, slot))
        if lens.body.any():
            cv2.copyTo(self._body(camera), lens.body.view(np.uint8), picture)
        return picture

    def recorded(self, camera: int, time_us: int) -> tuple[Picture, int]:
        """The readable image nearest to this time, and its own time."""
        captures = self.recording.images[self.lenses[camera].camera.name]
        for index in np.argsort(np.abs(captures.times_us - time_us)):
            try:
                return read_image(captures.paths[index], self.lenses[camera].camera), int(captures.times_us[index])
            except InputError:
                continue
        raise InputError(f"No image of {self.lenses[camera].camera.name} in log {self.log.name} can be read.")

    def _body(self, camera: int) -> Picture:
        if camera not in self._bodies:
            self._bodies[camera], _ = self.recorded(camera, int(np.median(self.reconstruction.graph.times_us)))
        return self._bodies[camera]

    @cached_property
    def _evidence(self) -> Packs:
        """The Gaussians, with red for having been seen and green for the inverse of the closest sighting."""
        (values, node), closest = self.reconstruction.gaussians, self.reconstruction.closest
        values = values.copy()
        values[:, COLOUR:] = 0
        values[:, COLOUR], values[:, COLOUR + 1] = np.isfinite(closest), 1 / closest
        return packed(Gaussians(values, node), self.rasteriser.device)[0]

    def seen(self, moment: Moment, camera: int) -> float:
        """The share of this camera's view that the drive saw, from near enough."""
        lens = self.lenses[camera]
        small = shrunk(lens.pinhole, SURVEY_WIDTH)
        shot = shot_of(small, moment.ego @ self.reconstruction.graph.mounts[camera], moment.actors, moment.present)
        ever, best, _, nearness, _ = self.rasteriser.draw(self._evidence, shot).image.cpu().numpy()
        rows, columns = (
            np.linspace(0, size - 1, count).astype(int)
            for size, count in zip(lens.usable.shape, ever.shape, strict=True)
        )
        return float(((ever > 0.5) & (nearness < MOST_MAGNIFIED * best))[lens.usable[np.ix_(rows, columns)]].mean())
