"""LPIPS (Zhang et al., 2018), version 0.1 on VGG-16.

The `lpips` package supplies the calibrated linear layers, and a model hub or a folder supplies the ImageNet weights.
The package's own code is not used, as it would fetch the same weights through torchvision as a pickle.
"""

import logging
import os
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from torch.nn import functional

from pseudosim.scene.arrays import Bools
from pseudosim.scene.images import Picture

HUB_MODEL = "timm/vgg16.tv_in1k"
STAGES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))  # the convolutions' places in `features`
IMAGENET = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]  # mean, deviation


class Lpips:
    def __init__(self, network: dict[str, torch.Tensor], heads: list[torch.Tensor]) -> None:
        self._network, self._heads = network, heads

    @torch.no_grad()
    def __call__(self, first: Picture, second: Picture, usable: Bools) -> float:
        """The mean over the usable pixels."""
        device = self._heads[0].device
        features = torch.tensor(np.stack([first, second])).permute(0, 3, 1, 2) / 255
        features, total = ((features - IMAGENET[0]) / IMAGENET[1]).to(device), 0.0
        for stage, head in zip(STAGES, self._heads, strict=True):
            for layer in stage:
                weight, bias = (self._network[f"features.{layer}.{part}"] for part in ("weight", "bias"))
                features = functional.conv2d(features, weight, bias, padding=1).relu_()
            ours, theirs = functional.normalize(features, dim=1, eps=1e-10)
            distance = functional.conv2d((ours - theirs).square()[None], head)[0]
            _, height, width = distance.shape
            weights = functional.adaptive_avg_pool2d(torch.tensor(usable[None]).to(distance), (height, width))
            total += float((distance * weights).sum() / weights.sum())
            features = functional.max_pool2d(features, 2)
        return total


def load_lpips(device: str) -> Lpips | None:
    """None without the `lpips` extra or the weights. `PSEUDOSIM_VGG16` may name a folder that holds them."""
    try:
        heads = torch.load(
            str(distribution("lpips").locate_file("lpips/weights/v0.1/vgg.pth")), device, weights_only=True
        )
        from huggingface_hub import hf_hub_download
    except (PackageNotFoundError, ImportError):
        return None
    try:
        folder = os.environ.get("PSEUDOSIM_VGG16")
        path = Path(folder, "model.safetensors") if folder else hf_hub_download(HUB_MODEL, "model.safetensors")
        with safe_open(path, "pt", device) as file:
            names = file.keys()
            network = {name: file.get_tensor(name) for name in names if name.startswith("features.")}
    except (OSError, SafetensorError) as error:
        logging.getLogger(__name__).warning("LPIPS is not measured, as VGG-16 is not to be had: %s", error)
        return None
    return Lpips(network, [heads[f"lin{stage}.model.1.weight"] for stage in range(len(STAGES))])
