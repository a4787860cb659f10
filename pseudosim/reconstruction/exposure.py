"""From the scene's colours to a camera's: a gain and an offset per channel, on a coarse grid over the image.

The grid is the sum of the camera's own, which takes up vignetting, and the frame's, which takes up auto-exposure
and the glare of a low sun.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import torch
from torch import Tensor

from pseudosim.scene.images import Picture

GRID = 8


@dataclass(frozen=True, eq=False)
class Exposure:
    by_camera: np.ndarray  # (C, 6, GRID, GRID): the gains' logarithms, then the offsets
    by_frame: np.ndarray  # (F, C, 6)
    glare: np.ndarray  # (F, C, 3, GRID, GRID) further offsets, none negative

    @classmethod
    def neutral(cls, frames: int, cameras: int) -> Self:
        return cls(
            np.zeros((cameras, 6, GRID, GRID)),
            np.zeros((frames, cameras, 6)),
            np.zeros((frames, cameras, 3, GRID, GRID)),
        )

    def grid(self, frame: int, camera: int, device: str) -> Tensor:
        values = self.by_camera[camera] + self.by_frame[frame, camera, :, None, None]
        values[3:] += self.glare[frame, camera]
        return torch.tensor(values, dtype=torch.float32, device=device)


@cache
def _stretcher(size: int, device: torch.device) -> Tensor:
    """(size, GRID) weights of linear interpolation."""
    return (1 - (torch.linspace(0, GRID - 1, size)[:, None] - torch.arange(GRID)).abs()).clamp_min(0).to(device)


def spread_out(grid: Tensor, height: int, width: int) -> Tensor:
    return _stretcher(height, grid.device) @ grid @ _stretcher(width, grid.device).T


def gathered(image: Tensor) -> Tensor:
    """The transpose of `spread_out`."""
    return _stretcher(image.shape[1], image.device).T @ (image @ _stretcher(image.shape[2], image.device))


def exposed(colours: Tensor, grid: Tensor) -> tuple[Tensor, Tensor]:
    """The image as the camera would record it, and the gains. Both are (3, height, width)."""
    gains, offsets = spread_out(torch.cat([grid[:3].exp(), grid[3:]]), *colours.shape[1:]).split(3)
    return offsets.addcmul(colours, gains).clamp_(0, 1), gains


def developed(image: Tensor, grid: Tensor) -> Picture:
    return exposed(image[:3], grid)[0].mul_(255).round_().byte().permute(1, 2, 0).contiguous().cpu().numpy()
