import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter
from torch.nn import functional

from pseudosim.reconstruction import losses
from pseudosim.reconstruction.exposure import GRID
from pseudosim.reconstruction.quality import Quality, measured
from pseudosim.reconstruction.settings import Gate

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))]


def ssim_map(x, y, blur):
    mx, my = blur(x), blur(y)
    variances, covariance = blur(x * x) - mx * mx + blur(y * y) - my * my, blur(x * y) - mx * my
    return (2 * mx * my + 1e-4) * (2 * covariance + 9e-4) / ((mx * mx + my * my + 1e-4) * (variances + 9e-4))


@pytest.mark.parametrize("device", DEVICES)
def test_written_out_gradient_is_autograds(device):
    torch.manual_seed(0)
    image, grid = (torch.rand(5, 30, 41) * 1.2).requires_grad_(), (torch.randn(6, GRID, GRID) * 0.1).requires_grad_()
    picture, usable = torch.randint(256, (3, 30, 41), dtype=torch.uint8), (torch.rand(30, 41) > 0.2).float()
    target = losses.Target(usable, picture, torch.rand(30, 41) > 0.7, torch.randperm(30 * 41)[:200], torch.rand(200))

    field = functional.interpolate(
        torch.cat([grid[:3].exp(), grid[3:]])[None], (30, 41), mode="bilinear", align_corners=True
    )[0]
    colours, wanted = image[:3] * field[:3] + field[3:], picture / 255
    colours = colours + (colours.clamp(0, 1) - colours).detach()
    ssim = ssim_map(colours.mean(0) * usable, wanted.mean(0) * usable, lambda plane: losses.convolved(plane[None])[0])
    colour = functional.smooth_l1_loss(colours, wanted, reduction="none", beta=losses.HUBER).sum(0)
    depth = ((image[3].flatten()[target.pixels] - target.nearness).abs() - losses.DEPTH_SLACK * target.nearness).relu()
    loss = ((losses.COLOUR_WEIGHT * colour - losses.SSIM_WEIGHT * ssim) * usable).sum()
    loss = loss + losses.DEPTH_WEIGHT * depth.sum() - losses.HOLE_WEIGHT * image[4].sum()
    loss = loss + losses.SKY_WEIGHT * image[3][target.sky].sum()

    moved = losses.Target(*(tensor.to(device) for tensor in target))
    ours = losses.slopes(image.detach().to(device), grid.detach().to(device), moved)
    torch.testing.assert_close(
        [part.cpu() for part in ours], list(torch.autograd.grad(loss, [image, grid])), atol=2e-3, rtol=2e-3
    )


def test_quality_follows_the_definitions_and_ignores_the_mask():
    random = np.random.default_rng(0)
    recorded = random.integers(20, 230, (40, 50, 3), dtype=np.uint8)
    rendered = (recorded + random.choice([-10, 10], recorded.shape)).astype(np.uint8)
    usable = np.ones((40, 50), bool)
    quality = measured([(rendered, recorded, usable)], None)
    ssim = ssim_map(rendered / 255, recorded / 255, lambda image: gaussian_filter(image, 1.5, radius=5, axes=(0, 1)))
    assert quality.psnr == pytest.approx(20 * np.log10(25.5), abs=1e-4)
    assert quality.ssim == pytest.approx(ssim[5:-5, 5:-5].mean(), abs=1e-4)
    usable[30:], rendered[30:] = False, 0
    assert measured([(rendered, recorded, usable)], None).psnr == pytest.approx(quality.psnr, abs=1e-4)


@pytest.mark.parametrize(
    ("quality", "word"),
    [((12, 0.9, 0.1), "PSNR"), ((np.nan, 0.9, 0.1), "PSNR"), ((30, 0.2, None), "SSIM"), ((30, 0.9, 0.8), "LPIPS")],
)
def test_the_gate_names_the_measure(quality, word):
    assert word in Quality(*quality).reason(Gate())
    assert Quality(30, 0.9, None).reason(Gate()) is None
