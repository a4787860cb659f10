"""Gaussians as plain rows, and their way into and out of packs."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from pseudosim.reconstruction.rasterisers.base import LOG_SCALE, OPACITY, PACK, Packs
from pseudosim.scene.arrays import Ints

ABSENT = -30.0  # the opacity logit of the lanes that fill up a node's last pack


class Gaussians(NamedTuple):
    values: np.ndarray  # (N, ROWS) float32
    node: Ints  # (N,)

    @property
    def means(self) -> np.ndarray:
        return self.values[:, :LOG_SCALE]

    def take(self, rows: np.ndarray) -> "Gaussians":
        return Gaussians(self.values[rows], self.node[rows])


def packed(gaussians: Gaussians, device: str) -> tuple[Packs, Ints]:
    """Also the row that each lane came from."""
    groups, filler = [], []
    for node in np.unique(gaussians.node):
        rows = np.flatnonzero(gaussians.node == node)
        rows = rows[KDTree(gaussians.means[rows], leafsize=8, compact_nodes=False).indices]  # neighbours together
        groups.append(np.pad(rows, (0, -len(rows) % PACK), "edge"))
        filler.append(np.arange(len(groups[-1])) >= len(rows))
    order = np.concatenate(groups)
    values = gaussians.values[order]
    values[np.concatenate(filler), OPACITY] = ABSENT
    return Packs(
        to_lanes(values, device), torch.tensor(gaussians.node[order[::PACK]], dtype=torch.int64, device=device)
    ), order


def unpacked(packs: Packs) -> Gaussians:
    """One row per lane, the absent ones included."""
    return Gaussians(to_rows(packs.values), packs.node.cpu().numpy().repeat(PACK))


def to_lanes(rows: np.ndarray, device: str) -> Tensor:
    return torch.from_numpy(rows).unflatten(0, (-1, PACK)).mT.contiguous().to(device)


def to_rows(lanes: Tensor) -> np.ndarray:
    return lanes.mT.contiguous().flatten(0, 1).cpu().numpy()
