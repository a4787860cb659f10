"""A grid city with two logs among 300 objects each: a long drive, and a parked ego.

Its map comes as raw lane segments, as most people's do, so the reader must derive blocks and intersections.
"""

from itertools import pairwise, product
from pathlib import Path

import numpy as np
from scipy.ndimage import minimum_filter1d, uniform_filter1d

from pseudosim.datasets.open_format.writer import LogWriter
from pseudosim.scene.vehicle import PACIFICA

BLOCK_M, MOUTH_M, LANE_M, KERB_M = 120.0, 12.0, 3.5, 9.5
WAYS = (1, 1j, -1, -1j)  # points and directions are complex numbers
ORIGIN = 330_000 + 4_690_000j  # as large as real coordinates
# Per kind: the distance right of the street's middle, the spacing, the speeds, the length and the width.
CROWDS = (
    ("vehicle", 8.3, 8.0, (0, 0), 4.5, 1.8),
    ("vehicle", 5.25, 45.0, (7, 9), 4.6, 1.9),
    ("pedestrian", 11.0, 14.0, (-1.6, 1.6), 0.6, 0.6),
    ("traffic_cone", 9.8, 60.0, (0, 0), 0.4, 0.4),
)


def _xy(points):
    return np.stack([(points + ORIGIN).real, (points + ORIGIN).imag], axis=-1)


def _place(junction, way, along, aside):
    return junction * BLOCK_M + way * (along - 1j * aside)


def _name(junction, way, lane, part):
    return f"{junction.real:.0f}_{junction.imag:.0f}_{WAYS.index(way)}_{lane}_{part}"


def _turns(way, lane):
    return (way, way * 1j) if lane == 0 else (way, way * -1j)


def _connector(junction, way, out, lane):
    aside = (lane + 0.5) * LANE_M
    start, end = _place(junction, way, -MOUTH_M, aside), _place(junction, out, MOUTH_M, aside)
    corner = (start + end) / 2 if out == way else junction * BLOCK_M - 1j * (way + out) * aside
    share = np.linspace(0, 1, 24)
    return (1 - share) ** 2 * start + 2 * share * (1 - share) * corner + share**2 * end


def _write_map(log, side):
    junctions = dict.fromkeys(complex(*at) for at in product(range(side), repeat=2))
    lanes, areas, cuts = [], [], np.linspace(MOUTH_M, BLOCK_M - MOUTH_M, 4)
    for junction, way in product(junctions, WAYS):
        ahead = junction + way
        if ahead not in junctions:
            continue
        for lane in (0, 1):
            exits = {f"to{WAYS.index(out)}": out for out in _turns(way, lane) if ahead + out in junctions}
            for part, following in enumerate(([1], [2], exits)):
                line = _place(junction, way, np.linspace(cuts[part], cuts[part + 1], 33), (lane + 0.5) * LANE_M)
                lanes.append(
                    (_name(junction, way, lane, part), line, [_name(junction, way, lane, f) for f in following], False)
                )
            for part, out in exits.items():
                line = _connector(ahead, way, out, lane)
                lanes.append((_name(junction, way, lane, part), line, [_name(ahead, out, lane, 0)], True))
        for kind, (near, far), (inner, outer) in (
            ("drivable", (0, BLOCK_M), (0, KERB_M)),
            ("walkway", (KERB_M, BLOCK_M - KERB_M), (KERB_M, KERB_M + 3)),
            ("crosswalk", (MOUTH_M - 3, MOUTH_M), (-KERB_M, KERB_M)),
        ):
            corners = np.array([near, far, far, near]), np.array([inner, inner, outer, outer])
            areas.append((kind, _xy(_place(junction, way, *corners))))
    ids, lines, successors, in_junction = zip(*lanes, strict=True)
    log.lanes(
        id=ids, centre=map(_xy, lines), width=LANE_M, successors=successors, junction=in_junction, speed_limit=11.0
    )
    log.areas(kind=[kind for kind, _ in areas], geometry=[ring for _, ring in areas])


def _staircase(random, side):
    """A path north-east, and for each junction on it the point that enters it, the junction and the direction."""
    ways = [1, *random.permutation([1, 1j] * (side - 2)), 1j]
    junction, lane, path, passed = 0j, 0, [], []
    for way, out in pairwise(ways):
        wanted = lane if out == way else int(out != way * 1j)
        share = np.linspace(0, 1, 97)[1:-1]
        aside = (lane + 0.5 + (wanted - lane) * (3 * share**2 - 2 * share**3)) * LANE_M
        path += [*_place(junction, way, MOUTH_M + share * (BLOCK_M - 2 * MOUTH_M), aside)]
        junction, lane = junction + way, wanted
        passed.append((len(path), junction, complex(way)))
        path += [*_connector(junction, way, out, lane)]
    return np.array(path), passed


