"""The scene graph: where the ego, its cameras and every node are at each moment."""

from dataclasses import dataclass

import numpy as np

from pseudosim.reconstruction.actors import Actors, between, owners, silhouettes
from pseudosim.reconstruction.footage import Footage, Photo
from pseudosim.reconstruction.lenses import in_view
from pseudosim.reconstruction.rasterisers.base import Pinhole, Shot
from pseudosim.reconstruction.rigid import motion, moved, upright
from pseudosim.scene.arrays import Bools, Floats, Ints

WORLD, GROUND, SKY, FIRST_ACTOR = range(4)  # nodes


@dataclass(frozen=True, eq=False)
class SceneGraph:
    times_us: Ints  # (F,)
    ego: Floats  # (F, 4, 4)
    mounts: Floats  # (C, 4, 4) camera to ego
    clock_s: Floats  # (C,) an image was taken this much later than its timestamp says
    lag_s: Floats  # (C,) an image shows the actors where their boxes are this much later
    actors: Actors

    def seat(self, photo: Photo) -> Floats:
        """The camera at its exposure, seen from the ego at the frame's time."""
        return photo.slip @ motion(photo.velocity * self.clock_s[photo.camera]) @ self.mounts[photo.camera]

    def camera(self, photo: Photo) -> Floats:
        return self.ego[photo.frame] @ self.seat(photo)

    def actors_at(self, time_us: float | Floats) -> Floats:
        """(A, 4), or that for each of several times."""
        return between(np.asarray(time_us), self.times_us, self.actors.pose.swapaxes(0, 1))

    def actors_in(self, photo: Photo) -> Floats:
        return self.actors_at(photo.time_us + self.lag_s[photo.camera] * 1e6)

    def shot(self, photo: Photo, pinhole: Pinhole) -> Shot:
        return shot_of(
            pinhole, self.camera(photo), self.actors_in(photo), self.actors.present(self.times_us[photo.frame])
        )

    def still(self, photo: Photo, footage: Footage) -> Bools:
        """The photo's pixels that show the static world."""
        lens = footage.lenses[photo.camera]
        _, to_camera, shown = self.shot(photo, lens.pinhole)
        shown = shown[FIRST_ACTOR:]
        return lens.usable & ~silhouettes(self.actors.size[shown], to_camera[FIRST_ACTOR:][shown], lens.pinhole)

    def returns(self, photo: Photo, footage: Footage) -> np.ndarray:
        """Per pixel, the inverse depth of the nearest return in the photo's sweep, or 0."""
        pinhole = footage.lenses[photo.camera].pinhole
        points = moved(np.linalg.inv(self.seat(photo)), footage.sweeps[photo.frame])
        rows, pixels = in_view(pinhole, points)
        nearness = np.zeros((pinhole.height, pinhole.width), np.float32)
        np.maximum.at(nearness.ravel(), pixels, 1 / points[rows, 2])
        return nearness

    def sweep(self, footage: Footage, frame: int) -> tuple[np.ndarray, Ints]:
        """The frame's points in the world, and the actor that each lies on, or −1."""
        points = moved(self.ego[frame], footage.sweeps[frame])
        return points, owners(self.actors, frame, self.times_us[frame], points)


def nodes_seen_from(camera: Floats, actors: Floats, present: Bools) -> tuple[Floats, Bools]:
    """Each node's pose in camera axes, and whether it is there. `camera` is in the world; `actors` are (A, 4)."""
    to_world = upright(np.vstack([np.zeros((FIRST_ACTOR, 4)), actors]))
    return np.linalg.inv(camera) @ to_world, np.concatenate([np.ones(FIRST_ACTOR, bool), present])


def shot_of(pinhole: Pinhole, camera: Floats, actors: Floats, present: Bools) -> Shot:
    return Shot(pinhole, *nodes_seen_from(camera, actors, present))
