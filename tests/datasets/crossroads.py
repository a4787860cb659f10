"""A two-lane street that runs east into a junction, from which one can go on or turn left."""

import numpy as np

from pseudosim.datasets.derive.lanes import Segment
from pseudosim.datasets.derive.log import assemble_log
from pseudosim.datasets.derive.motion import BoxRows
from pseudosim.datasets.derive.road import build_road
from pseudosim.datasets.labels import Labels
from pseudosim.scene.lights import Light, Lights
from pseudosim.scene.tracks import Kind
from pseudosim.scene.vehicle import PACIFICA

RADIUS = 12.0


def segment(name, line, successors=(), half_width=1.75, **options):
    line = np.asarray(line, float)
    tangent = np.gradient(line, axis=0)
    aside = half_width * tangent[:, ::-1] * [-1, 1] / np.hypot(*tangent.T)[:, None]
    return Segment(name, line + aside, line - aside, tuple(successors), **options)


def turning(distance):
    """The pose at each distance along the left lane, measured from the junction's entry, turning left."""
    angle = np.clip(distance / RADIUS, 0, np.pi / 2)
    x = np.minimum(distance, 0) + RADIUS * np.sin(angle)
    y = RADIUS * (1 - np.cos(angle)) + np.maximum(distance - RADIUS * np.pi / 2, 0)
    return np.stack([x, y, angle], axis=-1)


def straight(distance):
    return np.stack([distance, 0 * distance, 0 * distance], axis=-1)


def segments():
    arc = turning(np.linspace(0, RADIUS * np.pi / 2, 21))[:, :2]
    return [
        segment("left-a", [(-120, 0), (-60, 0)], ["left-b", "beyond the map"]),
        segment("right-a", [(-120, -3.5), (-60, -3.5)], ["right-b"]),
        segment("left-b", [(-60, 0), (0, 0)], ["turn-a", "on"]),
        segment("right-b", [(-60, -3.5), (0, -3.5)]),
        segment("oncoming", [(0, 3.5), (-120, 3.5)]),
        segment("turn-a", arc[:11], ["turn-b"], junction=True),
        segment("turn-b", arc[10:], ["north"], junction=True),
        segment("on", [(0, 0), (24, 0)], ["east"], junction=True),
        segment("north", [(RADIUS, RADIUS), (RADIUS, 150)]),
        segment("east", [(24, 0), (90, 0)], ["faster"], speed_limit=10.0),
        segment("faster", [(90, 0), (250, 0)], speed_limit=15.0),
    ]


def drive(path=straight, hz=10, seconds=14.0, start=-60.0, speed=8.0, name="drive", times=None):
    """The ego at a constant speed, a car beside it, a cone on the verge, and a light that turns green at 3 s."""
    derived = build_road(name, segments())
    road, lanes_of = derived.with_lights(["on"]), derived.lanes_of
    times = np.arange(int(seconds * hz) + 1) / hz if times is None else times
    count = len(times)
    car = np.c_[-100 + 5 * times, np.full(count, -3.5), np.ones(count)]
    rows = BoxRows(
        frame=np.tile(np.arange(count), 2),
        track=Labels.of(np.repeat(["car", "cone"], count)),
        kind=np.repeat([Kind.VEHICLE, Kind.TRAFFIC_CONE], count),
        size=np.repeat([[4.5, 1.9, 1.5], [0.3, 0.3, 0.6]], count, axis=0),
        centre=np.r_[car, np.tile([30.0, -3.0, 0.3], (count, 1))],
        heading=np.zeros(2 * count),
    )
    lights = Lights(np.array(lanes_of["on"]), np.where(times < 3, Light.RED, Light.GREEN)[None])
    times_us = 1_600_000_000_000_000 + np.rint(times * 1e6).astype(np.int64)
    return assemble_log(name, road, PACIFICA, times_us, path(start + speed * times), rows, lights=lights)
