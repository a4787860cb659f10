import inspect

import gsplat
import numpy as np
import pytest
import torch

from pseudosim.reconstruction.rasterisers.base import (
    CHANNELS,
    COLOUR,
    LOG_SCALE,
    OPACITY,
    PACK,
    QUATERNION,
    ROWS,
    SHEEN,
    Adam,
    Packs,
    Pinhole,
    Shot,
)
from pseudosim.reconstruction.rasterisers.cpu import CpuRasteriser
from pseudosim.reconstruction.rasterisers.cuda import GsplatRasteriser
from pseudosim.reconstruction.rigid import motion
from tests.reconstruction import reference

PINHOLE = Pinhole(50.0, 55.0, 33.0, 24.0, 70, 45)
TWINS = [
    pytest.param(lambda: GsplatRasteriser(reference.rasterization, "cpu"), id="reference"),
    pytest.param(
        lambda: GsplatRasteriser(gsplat.rasterization),
        id="cuda",
        marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
    ),
]


def cloud(seed, packs=30, size=-1.5):
    """Three nodes, one hidden, with Gaussians behind the camera, beside the view and past the alpha limit."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(packs, ROWS, PACK))
    values[:, :LOG_SCALE] = values[:, :LOG_SCALE] * [[3], [2], [3]] + [[0], [0], [5]]
    values[:, LOG_SCALE:QUATERNION] = values[:, LOG_SCALE:QUATERNION] * 0.7 + size
    values[:, OPACITY] *= 4
    values[:, COLOUR:] *= 0.3
    values[:, COLOUR:SHEEN] += 0.5
    shot = Shot(PINHOLE, motion(random.normal(size=(3, 6)) * 0.2), np.array([True, True, False]))
    weights = torch.tensor(random.normal(size=(CHANNELS, PINHOLE.height, PINHOLE.width)), dtype=torch.float32)
    return Packs(torch.tensor(values, dtype=torch.float32), torch.arange(packs) % 3), shot, weights


def on(device, tensors):
    return type(tensors)(*(tensor.clone().to(device) for tensor in tensors))


def dense(gradient, packs):
    return torch.zeros(len(packs.node), ROWS + 1, PACK).index_copy(0, gradient.packs.cpu(), gradient.values.cpu())


@pytest.mark.parametrize("twin", TWINS)
@pytest.mark.parametrize(("seed", "size"), [(0, -1.5), (1, -3.5), (2, -0.5)])
def test_image_and_gradients_match_gsplat(twin, seed, size):
    packs, shot, weights = cloud(seed, size=size)
    other = twin()
    ours, theirs = CpuRasteriser().draw(packs, shot), other.draw(on(other.device, packs), shot)
    gaps = (ours.image - theirs.image.cpu()).abs()
    assert theirs.image[4].max() > 0.5
    assert (gaps > 1e-4).float().mean() < 2e-3 and gaps.max() < 2e-2  # rounding can flip a 1/255 cut-off
    mine, wanted = ours.backward(weights), theirs.backward(weights.to(other.device))
    errors = (dense(mine, packs) - dense(wanted, packs)).norm(dim=(0, 2)) / dense(wanted, packs).norm(dim=(0, 2))
    assert errors.max() < 1e-2
    np.testing.assert_allclose(mine.twists, wanted.twists, atol=5e-3 * np.abs(wanted.twists).max())


def test_gradients_match_finite_differences():
    packs, shot, _ = cloud(3, packs=2)
    packs.values[:, :2] *= 0.3
    packs.values[:, 2] = torch.linspace(4, 9, 2 * PACK).view(2, PACK)
    packs.values[:, OPACITY] = 1
    packs.values[:, SHEEN:] = 0  # by definition the direction passes no gradient
    packs.values[:, COLOUR:SHEEN].clamp_(min=0.1)
    shot = shot._replace(to_camera=motion(np.full((3, 6), 0.01)))
    rows, columns = torch.meshgrid(torch.arange(45), torch.arange(70), indexing="ij")
    weights = torch.stack([torch.sin(rows / 9 + plane) + torch.cos(columns / 11 - plane) for plane in range(CHANNELS)])
    rasteriser = CpuRasteriser()

    def draw(values, to_camera):
        return rasteriser.draw(packs._replace(values=values), shot._replace(to_camera=to_camera))

    def footprints(values, to_camera):
        alone = values.repeat(2 * PACK, 1, 1, 1)
        alone[:, :, OPACITY] -= 30 * (1 - torch.eye(2 * PACK).view(-1, 2, PACK))
        return torch.stack([draw(one, to_camera).image[4] > 0 for one in alone])

    def compared(ahead, behind):
        """Half the loss's change, and its gradient. Alpha jumps from 1/255 to 0 at the rim of a splat, which no
        derivative describes, so the few pixels that a rim crosses are left out of both."""
        smooth = (footprints(*ahead) == footprints(*behind)).all(0)
        assert smooth.float().mean() > 0.9
        after, before = (float((draw(*state).image.double() * weights * smooth).sum()) for state in (ahead, behind))
        return (after - before) / 2, draw(packs.values, shot.to_camera).backward(weights * smooth)

    signs = dense(draw(packs.values, shot.to_camera).backward(weights), packs).sign()
    for row in range(ROWS):
        step = torch.zeros_like(packs.values)
        step[:, row] = 1e-3 * signs[:, row]
        change, gradient = compared(*((packs.values + side * step, shot.to_camera) for side in (1, -1)))
        assert change == pytest.approx(float((step * dense(gradient, packs)[:, :ROWS]).sum()), rel=2e-3), row
    for step in np.eye(6) * 5e-4:
        change, gradient = compared(*((packs.values, motion(side * step) @ shot.to_camera) for side in (1, -1)))
        assert change == pytest.approx(gradient.twists.sum(0) @ step, rel=1e-2), step


@pytest.mark.parametrize("twin", TWINS)
def test_adam_matches_its_twin_and_leaves_unseen_gaussians(twin):
    packs, shot, weights = cloud(4)
    gradient = CpuRasteriser().draw(packs, shot).backward(weights)
    rules = torch.tensor([0.05, -2.0, 6.0])[None, :, None].repeat(3, 1, ROWS)
    adam = Adam(torch.zeros(30, 2, ROWS, PACK), torch.zeros(30, 2, PACK), rules, torch.linspace(0.5, 2, 30))
    results = []
    for rasteriser in CpuRasteriser(3), twin():
        state = on(rasteriser.device, packs), on(rasteriser.device, adam)
        step = gradient._replace(
            packs=gradient.packs.to(rasteriser.device), values=gradient.values.to(rasteriser.device)
        )
        rasteriser.update(*state, [step, step])
        results.append([tensor.cpu() for tensor in (state[0].values, state[1].moments, state[1].pull)])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-5)
    assert torch.equal((results[0][0] != packs.values).any(1), dense(gradient, packs)[:, ROWS] > 0)


def test_threads_change_nothing():
    packs, shot, weights = cloud(5)
    one, three = (CpuRasteriser(threads).draw(packs, shot) for threads in (1, 3))
    assert torch.equal(one.image, three.image)
    assert torch.equal(one.backward(weights).values, three.backward(weights).values)


@pytest.mark.parametrize("rasteriser", [pytest.param(CpuRasteriser, id="cpu"), *TWINS])
def test_an_empty_view_is_black(rasteriser):
    packs, shot, weights = cloud(6)
    rasteriser = rasteriser()
    drawing = rasteriser.draw(on(rasteriser.device, packs), shot._replace(shown=np.zeros(3, bool)))
    assert drawing.image.shape == weights.shape and not drawing.image.any()
    assert not len(drawing.backward(weights.to(rasteriser.device)).packs)


def test_gsplat_accepts_the_call_up_to_its_first_kernel(monkeypatch):
    """Its checks of names and shapes run without a GPU."""
    ours, theirs = (set(inspect.signature(source.rasterization).parameters) for source in (reference, gsplat))
    assert ours - theirs == {"count_pulls"}  # the reference's own switch, which the trainer never passes

    def reached(*_, **__):
        raise NotImplementedError

    monkeypatch.setattr(gsplat.rendering, "fully_fused_projection", reached)
    packs, shot, _ = cloud(7)
    with pytest.raises(NotImplementedError):
        GsplatRasteriser(gsplat.rasterization, "cpu").draw(packs, shot)
