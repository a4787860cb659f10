"""Training batches: recorded examples as seen from a little to the side, mirrored, and in other colours."""

from functools import cache

import cv2
import numpy as np

from pseudosim.planners.birds_eye import CELL_M, WINDOW
from pseudosim.planners.camera.examples import WIDE_WINDOW, Examples
from pseudosim.planners.camera.panorama import WIDE_COLUMNS, pixels_of, seen_points
from pseudosim.planners.camera.recipes import CameraRecipe
from pseudosim.planners.camera.senses import AX, AY, LEFT, MIRRORED, RIGHT, VX, VY
from pseudosim.planners.learned.augmentation import recover
from pseudosim.scene.images import Picture
from pseudosim.scene.poses import rotate

_MOVED = 0.6  # the share of examples
_LEVELS = 5  # of shift and of turn, to each side: few, so that their warps are computed once
_RADIANS_PER_M = 0.1


def draw_batch(examples: Examples, size: int, recipe: CameraRecipe, rng: np.random.Generator) -> Examples:
    """With panoramas of the usual width, and maps in `WINDOW`."""
    rows = rng.integers(len(examples.status), size=size)
    shares = rng.integers(-_LEVELS, _LEVELS + 1, (2, size)) / _LEVELS * (rng.random(size) < _MOVED)
    left_m, turned = shares * recipe.shift_m * [[1], [_RADIANS_PER_M]]
    batch = moved(Examples._make(part[rows] for part in examples), left_m, turned)
    mirror(batch, rng.random(size) < 0.5)
    batch.status[rng.random(size) < recipe.history_dropout, AX : AY + 1] = 0
    for panorama in batch.panoramas if recipe.restyled else ():
        panorama[:] = _restyled(panorama, rng)
    return batch


def moved(examples: Examples, left_m: np.ndarray, turned: np.ndarray) -> Examples:
    """The ego is shifted and turned, and its path leads back to the driver's."""
    warps = [_warps(*move) for move in zip(left_m.tolist(), turned.tolist(), strict=True)]
    panoramas, maps = (
        np.stack([_warped(picture, warp[kind]) for picture, warp in zip(pictures, warps, strict=True)])
        for kind, pictures in enumerate((examples.panoramas, examples.maps))
    )
    paths = examples.paths.copy()
    recover(paths, examples.status[:, VX].astype(float).clip(0), left_m, turned, np.zeros(len(paths)))
    return examples._replace(panoramas=panoramas, maps=maps, paths=paths)


def mirror(examples: Examples, chosen: np.ndarray) -> None:
    """In place. The status says so, because traffic then keeps to the other side."""
    for row in np.flatnonzero(chosen):
        for pictures in (examples.panoramas, examples.maps):
            pictures[row] = cv2.flip(pictures[row], 1)
        status = examples.status[row]
        status[[VY, AY]] *= -1
        status[[LEFT, RIGHT, MIRRORED]] = status[RIGHT], status[LEFT], 1
    examples.paths[chosen, :, 1:] *= -1


@cache
def _warps(left_m: float, turned: float) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel of the moved ego's panorama and map, its place in the recorded one."""
    points = seen_points()
    points[..., :2] = rotate(points, turned) + np.array([0, left_m])
    cells = (rotate(WINDOW.centres, turned) + np.array([0, left_m]) - WIDE_WINDOW.corner) / CELL_M - 0.5
    return pixels_of(points, WIDE_COLUMNS), cells[..., ::-1].astype(np.float32, order="C")


def _warped(picture: Picture, sources: np.ndarray) -> np.ndarray:
    # A black border would give the shift away.
    return cv2.remap(picture, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _restyled(panorama: Picture, rng: np.random.Generator) -> np.ndarray:
    grey, contrast = rng.uniform(-0.3, 0.4), rng.uniform(0.8, 1.2)
    gains = np.exp(rng.normal(0, 0.12) + rng.normal(0, 0.04, (3, 1)))
    colours = gains * np.column_stack(
        [contrast * ((1 - grey) * np.eye(3) + grey / 3), np.full(3, 110 * (1 - contrast))]
    )
    coloured = cv2.transform(panorama, colours)
    return cv2.GaussianBlur(coloured, (3, 3), rng.uniform(0.3, 0.9)) if rng.random() < 0.4 else coloured
