"""How well held-out photos are reproduced. They lend the renders nothing, not even their exposure."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch

from pseudosim.reconstruction.losses import similarity
from pseudosim.reconstruction.lpips import Lpips
from pseudosim.reconstruction.settings import Gate
from pseudosim.scene.arrays import Bools
from pseudosim.scene.images import Picture

LPIPS_IMAGES = 12  # the network costs a CPU about a second each


@dataclass(frozen=True)
class Quality:
    """Means over images."""

    psnr: float
    ssim: float
    lpips: float | None

    def reason(self, gate: Gate) -> str | None:
        """Why the reconstruction is not good enough, if it is not."""
        if not self.psnr >= gate.min_psnr:
            return f"poor reconstruction: PSNR {self.psnr:.1f} dB is under {gate.min_psnr:g}"
        if not self.ssim >= gate.min_ssim:
            return f"poor reconstruction: SSIM {self.ssim:.2f} is under {gate.min_ssim:g}"
        if self.lpips is not None and self.lpips > gate.max_lpips:
            return f"poor reconstruction: LPIPS {self.lpips:.2f} is over {gate.max_lpips:g}"
        return None


def psnr(rendered: Picture, recorded: Picture, usable: Bools) -> float:
    error = np.square(rendered.astype(np.float32) - recorded).mean(2)[usable].mean()
    return float(10 * np.log10(255**2 / max(error, 1e-3)))


def ssim(rendered: Picture, recorded: Picture, usable: Bools) -> float:
    """The mean over colour channels, leaving out windows that cross the image's edge."""
    planes = (torch.from_numpy(image / np.float32(255)).permute(2, 0, 1) for image in (rendered, recorded))
    scores = np.mean([similarity(x, y)[0].numpy() for x, y in zip(*planes, strict=True)], axis=0)
    return float(scores[5:-5, 5:-5][usable[5:-5, 5:-5]].mean())


def measured(
    views: Iterable[tuple[Picture, Picture, Bools]], lpips: Lpips | None, lpips_images: int = LPIPS_IMAGES
) -> Quality:
    """Each view is rendered, recorded, usable. Outside `usable`, both images show the recording."""
    views = [
        (np.where(usable[..., None], rendered, recorded), recorded, usable) for rendered, recorded, usable in views
    ]
    sample = np.random.default_rng(0).permutation(len(views))[:lpips_images]
    return Quality(
        float(np.mean([psnr(*view) for view in views])),
        float(np.mean([ssim(*view) for view in views])),
        None if lpips is None else float(np.mean([lpips(*views[index]) for index in sample])),
    )
