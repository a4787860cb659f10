"""What training minimises, summed over pixels. The gradient is written out, as autograd would cost a CPU as much
again; the tests hold it to autograd's."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from pseudosim.reconstruction.exposure import exposed, gathered
from pseudosim.reconstruction.footage import Footage
from pseudosim.reconstruction.graph import SceneGraph
from pseudosim.reconstruction.sky import sky_in

COLOUR_WEIGHT, SSIM_WEIGHT, DEPTH_WEIGHT, SKY_WEIGHT, HOLE_WEIGHT = 0.5, 0.3, 40.0, 5.0, 0.05
HUBER = 0.1  # colour errors count quadratically up to here
DEPTH_SLACK = 0.02  # a splat has its centre's depth all over, so a slanted surface is never exact
WINDOW = cv2.getGaussianKernel(11, 1.5).astype(np.float32)
C1, C2 = 0.01**2, 0.03**2


class Target(NamedTuple):
    usable: Tensor  # (height, width) 0 or 1
    picture: Tensor  # (3, height, width) uint8
    sky: Tensor  # (height, width) bool
    pixels: Tensor  # (K,) flat indices of the LiDAR's returns
    nearness: Tensor  # (K,) their inverse depths


def targets(footage: Footage, graph: SceneGraph, device: str) -> list[Target]:
    """One per training photo."""
    masks = [torch.tensor(lens.usable, dtype=torch.float32, device=device) for lens in footage.lenses]
    found = []
    for photo in footage.training:
        pinhole, nearness = footage.lenses[photo.camera].pinhole, graph.returns(photo, footage)
        # Returns count on smooth surfaces only. From its higher seat the LiDAR sees past edges that hide things from
        # the camera, and it hits twigs that fill no pixel.
        window = np.ones((2 * round(pinhole.fy / 80) + 1,) * 2, np.uint8)
        smooth = cv2.erode(np.where(nearness > 0, nearness, 1e3), window) > 0.75 * cv2.dilate(nearness, window)
        pixels = np.flatnonzero((nearness > 0) & smooth & graph.still(photo, footage))
        picture = np.ascontiguousarray(np.asarray(photo.picture).transpose(2, 0, 1))
        arrays = picture, sky_in(photo, footage, graph), pixels, nearness.ravel()[pixels]
        found.append(Target(masks[photo.camera], *(torch.from_numpy(array).to(device) for array in arrays)))
    return found


def blurred(planes: Tensor) -> Tensor:
    """SSIM's window over (N, height, width), with zeros beyond the edges, which makes it its own transpose."""
    if planes.is_cpu:
        result = torch.empty_like(planes)
        for plane, out in zip(planes.numpy(), result.numpy(), strict=True):
            cv2.sepFilter2D(plane, -1, WINDOW, WINDOW, out, borderType=cv2.BORDER_CONSTANT)
        return result
    return convolved(planes)


def convolved(planes: Tensor) -> Tensor:
    """A group per plane keeps this from cuDNN, whose TF32 would drown SSIM's variances in rounding."""
    window = torch.from_numpy(WINDOW).to(planes).repeat(len(planes), 1, 1, 1)
    down = torch.conv2d(planes[None], window, padding=(5, 0), groups=len(planes))
    return torch.conv2d(down, window.mT, padding=(0, 5), groups=len(planes))[0]


def similarity(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """SSIM per pixel of two planes, and its derivatives by the windowed means of x, x² and xy."""
    mean_x, mean_y, squares, product = blurred(torch.stack([x, y, (x * x).addcmul_(y, y), x * y]))
    both, each = mean_x * mean_y, (mean_x * mean_x).addcmul_(mean_y, mean_y)
    covariance, variances = product.sub_(both).add_(C2 / 2), squares.sub_(each).add_(C2)
    both, each = both.add_(C1 / 2), each.add_(C1)
    scale = (each * variances).reciprocal_().mul_(4)
    by_product = both * scale
    ssim = by_product * covariance
    by_mean = ((covariance - both) * mean_y).addcmul_((each - variances).mul_(ssim), mean_x, value=0.5).mul_(scale)
    return ssim, torch.stack([by_mean, (ssim / variances).neg_(), by_product])


def slopes(image: Tensor, grid: Tensor, target: Target) -> tuple[Tensor, Tensor]:
    """The loss's derivatives by a drawing and by its exposure grid. Clipping passes them on, so that a colour that
    has burnt out can come back."""
    colours, gains = exposed(image[:3], grid)
    wanted = target.picture.float().mul_(1 / 255)
    x, y = (planes.sum(0).mul_(target.usable).mul_(1 / 3) for planes in (colours, wanted))
    by_mean, by_square, by_product = blurred(similarity(x, y)[1].mul_(target.usable))
    by_grey = by_mean.addcmul_(by_square, x, value=2).addcmul_(by_product, y)
    d_colours = colours.sub_(wanted).clamp_(-HUBER, HUBER).mul_(COLOUR_WEIGHT / HUBER)
    d_colours.sub_(by_grey, alpha=SSIM_WEIGHT / 3).mul_(target.usable)

    d_image = image.new_empty(image.shape)
    torch.mul(d_colours, gains, out=d_image[:3])
    d_image[3], d_image[4] = target.sky * SKY_WEIGHT, -HOLE_WEIGHT
    errors = image[3].flatten()[target.pixels] - target.nearness
    d_image[3].view(-1)[target.pixels] += errors.sign() * (errors.abs() > DEPTH_SLACK * target.nearness) * DEPTH_WEIGHT
    return d_image, torch.cat([gathered(d_colours * image[:3]) * grid[:3].exp(), gathered(d_colours)])