def _crowd(random, side):
    """The kind, size, first place, direction and speed of everyone in the city."""
    rows = []
    for street, way, (kind, aside, spacing, speeds, *size) in product(range(side), WAYS, CROWDS):
        along = np.arange(-2, 2, spacing / (side * BLOCK_M)) * side * BLOCK_M  # some arrive from far away
        along = along + random.uniform(0, spacing / 4, len(along))
        if speeds == (0, 0):
            along = along[np.abs(along % BLOCK_M - BLOCK_M / 2) < BLOCK_M / 2 - 20]
        speed = random.uniform(*speeds, len(along) if kind == "pedestrian" else 1) + 0 * along
        places = _place(street * (1j if way.real else 1), way, along, aside)
        rows += [(kind, *size, place, way, own) for place, own in zip(places, speed, strict=True)]
    return [np.array(column) for column in zip(*rows, strict=True)]


def _write_tracks(log, crowd, seconds, ego, side, objects):
    kind, length, width, first, way, speed = crowd
    frames, tracks = [], []
    for second in np.array_split(np.arange(len(seconds)), len(seconds) // 10):  # the same objects for a second
        places = first + way * speed * seconds[second[0]]
        beyond = np.maximum(np.abs((middle := places - (side - 1) * BLOCK_M * (0.5 + 0.5j)).real), np.abs(middle.imag))
        distances = np.where(beyond < (side - 1) * BLOCK_M / 2 + KERB_M + 3, np.abs(places - ego[second[0]]), np.inf)
        frames.append(np.repeat(second, objects))
        tracks.append(np.tile(np.argpartition(distances, objects)[:objects], len(second)))
    frame, track = np.concatenate(frames), np.concatenate(tracks)
    x, y = _xy(first[track] + way[track] * speed[track] * seconds[frame]).round(3).T
    columns = {"kind": kind[track], "length": length[track], "width": width[track], "heading": np.angle(way[track])}
    log.tracks(time_us=_clock(seconds[frame]), track=track, x=x, y=y, **columns)


def _clock(seconds):
    return 1_760_000_000_000_000 + np.rint(seconds * 1e6).astype(np.int64)


def _write_lights(log, passed, arrivals):
    """Around each arrival, green along the ego's street and red across it."""
    rows = [
        (max(arrival + offset, 0), _name(junction - way, way, lane, f"to{WAYS.index(out)}"), state)
        for (_, junction, own), arrival in zip(passed, arrivals, strict=True)
        for way, lane in product(WAYS, (0, 1))
        for out in _turns(way, lane)
        for offset, state in ((-15, "green" if way in (own, -own) else "red"), (10, "unknown"))
        if min(junction.real, junction.imag) > 0
    ]
    times, lanes, states = zip(*rows, strict=True)
    log.lights(time_us=_clock(np.array(times)), lane=lanes, state=states)


def write_city(folder: Path, seed: int, drive_s: int, side: int, objects: int = 300) -> None:
    """`side` counts the junctions along each edge, of which a drive passes one in 32 s."""
    random = np.random.default_rng(seed)
    path, passed = _staircase(random, side - 1)
    steps, heading = np.abs(np.gradient(path)), np.unwrap(np.angle(np.gradient(path)))
    speed = np.minimum(9.5, np.sqrt(2.0 / (np.abs(np.gradient(heading)) / steps + 1e-6)))
    reached_s = np.cumsum(steps / uniform_filter1d(minimum_filter1d(speed, 31), 31))
    crowd = _crowd(random, side)
    for name, length_s in (("drive", drive_s), ("parked", 20)):
        seconds = np.arange(10 * length_s + 1) / 10
        along_s = seconds if name == "drive" else 0 * seconds + reached_s[passed[3][0] - 30]
        ego = np.interp(along_s + reached_s[0], reached_s, path)
        shared = None if name == "drive" else "../drive/map"
        with LogWriter(folder / name, PACIFICA, shared_map=shared, check=False) as log:
            x, y = _xy(ego).T
            log.ego(time_us=_clock(seconds), x=x, y=y, heading=np.interp(along_s + reached_s[0], reached_s, heading))
            _write_tracks(log, crowd, seconds, ego, side, objects)
            if name == "drive":
                _write_map(log, side)
                _write_lights(log, passed, [reached_s[index] for index, *_ in passed])
