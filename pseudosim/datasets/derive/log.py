"""A `Log` from no more than a map, the ego's poses and boxes."""

from collections.abc import Sequence

import numpy as np

from pseudosim.datasets.derive.keyframes import keyframe_times, tokens, with_frames, without_broken
from pseudosim.datasets.derive.motion import BoxRows, boxes_of, ego_states
from pseudosim.datasets.derive.route import routes_and_commands
from pseudosim.scene.arrays import Floats, Ints
from pseudosim.scene.lights import Lights
from pseudosim.scene.log import Keyframes, Log
from pseudosim.scene.road import RoadMap
from pseudosim.scene.sensors import Recording
from pseudosim.scene.vehicle import Vehicle


def assemble_log(
    name: str,
    road: RoadMap,
    vehicle: Vehicle,
    times_us: Ints,
    poses: Floats,
    rows: BoxRows,
    *,
    lights: Lights | None = None,
    velocity: Floats | None = None,
    acceleration: Floats | None = None,
    route: Sequence[int] | None = None,
    recording: Recording | None = None,
) -> Log:
    """`poses` are the rear axle's, `velocity` and `acceleration` in the ego's axes, `route` in block indices."""
    key_times = keyframe_times(times_us)
    all_times, ego, boxes = with_frames(
        times_us, ego_states(times_us, poses, velocity, acceleration), boxes_of(rows, times_us), key_times
    )
    lights = lights or Lights(np.empty(0, np.int64), np.empty((0, len(times_us)), np.int8))
    lights = Lights(lights.lanes, lights.state[:, np.searchsorted(times_us, all_times, "right") - 1])
    frames = np.searchsorted(all_times, key_times)
    routes, commands = routes_and_commands(road, ego[frames, :3], route)
    keyframes = Keyframes(frames, tokens(name, poses[0], key_times), without_broken(routes, key_times), commands)
    return Log(name, road, vehicle, all_times, ego, boxes, lights, keyframes, recording)
