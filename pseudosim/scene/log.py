"""A whole drive at its own rate, from which scenes are cut."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pseudosim.errors import InputError
from pseudosim.scene.arrays import Floats, Ints, Ragged, Strings
from pseudosim.scene.lights import Lights
from pseudosim.scene.road import RoadMap
from pseudosim.scene.scene import FRAME_US, HISTORY, HORIZON, NOW, Scene
from pseudosim.scene.sensors import Captures, Recording, Views
from pseudosim.scene.tracks import Boxes
from pseudosim.scene.vehicle import Vehicle

LISTED_FUTURE = 10  # frames that a scene needs to be listed without a split, as in NAVSIM's default filter


@dataclass(frozen=True, eq=False)
class Keyframes:
    """The K frames, about 0.5 s apart, that scenes are made of."""

    frames: Ints  # (K,) indices into the log's frames
    tokens: Strings  # (K,) the ids of the scenes whose present they are
    routes: Ragged  # K lists of indices into `road.blocks`
    commands: Ints  # (K,) Command


@dataclass(frozen=True, eq=False)
class Log:
    name: str
    road: RoadMap
    vehicle: Vehicle
    times_us: Ints  # (T,) strictly ascending
    ego: Floats  # (T, 7) as in `Scene.ego`
    boxes: Boxes
    lights: Lights
    keyframes: Keyframes
    recording: Recording | None = None

    @cached_property
    def keyframe_of(self) -> dict[str, int]:
        return {token: index for index, token in enumerate(self.keyframes.tokens.tolist())}

    def tokens(self, future: int = LISTED_FUTURE) -> list[str]:
        """The scenes that have a full history, a route and `future` frames after them."""
        keyframes = self.keyframes
        listed = range(NOW, len(keyframes.frames) - future)
        return [str(keyframes.tokens[index]) for index in listed if len(keyframes.routes[index])]

    def route_at(self, keyframe: int) -> Ints:
        """The route of this keyframe, or where it has none, the last one before."""
        routes = self.keyframes.routes
        return next((routes[index] for index in range(keyframe, -1, -1) if len(routes[index])), routes[keyframe])

    def scene(self, token: str) -> Scene:
        if token not in self.keyframe_of:
            raise InputError(f"Log {self.name} has no frame {token}.")
        return self.scene_at(self.keyframe_of[token])

    def scene_at(self, keyframe: int) -> Scene:
        """The scene at this keyframe, with the future that both stages need, or as much as the log has."""
        keyframes = self.keyframes
        future = len(keyframes.frames) - 1 - keyframe
        if keyframe < NOW or future < HORIZON:
            raise InputError(
                f"Frame {keyframes.tokens[keyframe]} of log {self.name} has {keyframe} frames before it and {future} "
                f"after it; a scene needs {NOW} and {HORIZON}."
            )
        window = slice(keyframe - NOW, keyframe + 2 * HORIZON + 1)
        frames = keyframes.frames[window]
        return Scene(
            token=str(keyframes.tokens[keyframe]),
            log=self.name,
            road=self.road,
            vehicle=self.vehicle,
            times_us=self.times_us[frames],
            ego=self.ego[frames],
            commands=keyframes.commands[window],
            route=keyframes.routes[keyframe],
            tracks=self.boxes.tracks(frames, NOW),
            lights=self.lights.frames(frames),
            views=self._views(frames[:HISTORY]),
        )

    def _views(self, frames: Ints) -> Views | None:
        if self.recording is None:
            return None

        def files(captures: Captures) -> tuple[Path | None, ...]:
            return tuple(captures.nearest(time, FRAME_US // 3) for time in self.times_us[frames].tolist())

        images = {name: files(captures) for name, captures in self.recording.images.items()}
        return Views(self.recording.rig, images, files(self.recording.sweeps))
