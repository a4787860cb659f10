"""gsplat's `rasterization` in plain torch: its own reference projection, then blending as its CUDA source has it."""

import torch
from gsplat.cuda._torch_impl import _fully_fused_projection, _quat_scale_to_covar_preci

TILE = 16


def rasterization(
    means,
    quats,
    scales,
    opacities,
    colors,
    viewmats,
    Ks,
    width,
    height,
    near_plane,
    eps2d,
    packed,
    absgrad,
    rasterize_mode,
    count_pulls=True,
):
    """Vectorised over a tile's pixels and Gaussians."""
    assert not packed and absgrad and rasterize_mode == "antialiased"
    covariances, _ = _quat_scale_to_covar_preci(quats, scales, compute_preci=False)
    front = (means[:, 2] > near_plane).nonzero()[:, 0]
    radii, centres, depths, conics, compensations = _fully_fused_projection(
        means[front], covariances[front], viewmats, Ks, width, height, eps2d, near_plane, calc_compensations=True
    )
    opacities = opacities[front] * compensations[0]
    order = depths[0].argsort(stable=True)
    order = order[((radii[0] > 0).all(1) & (opacities >= 1 / 255))[order]]
    centres, radii, conics, opacities = centres[0, order], radii[0, order], conics[0, order], opacities[order]
    owners = front[order]
    features = torch.cat([colors[owners], torch.ones_like(opacities)[:, None]], 1)
    low, high = (centres - radii).detach(), (centres + radii).detach()
    means2d = torch.empty(0)
    means2d.absgrad = means.new_zeros(1, len(means), 2)
    means2d.absgrad[0, owners] = 0 if count_pulls else 1

    def tile(left, top, row):
        inside = row[(high[row, 0] > left) & (low[row, 0] < left + TILE)]
        pixels = torch.cartesian_prod(torch.arange(top, top + TILE), torch.arange(left, left + TILE)).flip(1) + 0.5
        offsets = centres[inside].T[:, None] - pixels.T[:, :, None]

        def record(slope):
            means2d.absgrad[0].index_add_(0, owners[inside], slope.abs().sum(1).T)

        if count_pulls:
            offsets.register_hook(record)
        (dx, dy), (a, b, c) = offsets, conics[inside].T
        alpha = (opacities[inside] * torch.exp(-0.5 * (a * dx * dx + c * dy * dy) - b * dx * dy)).clamp_max(0.999)
        alpha = alpha * (alpha >= 1 / 255)
        after = torch.cumprod(1 - alpha, 1)
        return ((alpha * after / (1 - alpha) * (after > 1e-4)) @ features[inside]).view(TILE, TILE, -1)

    rows = []
    for top in range(0, height, TILE):
        row = ((high[:, 1] > top) & (low[:, 1] < top + TILE)).nonzero()[:, 0]
        rows.append(torch.cat([tile(left, top, row) for left in range(0, width, TILE)], 1))
    image = torch.cat(rows)[None, :height, :width]
    return image[..., :-1], image[..., -1:], {"means2d": means2d}
