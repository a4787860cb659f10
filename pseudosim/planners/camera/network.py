"""From a panorama and the ego's status to a map from above, a path, and the distances to drive along it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pseudosim.planners.birds_eye import CELL_M, CLASSES, WINDOW
from pseudosim.planners.camera.backbone import Backbone, Block, convolution
from pseudosim.planners.camera.panorama import COLUMNS, ROAD_Z, ROWS, pixels_of
from pseudosim.planners.camera.senses import PATH_M, PIECE_M, STATUS, VX
from pseudosim.planners.learned.networks import Storable, dense
from pseudosim.scene.arrays import Floats
from pseudosim.scene.scene import FRAME_S, HORIZON

_HEADS, _HIDDEN, _NARROW = 4, 192, 16
_ACROSS_M = (-3.0, -1.5, 0.0, 1.5, 3.0)  # where the path's surroundings are read


class Prediction(NamedTuple):
    maps: Tensor  # (N, 4, rows, columns) logits of what `coverage` gives
    draft: Tensor  # the path before it is refined
    path: Tensor  # (N, len(PATH_M), 3)
    distances: Tensor  # (N, HORIZON)


def _places(points: Floats) -> Tensor:
    """Where the panorama shows these points of the road, as `grid_sample` counts."""
    pixels = pixels_of(np.concatenate([points, np.full_like(points[..., :1], ROAD_Z)], axis=-1))
    return torch.tensor((2 * pixels + 1) / (COLUMNS, ROWS) - 1, dtype=torch.float32)[None]


def _read(features: Tensor, places: Tensor) -> Tensor:
    return functional.grid_sample(features, places.expand(len(features), -1, -1, -1), align_corners=False)


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


def _tokens(features: Tensor) -> Tensor:
    return features.permute(0, 2, 3, 1).flatten(1, 2)


def _path(turns: Tensor) -> Tensor:
    headings = turns.cumsum(dim=1)
    chords = headings - turns / 2
    return torch.stack([PIECE_M * chords.cos().cumsum(dim=1), PIECE_M * chords.sin().cumsum(dim=1), headings], dim=2)


class Transfuser(Storable):
    """Learned bird's-eye queries stand where TransFuser has LiDAR. Each starts from the pixel that shows its ground."""

    cells: Tensor
    metres: Tensor
    colours: Tensor
    units: Tensor

    def __init__(self, width: int, blocks: Sequence[int] = ()) -> None:
        super().__init__()
        rows, columns, half = WINDOW.rows // 2, WINDOW.columns // 2, width // 2
        constants = {
            "cells": _places(WINDOW.centres),
            "metres": _places(WINDOW.centres.reshape(rows, 2, columns, 2, 2).mean(axis=(1, 3))),
            "colours": 255 * torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]),  # ImageNet's
            "units": torch.tensor([5.0, 1, 1, 1, 1, 1, 1, 1]),
        }
        for name, values in constants.items():
            self.register_buffer(name, values, persistent=False)
        self.backbone = Backbone(width, blocks)
        fine, middle, coarse = self.backbone.widths
        self.pyramid = nn.ModuleList(nn.Conv2d(channels, _NARROW, 1) for channels in (fine, middle, coarse))
        self.queries = nn.Parameter(0.1 * torch.randn(1, half, rows, columns))
        self.lift = convolution(_NARROW + 12, half, 1)
        self.above, self.far_above = Block(half, width, 2), Block(width, width, 2)
        self.image_tokens = nn.Conv2d(coarse, width, 2, 2)
        image_tokens = (ROWS // (32 if blocks else 16)) * (COLUMNS // 32)
        self.positions = nn.Parameter(0.1 * torch.randn(rows * columns // 16 + image_tokens, width))
        self.status = dense(STATUS, width, width)
        self.fusion = nn.TransformerEncoderLayer(width, _HEADS, 2 * width, 0.0, batch_first=True, norm_first=True)
        self.back, self.merge = nn.Conv2d(width, half, 1), convolution(half, half)
        self.map_head = nn.Conv2d(half, 4 * (len(CLASSES) + 1), 1)
        self.summary = dense(width, _NARROW)
        self.scene = dense(rows * columns // 16 * _NARROW + width, _HIDDEN)
        self.draft_head = nn.Sequential(dense(_HIDDEN + width, _HIDDEN), nn.Linear(_HIDDEN, len(PATH_M)))
        self.strips = dense(len(_ACROSS_M) * half, 2 * _NARROW)
        self.context = nn.Linear(_HIDDEN + width + len(PATH_M), _HIDDEN)
        self.along = nn.Linear(len(PATH_M) * 2 * _NARROW, _HIDDEN)
        self.plan_head = nn.Sequential(nn.ReLU(), dense(_HIDDEN, _HIDDEN), nn.Linear(_HIDDEN, len(PATH_M) + HORIZON))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, panoramas: Tensor, status: Tensor) -> Prediction:
        """`panoramas` are (N, ROWS, COLUMNS, 3) RGB from 0 to 255."""
        ego = self.status(status / self.units)
        ground, tokens = self._perceive(((panoramas - self.colours[0]) / self.colours[1]).permute(0, 3, 1, 2), ego)
        scene = torch.cat([self.scene(tokens), ego], dim=1)
        turns = 0.03 * self.draft_head(scene)
        draft = _path(turns)
        strips = self.strips(self._beside(ground, draft.detach())).flatten(1)
        outputs = self.plan_head(self.along(strips) + self.context(torch.cat([scene, 10 * turns.detach()], dim=1)))
        path = _path(turns.detach() + 0.02 * outputs[:, HORIZON:])
        # A plan never reverses, but in training a stopped one must still have a gradient.
        speeds = functional.leaky_relu(status[:, VX, None] + outputs[:, :HORIZON].cumsum(dim=1), 0.1 * self.training)
        maps = functional.pixel_shuffle(self.map_head(ground), 2)
        return Prediction(maps, draft, path, FRAME_S * speeds.cumsum(dim=1))

    def _perceive(self, images: Tensor, ego: Tensor) -> tuple[Tensor, Tensor]:
        """Features of each square metre, and a code of the whole scene."""
        stages = self.backbone(images)
        fine, middle, coarse = (level(stage) for level, stage in zip(self.pyramid, stages, strict=True))
        seen = _read(fine + _doubled(middle + _doubled(coarse)), self.metres)
        paint = functional.pixel_unshuffle(_read(images, self.cells), 2)
        lifted = torch.cat([seen, paint], dim=1).contiguous(memory_format=torch.channels_last)
        near = (self.lift(lifted) + self.queries).relu_()
        above = self.above(near)
        far = self.far_above(above)
        tokens = torch.cat([_tokens(far), _tokens(self.image_tokens(stages[-1]))], dim=1) + self.positions
        tokens = self.fusion(torch.cat([ego[:, None], tokens], dim=1))
        fused = tokens[:, 1 : 1 + far[0, 0].numel()]
        spread = _doubled(fused.unflatten(1, far.shape[2:]).permute(0, 3, 1, 2))
        ground = self.merge((near + _doubled(self.back(above + spread))).relu_()).relu_()
        return ground, torch.cat([self.summary(fused).flatten(1), tokens[:, 0]], dim=1)

    @staticmethod
    def _beside(ground: Tensor, path: Tensor) -> Tensor:
        """(N, len(PATH_M), features): what lies across the path at each of its poses."""
        x, y, heading = path[..., None].unbind(dim=2)
        across = path.new_tensor(_ACROSS_M)
        forwards = (x - across * heading.sin() - WINDOW.first_m) / (WINDOW.rows * CELL_M) * 2 - 1
        leftwards = (y + across * heading.cos()) / (WINDOW.columns * CELL_M) * 2
        return _read(ground, torch.stack([leftwards, forwards], dim=3)).permute(0, 2, 3, 1).flatten(2)


def plans_of(prediction: Prediction) -> Floats:
    """(N, HORIZON, 3). Beyond the path's end a plan goes straight on."""
    paths, distances = (values.double().cpu().numpy() for values in (prediction.path, prediction.distances))
    paths = np.concatenate([np.zeros_like(paths[:, :1]), paths], axis=1)
    pieces = np.minimum(distances // PIECE_M, len(PATH_M) - 1).astype(int).clip(0)
    before, after = (np.take_along_axis(paths, (pieces + step)[..., None], axis=1) for step in (0, 1))
    share = distances / PIECE_M - pieces
    plans = before + share[..., None] * (after - before)
    plans[..., 2] = np.where(share > 1, after[..., 2], plans[..., 2])
    return plans
