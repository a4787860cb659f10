"""Imitation of a source's driver from its recorded images, with the map from above as a second task."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pseudosim.planners.birds_eye import WINDOW
from pseudosim.planners.camera.augmentation import draw_batch
from pseudosim.planners.camera.backbone import blocks_in, pretrained
from pseudosim.planners.camera.examples import load_examples
from pseudosim.planners.camera.network import Prediction, Transfuser
from pseudosim.planners.camera.recipes import CameraRecipe
from pseudosim.planners.camera.senses import PATH_M
from pseudosim.planners.learned.networks import one_thread, seeded
from pseudosim.planners.learned.training import Progress, descend, silently
from pseudosim.scene.scene import HORIZON

BATCH = 24
CHECKPOINT_STEPS = 250
# Errors count most where they are driven first.
_PATH_WEIGHTS = torch.tensor((0.05 + np.exp(-PATH_M / 12))[:, None] * [1, 2, 8], dtype=torch.float32)
_DISTANCE_WEIGHTS = 0.1 + torch.exp(-torch.arange(HORIZON) / 3)
_CLASS_WEIGHTS = torch.tensor([1.0, 1.0, 3.0, 2.0])[:, None, None] * torch.from_numpy(WINDOW.in_view)
_MAP_WEIGHT = 4.0


@torch.inference_mode(False)
@torch.enable_grad()
def train(recipe: CameraRecipe, folder: Path, workers: int = 1, progress: Progress = silently) -> None:
    """On a GPU if there is one. It goes on where an earlier call was stopped."""
    start = pretrained(recipe.backbone) if recipe.backbone else {}
    examples = load_examples(folder, recipe, workers, partial(progress, "Reading training images"))
    device = "cuda" if torch.cuda.is_available() else "cpu"
    with seeded(recipe.seed):
        network = Transfuser(recipe.width, blocks_in(start))
    if start:
        network.backbone.load_state_dict({name: torch.tensor(start[name]) for name in network.backbone.state_dict()})
    network.to(device)

    def loss(rng: np.random.Generator) -> Tensor:
        batch = (torch.from_numpy(part).to(device) for part in draw_batch(examples, BATCH, recipe, rng))
        panoramas, status, *targets = batch
        return _loss(network(panoramas, status), *targets)

    with nullcontext() if start else one_thread():
        descend(network, loss, recipe, folder, progress, CHECKPOINT_STEPS)


def _loss(prediction: Prediction, maps: Tensor, paths: Tensor, known: Tensor, distances: Tensor) -> Tensor:
    errors = (prediction.draft - paths).abs() + (prediction.path - paths).abs()
    steering = (errors * known[..., None] * _PATH_WEIGHTS.to(paths)).mean()
    pace = ((prediction.distances - distances).abs() * _DISTANCE_WEIGHTS.to(paths)).mean()
    shares = maps.permute(0, 3, 1, 2) / 255
    mapping = functional.binary_cross_entropy_with_logits(prediction.maps, shares, _CLASS_WEIGHTS.to(paths))
    return steering + 2 * pace + _MAP_WEIGHT * mapping
