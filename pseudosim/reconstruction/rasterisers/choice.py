"""Pick the rasteriser that the hardware allows."""

import logging
import os
import sys
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path

import numpy as np
import platformdirs
import torch
from filelock import FileLock

from pseudosim.reconstruction.rasterisers.base import LOG_SCALE, OPACITY, PACK, ROWS, Packs, Pinhole, Rasteriser, Shot
from pseudosim.reconstruction.rasterisers.cpu import CpuRasteriser
from pseudosim.reconstruction.rasterisers.cuda import GsplatRasteriser


@cache
def _gsplat() -> GsplatRasteriser | None:
    """gsplat imports without its kernels and builds them on first use, so only a drawing proves that it works."""
    if not torch.cuda.is_available():
        return None
    try:
        from gsplat import rasterization

        rasteriser = GsplatRasteriser(rasterization)
        values = torch.ones(1, ROWS, PACK, device="cuda")
        values[:, LOG_SCALE:OPACITY] = 0.5
        packs = Packs(values, torch.zeros(1, dtype=torch.int64, device="cuda"))
        # The build needs `ninja`, which lies beside Python even where the environment is not activated. It prints on
        # standard output, and deletes a build that another process has under way.
        os.environ["PATH"] = f"{os.environ.get('PATH', os.defpath)}{os.pathsep}{Path(sys.executable).parent}"
        with FileLock(platformdirs.user_cache_path("pseudosim") / "gsplat.lock"), redirect_stdout(sys.stderr):
            rasteriser.draw(packs, Shot(Pinhole(8, 8, 8, 8, 16, 16), np.eye(4)[None], np.ones(1, bool)))
    except Exception as error:
        logging.getLogger(__name__).warning(
            "There is a GPU, but gsplat does not run (%s), so the CPU reconstructs. "
            "Install gsplat 1.5.3 (the extra `gpu`) and a CUDA toolkit that matches torch.",
            error,
        )
        return None
    return rasteriser


def best_rasteriser() -> Rasteriser:
    return _gsplat() or CpuRasteriser()
