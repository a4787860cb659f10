"""What both rasterisers take and return.

Gaussians travel in packs: 16 neighbours of one node, as a (ROWS, 16) block, so that a pack is culled, projected and
updated as a whole. The drawing rules are those of gsplat 1.5.3 in its antialiased mode.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from torch import Tensor

from pseudosim.scene.arrays import Bools, Floats

# Where a Gaussian's values start. Its colour is COLOUR + SHEEN · direction, floored at 0, in its node's frame.
MEAN, LOG_SCALE, QUATERNION, OPACITY, COLOUR, SHEEN, ROWS = 0, 3, 6, 10, 11, 14, 23
PACK = 16
CHANNELS = 5  # red, green, blue, inverse depth, alpha
NEAR_M = 0.3
BLUR_PX2 = 0.3
MIN_ALPHA, MAX_ALPHA, MIN_TRANSMITTANCE = 1 / 255, 0.999, 1e-4
MOMENTUM, SMOOTHING, EPSILON = 0.9, 0.99, 1e-3  # Adam's, for losses that are summed over pixels


class Pinhole(NamedTuple):
    """Pixel centres lie at halves."""

    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int


class Packs(NamedTuple):
    values: Tensor  # (P, ROWS, PACK) float32
    node: Tensor  # (P,) int64


class Shot(NamedTuple):
    pinhole: Pinhole
    to_camera: Floats  # (nodes, 4, 4)
    shown: Bools  # (nodes,)


class Gradient(NamedTuple):
    packs: Tensor  # (V,) ascending indices of the packs in view
    values: Tensor  # (V, ROWS + 1, PACK); the last row is the pull: the norm of the summed |gradient| on the screen
    twists: Floats  # (nodes, 6) for a small turn about the camera, then a shift, of each node, in camera axes


class Drawing(NamedTuple):
    image: Tensor  # (CHANNELS, height, width)
    backward: Callable[[Tensor], Gradient]  # from the gradient of the image


class Adam(NamedTuple):
    """Without bias correction, and only for Gaussians that a view pulled on."""

    moments: Tensor  # (P, 2, ROWS, PACK)
    pull: Tensor  # (P, 2, PACK) the sum of the pulls, and their number
    rules: Tensor  # (nodes, 3, ROWS) rate, lowest value, highest value
    pace: Tensor  # (P,) multiplies the rate of the means


class Rasteriser(Protocol):
    device: str

    def draw(self, packs: Packs, shot: Shot, slot: int = 0) -> Drawing:
        """The drawing and its gradient hold until the slot is used again. Threads need a slot each."""

    def each(self, work: Callable[[int], object], count: int) -> None:
        """Call `work` for the slots up to `count`, side by side where that is faster."""

    def update(self, packs: Packs, adam: Adam, gradients: Sequence[Gradient]) -> None:
        """One step of Adam per gradient, in their order."""
