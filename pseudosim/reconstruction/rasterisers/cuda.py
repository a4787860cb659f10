"""The CUDA rasteriser: gsplat draws, and torch does the rest."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from pseudosim.reconstruction.rasterisers.base import (
    BLUR_PX2,
    CHANNELS,
    COLOUR,
    EPSILON,
    LOG_SCALE,
    MOMENTUM,
    NEAR_M,
    OPACITY,
    PACK,
    QUATERNION,
    ROWS,
    SHEEN,
    SMOOTHING,
    Adam,
    Drawing,
    Gradient,
    Packs,
    Shot,
)
from pseudosim.reconstruction.rigid import quaternions


def _product(a: Tensor, b: Tensor) -> Tensor:
    """Of quaternions (w, x, y, z) along axis 1."""
    (aw, av), (bw, bv) = a.split([1, 3], 1), b.split([1, 3], 1)
    return torch.cat(
        [aw * bw - (av * bv).sum(1, keepdim=True), aw * bv + bw * av + torch.linalg.cross(av, bv, dim=1)], 1
    )


def _rows(values: Tensor) -> Tensor:
    return values.transpose(1, 2).flatten(0, 1)


class GsplatRasteriser:
    def __init__(self, rasterization: Callable[..., Any], device: str = "cuda") -> None:
        """`rasterization` is gsplat's function of that name."""
        self.device, self._rasterization = device, rasterization

    def each(self, work: Callable[[int], object], count: int) -> None:
        for slot in range(count):
            work(slot)

    @torch.enable_grad()
    def draw(self, packs: Packs, shot: Shot, slot: int = 0) -> Drawing:
        def tensor(values: Any) -> Tensor:
            return torch.as_tensor(values, dtype=packs.values.dtype, device=self.device)

        fx, fy, cx, cy, width, height = shot.pinhole
        to_camera = tensor(shot.to_camera)[packs.node]
        depth = (to_camera[:, 2, :3, None] * packs.values[:, :LOG_SCALE]).sum(1) + to_camera[:, 2, 3:]
        shown = torch.as_tensor(shot.shown, device=self.device)[packs.node]
        kept = (shown & (depth > NEAR_M).any(1)).nonzero()[:, 0]
        values, node, to_camera = packs.values[kept].requires_grad_(), packs.node[kept], to_camera[kept]
        twists = values.new_zeros(len(shot.shown), 6, requires_grad=True)
        if not len(kept):
            nothing = Gradient(kept, values.new_zeros(0, ROWS + 1, PACK), twists.detach().double().cpu().numpy())
            return Drawing(values.new_zeros(CHANNELS, height, width), lambda _: nothing)

        # Everything moves into camera axes, where a twist is a term that is zero but has a gradient.
        mean, log_scale, turn, logit, colour, sheen = values.tensor_split(
            [LOG_SCALE, QUATERNION, OPACITY, COLOUR, SHEEN], 1
        )
        spin, shift = twists.index_select(0, node)[..., None].split(3, 1)
        centre = to_camera[:, :3, :3] @ mean + to_camera[:, :3, 3:]
        direction = to_camera[:, :3, :3].mT @ torch.nn.functional.normalize(centre.detach(), dim=1)
        centre = centre + torch.linalg.cross(spin, centre, dim=1) + shift
        nudge = torch.cat([torch.ones_like(spin[:, :1]), spin / 2], 1)
        turn = _product(_product(nudge, tensor(quaternions(shot.to_camera))[node, :, None]), turn)
        colour = (colour + (sheen.unflatten(1, (3, 3)) * direction[:, :, None]).sum(1)).clamp_min(0)
        channels, alpha, meta = self._rasterization(
            means=_rows(centre),
            quats=_rows(turn),
            scales=_rows(log_scale.exp()),
            opacities=logit.sigmoid().flatten(),
            colors=_rows(torch.cat([colour, 1 / centre[:, 2:].clamp_min(NEAR_M)], 1)),
            viewmats=torch.eye(4, dtype=values.dtype, device=self.device)[None],
            Ks=tensor([[[fx, 0, cx], [0, fy, cy], [0, 0, 1]]]),
            width=width,
            height=height,
            near_plane=NEAR_M,
            eps2d=BLUR_PX2,
            packed=False,
            absgrad=True,
            rasterize_mode="antialiased",
        )
        image = torch.cat([channels[0], alpha[0]], 2).permute(2, 0, 1)

        def backward(d_image: Tensor) -> Gradient:
            d_values, d_twists = torch.autograd.grad(image, [values, twists], d_image)
            pull = meta["means2d"].absgrad[0].norm(dim=1).view(-1, 1, PACK)
            return Gradient(kept, torch.cat([d_values, pull], 1), d_twists.double().cpu().numpy())

        return Drawing(image.detach(), backward)

    def update(self, packs: Packs, adam: Adam, gradients: Sequence[Gradient]) -> None:
        for kept, values, _ in gradients:
            slope, pull = values.split([ROWS, 1], 1)
            pulled = (pull > 0).to(values.dtype)
            adam.pull[kept] += torch.cat([pull, pulled], 1)
            moments = adam.moments[kept]
            mean = moments[:, 0].lerp_(slope, pulled * (1 - MOMENTUM))
            square = moments[:, 1].lerp_(slope * slope, pulled * (1 - SMOOTHING))
            rate, lowest, highest = adam.rules[packs.node[kept], :, :, None].unbind(1)
            rate[:, :LOG_SCALE] *= adam.pace[kept, None, None]
            before = packs.values[kept]
            moved = (before - rate * mean / (square.sqrt() + EPSILON)).clamp(lowest, highest)
            packs.values[kept], adam.moments[kept] = torch.where(pull > 0, moved, before), moments
