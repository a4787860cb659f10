"""Road users and loose objects as solids. An object's looks follow from its id, kind and size alone."""

import zlib
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from pseudosim.datasets.town import curves
from pseudosim.datasets.town.optics.solids import (
    BALL,
    BLOCK,
    BODYWORK,
    CABIN,
    DISC,
    PLAIN,
    SOLID,
    STRIPED,
    WHEEL,
    solids,
)
from pseudosim.scene.arrays import Floats, Ints, Strings
from pseudosim.scene.tracks import Kind, Tracks

PAINTS = np.array([0xE8E8E6, 0xE8E8E6, 0x26272B, 0x9EA2A8, 0x62666C, 0xA3201C, 0x234A8C, 0x2E5540, 0xB8A888, 0xD0A020])
CLOTHES = np.array([0x2B3550, 0xB03028, 0xE0DCD0, 0x303030, 0x3C7050, 0xD09030, 0x5078B0, 0x704878])
SKINS = np.array([0xE0B090, 0xB88060, 0x784C34])
BY_ID = {"paint": PAINTS, "clothes": CLOTHES, "trousers": np.array([0x28324A, 0x262626, 0x7A6C58]), "skin": SKINS}


class Part(NamedTuple):
    """Measures are shares of the object's length, width and height; x and y are from its centre."""

    shape: int
    material: int
    colour: str | int
    size: tuple[float, float, float]
    base: float = 0.0
    x: float = 0.0
    y: float = 0.0
    taper: tuple[float, float] = (0.0, 0.0)
    stride: float = 0.0  # metres that it swings forwards and back


def _wheels(length: float, height: float) -> list[Part]:
    size = (length, 0.13, height)
    return [Part(DISC, WHEEL, 0xA0A0A4, size, 0, x, y) for x in (-0.29, 0.31) for y in (-0.435, 0.435)]


def _person(base: float, length: float, stride: float) -> list[Part]:
    return [
        Part(BLOCK, PLAIN, "clothes", (0.42 * length, 0.62, 0.36), base + 0.49, taper=(0.2, 0.1)),
        Part(BALL, PLAIN, "skin", (0.36 * length, 0.3, 0.14), base + 0.86),
        Part(BALL, PLAIN, 0x33261E, (0.38 * length, 0.32, 0.1), base + 0.9, -0.04 * length),
        *(
            Part(BLOCK, PLAIN, "trousers", (0.26 * length, 0.24, 0.5), base, 0, side * 0.15, stride=side * stride)
            for side in (-1, 1)
        ),
        *(
            Part(
                BALL, PLAIN, "clothes", (0.2 * length, 0.2, 0.4), base + 0.45, 0, side * 0.38, stride=-side * stride / 2
            )
            for side in (-1, 1)
        ),
    ]


def _bicycle(height: float) -> list[Part]:
    return [
        *(Part(DISC, WHEEL, 0x707074, (0.39, 0.07, 0.62 * height), 0, x) for x in (-0.3, 0.3)),
        Part(BLOCK, PLAIN, "paint", (0.6, 0.1, 0.08 * height), 0.66 * height),
        Part(BLOCK, PLAIN, 0x303030, (0.03, 0.9, 0.04 * height), 0.93 * height, 0.25),
        Part(BLOCK, PLAIN, "paint", (0.03, 0.1, 0.62 * height), 0.31 * height, 0.27),
    ]


CAR = [
    Part(BLOCK, BODYWORK, "paint", (1, 0.98, 0.47), 0.14, taper=(0.035, 0.04)),
    Part(BLOCK, CABIN, "paint", (0.66, 0.92, 0.39), 0.61, -0.06, taper=(0.42, 0.2)),
    *_wheels(0.15, 0.44),
]
ESTATE = [
    CAR[0],
    Part(BLOCK, CABIN, "paint", (0.75, 0.92, 0.39), 0.61, -0.105, taper=(0.22, 0.15)),
    *_wheels(0.155, 0.4),
]
LORRY = [
    Part(BLOCK, BODYWORK, "paint", (1, 0.96, 0.33), 0.11),
    Part(BLOCK, CABIN, "paint", (0.27, 0.92, 0.33), 0.44, 0.32, taper=(0.25, 0.08)),
    Part(BLOCK, PLAIN, 0xE4E2DC, (0.69, 1, 0.6), 0.4, -0.155),
    *_wheels(0.13, 0.3),
]
# By kind, the models with the least height that each is used for, in rising order.
MODELS: dict[int, list[tuple[float, list[Part]]]] = {
    Kind.VEHICLE: [(0, CAR), (1.62, ESTATE), (2.5, LORRY)],
    Kind.PEDESTRIAN: [(0, _person(0, 1, 0.13))],
    Kind.BICYCLE: [(0, _bicycle(1)), (1.4, _bicycle(0.62) + _person(0.0, 0.36, 0.08))],
    Kind.TRAFFIC_CONE: [(0, [Part(BLOCK, STRIPED, 0xF06010, (0.8, 0.8, 1), taper=(0.85, 0.85))])],
    Kind.BARRIER: [(0, [Part(BLOCK, STRIPED, 0xC03020, (1, 1, 1), taper=(0.4, 0.05))])],
    Kind.CZONE_SIGN: [
        (
            0,
            [
                Part(BLOCK, STRIPED, 0xF0A010, (0.2, 1, 0.6), 0.4),
                Part(BLOCK, PLAIN, 0x505050, (1, 0.1, 0.4), taper=(0.8, 0)),
            ],
        )
    ],
    Kind.GENERIC_OBJECT: [(0, [Part(BLOCK, PLAIN, 0x2F5A40, (1, 1, 1), taper=(0.1, 0.1))])],
}


def colours(codes: np.ndarray | int) -> Floats:
    return (np.asarray(codes)[..., None] >> np.array([16, 8, 0]) & 255) / 255


@dataclass(frozen=True, eq=False)
class Actors:
    """N objects at one instant."""

    ids: Strings  # (N,)
    kind: Ints  # (N,)
    size: Floats  # (N, 3)
    pose: Floats  # (N, 3) of the centre

    @classmethod
    def of(cls, tracks: Tracks, frame: int) -> Self:
        there = tracks.valid[:, frame]
        return cls(tracks.ids[there], tracks.kind[there, frame], tracks.size[there, frame], tracks.pose[there, frame])

    def solids(self) -> np.ndarray:
        luck = np.array([zlib.crc32(name.encode()) for name in self.ids.tolist()], np.int64)
        made = [np.empty(0, SOLID)]
        for kind, models in MODELS.items():
            model = np.searchsorted([least for least, _ in models], self.size[:, 2], "right") - 1
            for index, (_, parts) in enumerate(models):
                if (chosen := (self.kind == kind) & (model == index)).any():
                    made += [_place(part, self.pose[chosen], self.size[chosen], luck[chosen]) for part in parts]
        return np.concatenate(made, dtype=SOLID)


def _place(part: Part, pose: Floats, size: Floats, luck: Ints) -> np.ndarray:
    code = BY_ID[part.colour][luck % len(BY_ID[part.colour])] if isinstance(part.colour, str) else part.colour
    swing = np.sin(4 * pose[:, 0]) * np.cos(pose[:, 2]) ** 2 + np.sin(4 * pose[:, 1]) * np.sin(pose[:, 2]) ** 2
    centre = curves.beside(curves.ahead(pose, part.x * size[:, 0] + part.stride * swing), part.y * size[:, 1])
    length, width, height = (size * part.size).T
    base = part.base * size[:, 2]
    return solids(
        part.shape, part.material, centre, (length, width, height), colours(code), base=base, taper=part.taper
    )
