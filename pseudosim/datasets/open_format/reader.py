"""Reads and checks an open log."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import shapely

from pseudosim.datasets.derive.lines import heading_at
from pseudosim.datasets.derive.log import assemble_log
from pseudosim.datasets.open_format.ego import EGO_COLUMNS, EgoRows, read_ego
from pseudosim.datasets.open_format.header import read_header
from pseudosim.datasets.open_format.problems import Problems
from pseudosim.datasets.open_format.recording import read_recording
from pseudosim.datasets.open_format.road import MapRows, read_map
from pseudosim.datasets.open_format.table import TIMES, Table
from pseudosim.datasets.open_format.tracks import TRACK_COLUMNS, read_tracks
from pseudosim.scene.arrays import Ints, Ragged, Strings
from pseudosim.scene.lights import Light, Lights
from pseudosim.scene.log import Log
from pseudosim.scene.road import Lanes
from pseudosim.scene.vehicle import Vehicle

STATES = {light.name.lower(): int(light) for light in Light} | {"amber": int(Light.YELLOW)}


@dataclass(frozen=True, eq=False)
class _LightRows:
    times_us: Ints
    lane: Strings
    state: Ints

    def at(self, frames_us: Ints, lanes_of: Mapping[str, list[int]]) -> Lights:
        """A state holds until the lane's next row."""
        names, which = np.unique(self.lane, return_inverse=True)
        order = np.argsort(self.times_us, kind="stable")
        rows = Ragged.grouped(which[order], order, len(names))
        states: dict[int, Ints] = {}
        for index, name in enumerate(names.tolist()):
            passed = np.searchsorted(self.times_us[rows[index]], frames_us, "right")
            states |= dict.fromkeys(lanes_of[name], np.r_[Light.UNKNOWN, self.state[rows[index]]][passed])
        lanes = sorted(states)
        state = np.array([states[lane] for lane in lanes], np.int8).reshape(len(lanes), len(frames_us))
        return Lights(np.array(lanes, np.int64), state)


def read_log(name: str, folder: Path) -> Log:
    """Raises one `InputError` with the file, column and row of each problem."""
    header, problems = read_header(folder), Problems(folder)
    ego_table = Table.open(folder / "ego", EGO_COLUMNS, problems, required=True)
    ego = None if ego_table is None else read_ego(ego_table)
    track_table = Table.open(folder / "tracks", TRACK_COLUMNS, problems, required=True)
    tracks = None if track_table is None else read_tracks(track_table, ego)
    map_rows = read_map(folder / header.map, problems)
    lights = _read_lights(Table.open(folder / "lights", (*TIMES, "lane", "state"), problems), map_rows)
    route_table = Table.open(folder / "route", ("lane",), problems)
    route = None if route_table is None else _lane_ids(route_table, map_rows).tolist()
    recording = None if ego is None else read_recording(folder, header, ego, problems)
    problems.raise_any()
    assert ego_table is not None and ego and tracks and map_rows

    road, lanes_of = map_rows.road(set(lights.lane.tolist()))
    if misfit := _misfit(road.lanes, ego, header.vehicle.width):
        problems.add(ego_table.path, misfit)
        problems.raise_any()
    images = [captures.times_us for captures in recording.images.values() if len(captures.paths)] if recording else []
    frames = ego.frame_times(int(images[0][0]) if images else None)
    states = ego.states(frames)
    blocks = [int(block) for block, _ in groupby(road.lanes.block[lanes_of[lane][0]] for lane in route or ())]
    return assemble_log(
        name,
        road,
        Vehicle(**header.vehicle.model_dump()),
        frames,
        states[:, :3],
        tracks.at(frames, ego),
        lights=lights.at(frames, lanes_of),
        velocity=states[:, 3:5],
        acceleration=states[:, 5:7],
        route=blocks or None,
        recording=recording,
    )


def _misfit(lanes: Lanes, ego: EgoRows, width: float) -> str | None:
    """Why the drive cannot have taken place on this map, if so."""
    points = shapely.points(ego.position[:, :2])
    if not any(lanes.tree.query(point, "dwithin", 2.0).size for point in points):
        return "the ego is never on a lane; are poses and map in the same frame, in metres?"
    every = max(1, len(points) // 20)
    points, headings = points[::every], ego.angles[::every, 0]
    with_traffic, widths = [], []
    for row, lane in lanes.tree.query(points, "within").T:
        if len(line := lanes.baselines[lane]) > 1:
            centre = shapely.LineString(line)
            with_traffic.append(np.cos(heading_at(line, np.array(centre.project(points[row]))) - headings[row]) > -0.5)
            widths.append(lanes.polygons[lane].area / centre.length)
    if len(widths) > len(points) / 2:
        if not any(with_traffic):
            return "the ego drives against every lane that it is on; do the map's lines run in the direction of travel?"
        if max(widths) < width:
            return "the vehicle is wider than every lane that it is on; is the map's width from edge to edge?"
    return None


def _lane_ids(table: Table, map_rows: MapRows | None, junctions_only: bool = False) -> Strings:
    lanes = table.text("lane")
    if map_rows is not None:
        table.reject("lane", ~np.isin(lanes, [*map_rows.ids, ""]), "is not the id of a lane in the map")
        outside = [segment.id for segment in map_rows.segments if junctions_only and not segment.junction]
        table.reject("lane", np.isin(lanes, outside), "lies outside a junction; a light belongs to the lanes beyond it")
    return lanes


def _read_lights(table: Table | None, map_rows: MapRows | None) -> _LightRows:
    if table is None:
        return _LightRows(np.empty(0, np.int64), np.empty(0, str), np.empty(0, np.int64))
    return _LightRows(table.times(), _lane_ids(table, map_rows, junctions_only=True), table.choice("state", STATES))
