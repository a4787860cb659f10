"""What training learns beside the Gaussians: poses, timing and exposure."""

from dataclasses import replace

import numpy as np

from pseudosim.reconstruction.exposure import Exposure
from pseudosim.reconstruction.footage import Footage, Photo
from pseudosim.reconstruction.graph import FIRST_ACTOR, SceneGraph, shot_of
from pseudosim.reconstruction.rasterisers.base import Pinhole, Shot
from pseudosim.reconstruction.rigid import adjoint, cross, motion
from pseudosim.scene.arrays import Floats

RATES = {
    "ego": np.array([1e-4] * 3 + [1e-3] * 3),
    "mounts": np.array([2e-5] * 3 + [1e-4] * 3),
    "actors": np.array([1e-2, 1e-2, 4e-3, 1e-3]),
    "lag": np.array(5e-4),
    "by_camera": np.array([2e-3] * 3 + [5e-4] * 3)[:, None, None],
    "by_frame": np.array([1e-2] * 3 + [3e-3] * 3),
    "glare": np.array(1.5e-2),
}
GLARE_FADE = 0.3  # of its rate, so glare lasts only where the photo keeps asking for it


class Refinement:
    """`state` holds, per name, the corrections and Adam's two moments of them."""

    def __init__(self, graph: SceneGraph, exposure: Exposure, poses: bool) -> None:
        frames, cameras = len(graph.ego), len(graph.mounts)
        shapes = {
            "ego": (frames, 6),
            "mounts": (cameras, 6),
            "actors": (frames, len(graph.actors.ids), 4),
            "lag": (cameras,),
        }
        starts = {name: np.zeros(shape) for name, shape in shapes.items()} | vars(exposure)
        self.state = {name: np.stack([start, 0 * start, 0 * start]) for name, start in starts.items()}
        self._graph, self._poses = graph, poses
        self._seats: dict[Photo, tuple[Floats, Floats]] = {}

    @property
    def exposure(self) -> Exposure:
        return Exposure(self.state["by_camera"][0], self.state["by_frame"][0], self.state["glare"][0])

    def _time_us(self, photo: Photo) -> float:
        return photo.time_us + (self._graph.lag_s[photo.camera] + self.state["lag"][0, photo.camera]) * 1e6

    def _seat(self, photo: Photo) -> tuple[Floats, Floats]:
        """And what turns a derivative by the camera's pose into one by the ego's. Kept, as this holds the GIL."""
        if photo not in self._seats:
            seat = self._graph.seat(photo)
            self._seats[photo] = seat, adjoint(np.linalg.inv(seat))
        return self._seats[photo]

    def shot(self, photo: Photo, pinhole: Pinhole) -> Shot:
        graph, state = self._graph, self.state
        ego, mount = motion(np.array([state["ego"][0, photo.frame], state["mounts"][0, photo.camera]]))
        camera = graph.ego[photo.frame] @ ego @ self._seat(photo)[0] @ mount
        actors = graph.actors_at(self._time_us(photo)) + state["actors"][0, photo.frame]
        return shot_of(pinhole, camera, actors, graph.actors.present(graph.times_us[photo.frame]))

    def slopes(self, photo: Photo, shot: Shot, twists: Floats, d_grid: Floats) -> list[tuple[str, tuple, Floats]]:
        """Per name, which of its corrections the photo bears on, and the loss's derivative by them."""
        graph, frame, camera = self._graph, photo.frame, photo.camera
        places, axes = shot.to_camera[FIRST_ACTOR:, :3, 3], shot.to_camera[0, :3, :3]
        torque, force = twists[FIRST_ACTOR:, :3], twists[FIRST_ACTOR:, 3:]
        by_actors = np.column_stack([force @ axes, (torque - cross(places, force)) @ axes[:, 2]])
        after, before = graph.actors_at(self._time_us(photo) + np.array([5e4, -5e4]))
        rates = (after - before) / 0.1
        slopes = [
            ("actors", (frame,), by_actors),
            ("lag", (camera, None), (by_actors * rates).sum()),
            ("by_camera", (camera,), d_grid),
            ("by_frame", (frame, camera), d_grid.sum((1, 2))),
            ("glare", (frame, camera), d_grid[3:]),
        ]
        if self._poses:
            by_camera = -twists[:FIRST_ACTOR].sum(0)  # actors have their own poses to correct
            by_ego = by_camera @ self._seat(photo)[1]
            slopes += [("ego", (frame,), by_ego), ("mounts", (camera,), by_camera)]
        return slopes

    def update(self, slopes: list[tuple[str, tuple, Floats]], pace: float) -> None:
        for name, where, slope in slopes:
            value, mean, square = self.state[name][:, *where]
            mean += 0.3 * (slope - mean)
            square += 0.1 * (slope * slope - square)
            value -= pace * RATES[name] * mean / (np.sqrt(square) + 1e-2)
            if name == "glare":
                np.maximum(value - pace * RATES[name] * GLARE_FADE, 0, out=value)

    def result(self, footage: Footage) -> tuple[SceneGraph, Exposure]:
        """Frames that were not trained on take their corrections from their neighbours in time."""
        graph, state = self._graph, {name: values[0] for name, values in self.state.items()}

        def bridged(values: Floats, known: list[int]) -> Floats:
            weights = [np.interp(graph.times_us, graph.times_us[known], row) for row in np.eye(len(known))]
            return np.tensordot(np.array(weights), values[known], (0, 0))

        photos = footage.training
        frames = sorted({photo.frame for photo in photos})
        trained = [[photo.frame for photo in photos if photo.camera == camera] for camera in range(len(graph.mounts))]
        by_frame, glare = (
            np.stack([bridged(state[name][:, camera], known) for camera, known in enumerate(trained)], 1)
            for name in ("by_frame", "glare")
        )
        refined = SceneGraph(
            graph.times_us,
            graph.ego @ motion(bridged(state["ego"], frames)),
            graph.mounts @ motion(state["mounts"]),
            graph.clock_s,
            graph.lag_s + state["lag"],
            replace(graph.actors, pose=graph.actors.pose + bridged(state["actors"], frames).swapaxes(0, 1)),
        )
        return refined, Exposure(state["by_camera"], by_frame, glare)
