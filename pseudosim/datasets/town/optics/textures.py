"""Procedural textures in linear light. `blur` is a pixel's size on the surface; finer detail fades out."""

import math
from typing import TypeAlias

from pseudosim.compiled import inline, kernel
from pseudosim.datasets.town.optics.solids import BODYWORK, CABIN, FACADE, FOLIAGE, STRIPED, WHEEL
from pseudosim.datasets.town.state import Record

Colour: TypeAlias = tuple[float, float, float]
GLASS = (0.03, 0.04, 0.055)
STOREY = 3.2


@inline
def mix(one: Colour, other: Colour, share: float) -> Colour:
    return (
        one[0] + share * (other[0] - one[0]),
        one[1] + share * (other[1] - one[1]),
        one[2] + share * (other[2] - one[2]),
    )


@inline
def scaled(colour: Colour, factor: float) -> Colour:
    return colour[0] * factor, colour[1] * factor, colour[2] * factor


@inline
def band(offset: float, half: float, blur: float) -> float:
    """How much of a pixel at this offset lies within ±half."""
    return max(min(offset + blur / 2, half) - max(offset - blur / 2, -half), 0.0) / blur


@inline
def stripes(offset: float, period: float, width: float, blur: float) -> float:
    return band(offset - period * math.floor(offset / period + 0.5), width / 2, min(blur, period))


@inline
def chance(column: int, row: int) -> float:
    """0 to 1, fixed for each cell."""
    bits = (column * 374761393 + row * 668265263) & 0xFFFFFFF
    bits = ((bits ^ (bits >> 13)) * 1274126177) & 0xFFFFFFFF
    return ((bits ^ (bits >> 16)) & 0xFFFF) / 0xFFFF


@kernel
def grain(u: float, v: float, size: float, blur: float) -> float:
    """Up to three octaves of value noise, mostly within ±0.5."""
    total, weight = 0.0, 0.8
    u, v = u / size, v / size
    for _ in range(3):
        if size < 1.5 * blur:
            break
        column, row = math.floor(u), math.floor(v)
        across, up = u - column, v - row
        across, up = across * across * (3 - 2 * across), up * up * (3 - 2 * up)
        near = chance(column, row) * (1 - up) + chance(column, row + 1) * up
        far = chance(column + 1, row) * (1 - up) + chance(column + 1, row + 1) * up
        total += (near + across * (far - near) - 0.5) * weight * min(size / (1.5 * blur) - 1, 1.0)
        u, v, size, weight = 2.4 * u - 1.8 * v, 1.8 * u + 2.4 * v, size / 3, weight * 0.75
    return total


@kernel
def surface(solid: Record, axis: int, x: float, y: float, z: float, blur: float) -> tuple[Colour, float]:
    """Colour and gloss at this unit point, on the face that looks along `axis`."""
    colour = (solid.red, solid.green, solid.blue)
    across, half = (y * solid.hy, solid.hy) if axis == 0 else (x * solid.hx, solid.hx)
    up = y * solid.hy if axis == 2 else (z + 1) * solid.hz
    if solid.material == BODYWORK:
        return _bodywork(colour, axis, x, y, z), 0.08
    if solid.material == CABIN:
        pillar = abs(y) + solid.taper_y * (z + 1) / 2 > 0.9 and abs(x) + solid.taper_x * (z + 1) / 2 > 0.92
        if axis == 2 or z > 0.78 or pillar or (axis == 1 and abs(x) < 0.035):
            return colour, 0.08
        return GLASS, 0.14
    if solid.material == WHEEL:
        return (colour if axis == 1 and 0.04 < x * x + z * z < 0.38 else (0.015, 0.015, 0.015)), 0.0
    if solid.material == STRIPED:
        return mix(colour, (0.8, 0.8, 0.8), 1.0 if 0 < z < 0.45 else 0.0), 0.0
    if solid.material == FOLIAGE:
        leaves = grain(x * solid.hx + 0.6 * y * solid.hy + solid.x, up + 0.7 * y * solid.hy, 0.9, blur)
        return scaled(colour, max(1 + 1.7 * leaves, 0.2)), 0.0
    colour = scaled(colour, 1 + 0.22 * grain(across + 40 * solid.detail, up, 1.6, blur))
    if solid.material == FACADE and axis != 2:
        return _facade(colour, solid.detail, across + half, 2 * half, up, 2 * solid.hz, blur)
    return colour, 0.0


@kernel
def _bodywork(colour: Colour, axis: int, x: float, y: float, z: float) -> Colour:
    if axis == 0 and abs(y) > 0.55 and 0.3 < z < 0.7:
        return (0.85, 0.85, 0.75) if x > 0 else (0.5, 0.01, 0.01)
    if axis == 0 and abs(y) < 0.25 and -0.35 < z < 0.0:
        return 0.75, 0.75, 0.7
    if axis != 2 and (z < -0.65 or (axis == 0 and x > 0 and abs(y) < 0.45 and 0.15 < z < 0.6)):
        return 0.025, 0.025, 0.025
    return scaled(colour, 0.55) if axis == 1 and abs(abs(x + 0.06) - 0.21) > 0.2 > abs(x + 0.06) - 0.23 else colour


@kernel
def _facade(
    wall: Colour, style: float, across: float, width: float, up: float, height: float, blur: float
) -> tuple[Colour, float]:
    if up > height - 0.45 or up < 0.45:
        return scaled(wall, 0.6), 0.0
    bay = width / max(int(width / (2.4 + 1.4 * style)), 1)
    column, floor = int(across / bay), int(up / STOREY)
    across, up = across - (column + 0.5) * bay, up - floor * STOREY - 1.75
    luck = chance(column + int(style * 9973), floor)
    half_width, half_height = bay * (0.2 + 0.16 * (style * 7 % 1)), 0.75
    if floor == 0 and height > 8:  # shops
        half_width, half_height, up = 0.42 * bay, 0.95, up + 0.3
        shop = column // 2 + int(style * 7919)
        sign = (0.6 * chance(shop, 1) ** 2, 0.4 * chance(shop, 2) ** 2, 0.5 * chance(shop, 3) ** 2)
        wall = mix(wall, sign, band(up - 1.4, 0.3, blur))
    frame = band(across, half_width + 0.09, blur) * band(up, half_height + 0.09, blur)
    pane = band(across, half_width, blur) * band(up, half_height, blur) * (1 - band(across, 0.03, blur))
    blind = luck > 0.6 and up > half_height * (9 - 11 * luck) / 2
    inside = (0.3, 0.28, 0.24) if blind else scaled(GLASS, 0.6 + 1.6 * luck)
    return mix(mix(wall, (0.62, 0.61, 0.58), frame), inside, pane), 0.1 * pane
