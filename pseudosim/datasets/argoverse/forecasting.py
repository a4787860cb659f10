"""Argoverse 2 forecasting scenarios: 11 s of tracks in the city frame, without sizes or sensors."""

from pathlib import Path

import numpy as np

from pseudosim.datasets.argoverse.maps import read_map
from pseudosim.datasets.argoverse.tables import FUSION, read_columns, stacked
from pseudosim.datasets.checks import ascending, reading
from pseudosim.datasets.derive.log import assemble_log
from pseudosim.datasets.derive.motion import STANDING_MPS, BoxRows
from pseudosim.datasets.derive.parking import with_parking
from pseudosim.scene.arrays import Floats
from pseudosim.scene.log import Log
from pseudosim.scene.poses import rotate
from pseudosim.scene.tracks import Kind

STEP_US = 100_000
MEDIAN_STEPS = 7
# Assumed length, width and height. The data set calls the other types background and unknown: they are left out.
TYPES = {
    "vehicle": (Kind.VEHICLE, 4.4, 1.85, 1.6),
    "bus": (Kind.VEHICLE, 11.5, 2.6, 3.2),
    "pedestrian": (Kind.PEDESTRIAN, 0.6, 0.6, 1.7),
    "cyclist": (Kind.BICYCLE, 1.8, 0.7, 1.7),
    "motorcyclist": (Kind.BICYCLE, 2.0, 0.7, 1.6),
    "riderless_bicycle": (Kind.GENERIC_OBJECT, 1.6, 0.5, 1.0),
    "construction": (Kind.TRAFFIC_CONE, 0.4, 0.4, 0.8),
    "static": (Kind.GENERIC_OBJECT, 0.6, 0.6, 1.0),
}


def read_scenario(name: str, path: Path, map_file: Path) -> Log:
    road = read_map(map_file, name)
    with reading(path):
        columns = read_columns(path)
        step, poses = columns["timestep"], stacked(columns, "position_x", "position_y", "heading")
        velocity = stacked(columns, "velocity_x", "velocity_y")
        is_ego = columns["track_id"].mapped("AV".__eq__, bool)
        if not is_ego.any():
            raise ValueError("it has no track named AV")
        ego = np.flatnonzero(is_ego)[np.argsort(step[is_ego])]
        steps = ascending(step[ego], "the AV's timestep")
        types = columns["object_type"].mapped(lambda name: TYPES.get(name, (np.nan,) * 4), float)
        rows = np.flatnonzero(~is_ego & np.isfinite(types[:, 0]) & np.isin(step, steps))
        types = types[rows]
        standing = (np.hypot(*velocity[rows].T) < STANDING_MPS) & (types[:, 0] != Kind.PEDESTRIAN)
        boxes = BoxRows(
            frame=np.searchsorted(steps, step[rows]),
            track=columns["track_id"].rows(rows),
            kind=types[:, 0].astype(np.int64),
            size=types[:, 1:],
            centre=np.c_[poses[rows, :2], types[:, 3] / 2],
            heading=poses[rows, 2],
            velocity=np.where(standing[:, None], 0.0, velocity[rows]),
        )
        # Published positions slow to half speed at both ends of every track, so they are not differentiated.
        ego_velocity = _without_spikes(rotate(velocity[ego], -poses[ego, 2]))
        times_us = int(columns["start_timestamp"][0]) // 1000 + steps * STEP_US
        return with_parking(assemble_log(name, road, FUSION, times_us, poses[ego], boxes, velocity=ego_velocity))


def _without_spikes(values: Floats) -> Floats:
    """A running median: the first and last two velocities of the AV are often wrong."""
    width = min(MEDIAN_STEPS, len(values))
    medians = np.median(np.lib.stride_tricks.sliding_window_view(values, width, axis=0), axis=-1)
    return np.pad(medians, ((width // 2, (width - 1) // 2), (0, 0)), "edge")
