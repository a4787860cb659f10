"""The image backbone: the first three stages of a ResNet, small and untrained or with ImageNet weights."""

from collections.abc import Mapping, Sequence
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from torch import Tensor, nn

from pseudosim.errors import InputError
from pseudosim.planners.camera.recipes import BACKBONE_FILE

Stride = int | tuple[int, int]


def convolution(inputs: int, outputs: int, size: int = 3, stride: Stride = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False), nn.BatchNorm2d(outputs))


class Block(nn.Module):
    """ResNet's basic block, under the names that timm and torchvision give its parts."""

    def __init__(self, inputs: int, outputs: int, stride: Stride = 1) -> None:
        super().__init__()
        self.conv1, self.bn1 = convolution(inputs, outputs, 3, stride)
        self.conv2, self.bn2 = convolution(outputs, outputs)
        self.downsample = nn.Identity() if (inputs, stride) == (outputs, 1) else convolution(inputs, outputs, 1, stride)

    def forward(self, features: Tensor) -> Tensor:
        residual = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu_()))
        return (residual + self.downsample(features)).relu_()


class Backbone(nn.Module):
    def __init__(self, width: int, blocks: Sequence[int] = ()) -> None:
        """With `blocks`, a standard ResNet. The small one keeps twice the rows, which tell distance."""
        super().__init__()
        if blocks:
            self.widths = 64, 128, 256
            self.conv1, self.bn1 = convolution(3, 64, 7, 2)
            first = nn.Sequential(*(Block(64, 64) for _ in range(blocks[0])))
        else:
            self.widths = width // 3, width * 2 // 3, width * 4 // 3
            self.conv1, self.bn1 = convolution(3, self.widths[0], 4, (2, 4))
            first = nn.Sequential(*convolution(self.widths[0], self.widths[0]), nn.ReLU(inplace=True))
        self.pool, self.layer1 = nn.MaxPool2d(3, 2, 1) if blocks else nn.Identity(), first
        self.layer2, self.layer3 = (
            nn.Sequential(Block(inputs, outputs, 2), *(Block(outputs, outputs) for _ in range(depth - 1)))
            for inputs, outputs, depth in zip(self.widths, self.widths[1:], blocks[1:] or (1, 1), strict=False)
        )

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fine = self.layer1(self.pool(self.bn1(self.conv1(images)).relu_()))
        middle = self.layer2(fine)
        return fine, middle, self.layer3(middle)


def blocks_in(arrays: Mapping[str, Any], prefix: str = "") -> tuple[int, ...]:
    """The number of blocks in each stage of a standard ResNet. Empty for any other weights."""

    def depth(stage: int) -> int:
        return len(list(takewhile(arrays.__contains__, (f"{prefix}layer{stage}.{n}.conv2.weight" for n in count()))))

    blocks = tuple(map(depth, (1, 2, 3)))
    return blocks if all(blocks) else ()


def pretrained(name: str) -> dict[str, np.ndarray]:
    """`name` is a folder, or else a model on the Hugging Face hub."""
    try:
        arrays = safetensors.numpy.load_file(Path(name, BACKBONE_FILE) if Path(name).is_absolute() else _fetched(name))
    except (OSError, ValueError, TypeError, safetensors.SafetensorError) as error:
        raise InputError(f"The backbone {name} cannot be read, as a folder or from the hub: {error}") from error
    if blocks := blocks_in(arrays):
        wanted = Backbone(0, blocks).state_dict()
        if all(key in arrays and arrays[key].shape == values.shape for key, values in wanted.items()):
            return arrays
    raise InputError(f"The backbone {name} is not a ResNet-18 or -34 with timm's or torchvision's names.")


def _fetched(name: str) -> str:
    try:
        from huggingface_hub import hf_hub_download
    except ImportError:
        raise InputError(
            f"{name} is no folder, and to fetch it from the hub needs the package huggingface-hub."
        ) from None
    return hf_hub_download(name, BACKBONE_FILE)
