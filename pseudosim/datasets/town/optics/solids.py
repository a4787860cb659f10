"""The shapes that the town is built of, and where a ray meets one."""

import math

import numpy as np
from numpy.typing import ArrayLike

from pseudosim.compiled import inline, kernel
from pseudosim.datasets.town.state import Record

BLOCK, BALL, DISC = range(3)  # a block narrows towards its top by its tapers; a disc's axis is its y
PLAIN, FACADE, FOLIAGE, BODYWORK, CABIN, WHEEL, LAMP, STRIPED = range(8)

# Centre, half sizes and heading; `detail` varies a texture or, for a lamp, is 4 × its signal + the Light that it shows.
SOLID = np.dtype(
    [(name, "f8") for name in "shape material x y z hx hy hz cos sin taper_x taper_y red green blue detail".split()]  # noqa: SIM905
)


def solids(
    shape: int,
    material: int,
    poses: np.ndarray,
    size: tuple[ArrayLike, ArrayLike, ArrayLike],
    colour: ArrayLike,
    *,
    base: ArrayLike = 0.0,
    taper: tuple[ArrayLike, ArrayLike] = (0.0, 0.0),
    detail: ArrayLike = 0.0,
) -> np.ndarray:
    """One solid at each of (N, 3) poses, with its underside at the height `base`. Colours are as displayed, 0 to 1."""
    made = np.empty(len(poses), SOLID)
    made["shape"], made["material"], made["detail"] = shape, material, detail
    made["x"], made["y"], made["cos"], made["sin"] = poses[:, 0], poses[:, 1], np.cos(poses[:, 2]), np.sin(poses[:, 2])
    made["hx"], made["hy"], made["hz"] = (np.divide(extent, 2) for extent in size)
    made["z"] = made["hz"] + base
    made["taper_x"], made["taper_y"] = taper
    made["red"], made["green"], made["blue"] = np.square(colour).T
    return made


@inline
def _clip(offset: float, rate: float, enter: float, leave: float) -> tuple[float, float]:
    """Narrows the ray's span to where offset + rate × distance <= 0."""
    if rate < 0:
        return max(enter, -offset / rate), leave
    if rate > 0:
        return enter, min(leave, -offset / rate)
    return (math.inf, leave) if offset > 0 else (enter, leave)


@inline
def _round(a: float, b: float, c: float) -> tuple[float, float]:
    """Where a t² + 2 b t + c <= 0."""
    if b * b < a * c:
        return math.inf, -math.inf
    root = math.sqrt(b * b - a * c)
    return (-b - root) / a, (-b + root) / a


@inline
def unit_point(solid: Record, x: float, y: float, z: float) -> tuple[float, float, float]:
    """In the solid's own frame, scaled so that it spans -1 to 1."""
    x, y = x - solid.x, y - solid.y
    return (
        (x * solid.cos + y * solid.sin) / solid.hx,
        (y * solid.cos - x * solid.sin) / solid.hy,
        (z - solid.z) / solid.hz,
    )


@kernel
def distance_to(solid: Record, x: float, y: float, z: float, dx: float, dy: float, dz: float) -> float:
    """How far along the ray it enters the solid; infinite if it misses or starts inside."""
    x, y, z = unit_point(solid, x, y, z)
    dx, dy, dz = (
        (dx * solid.cos + dy * solid.sin) / solid.hx,
        (dy * solid.cos - dx * solid.sin) / solid.hy,
        dz / solid.hz,
    )
    if solid.shape == BALL:
        enter, leave = _round(dx * dx + dy * dy + dz * dz, x * dx + y * dy + z * dz, x * x + y * y + z * z - 1)
    else:
        if solid.shape == DISC:
            enter, leave = _round(dx * dx + dz * dz, x * dx + z * dz, x * x + z * z - 1)
        else:
            enter, leave = _clip(z - 1, dz, -math.inf, math.inf)
            enter, leave = _clip(-z - 1, -dz, enter, leave)
            lean, lean_rate = solid.taper_x * (z + 1) / 2 - 1, solid.taper_x * dz / 2
            enter, leave = _clip(lean + x, lean_rate + dx, enter, leave)
            enter, leave = _clip(lean - x, lean_rate - dx, enter, leave)
        lean, lean_rate = solid.taper_y * (z + 1) / 2 - 1, solid.taper_y * dz / 2
        enter, leave = _clip(lean + y, lean_rate + dy, enter, leave)
        enter, leave = _clip(lean - y, lean_rate - dy, enter, leave)
    return enter if 0 < enter <= leave else math.inf


@kernel
def face_at(solid: Record, x: float, y: float, z: float) -> tuple[int, float, float, float]:
    """The axis that the face at this unit point looks along, and its normal in the world."""
    ends, sides = abs(x) + solid.taper_x * (z + 1) / 2, abs(y) + solid.taper_y * (z + 1) / 2
    if solid.shape == BALL:
        axis = 0 if abs(x) > abs(y) else 1
    elif solid.shape == DISC and sides < 0.9999:
        axis, y = 0, 0.0
    elif sides >= max(ends, abs(z)):
        axis, x, y, z = 1, 0.0, math.copysign(1.0, y), solid.taper_y / 2
    elif ends >= abs(z):
        axis, x, y, z = 0, math.copysign(1.0, x), 0.0, solid.taper_x / 2
    else:
        axis, x, y = 2, 0.0, 0.0
    x, y, z = x / solid.hx, y / solid.hy, z / solid.hz
    norm = math.sqrt(x * x + y * y + z * z)
    return axis, (x * solid.cos - y * solid.sin) / norm, (x * solid.sin + y * solid.cos) / norm, z / norm
