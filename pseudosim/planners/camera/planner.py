"""`latent-transfuser` behind the ordinary interface."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pseudosim.array_files import read_arrays
from pseudosim.errors import InputError
from pseudosim.planners.base import Observation, Planner
from pseudosim.planners.birds_eye import CLASSES
from pseudosim.planners.camera.backbone import blocks_in
from pseudosim.planners.camera.network import Prediction, Transfuser, plans_of
from pseudosim.planners.camera.recipes import FAMILY, camera_recipe
from pseudosim.planners.camera.senses import Senses
from pseudosim.planners.learned.networks import one_thread, seeded
from pseudosim.planners.learned.planner import train_visibly
from pseudosim.planners.learned.weights import default_folder, is_trained, weights_path
from pseudosim.scene.arrays import Floats
from pseudosim.threads import available


class LatentTransfuser(Senses, Planner):
    """Loads the file `weights`, or else those of a recipe, which it trains first unless `folder` has them."""

    def __init__(self, weights: Path | str | None = None, **recipe: Any) -> None:
        super().__init__()
        if weights is not None and (recipe or not Path(str(weights)).expanduser().is_absolute()):
            raise InputError(f"Planner {FAMILY} takes its weights as an absolute path, and with no other parameter.")
        path = Path(weights).expanduser() if weights else _trained(recipe)
        if (arrays := read_arrays(path)) is None or "positions" not in arrays:
            raise InputError(f"{path} is missing, damaged or renamed, or holds no weights of {FAMILY}.")
        self.weights, self.device = [path], "cuda" if torch.cuda.is_available() else "cpu"
        with seeded(0):
            self.network = Transfuser(arrays["positions"].shape[1], blocks_in(arrays, "backbone."))
        self.network.load_arrays(arrays)
        self.network.eval().to(self.device)

    def plan(self, observations: Sequence[Observation]) -> Floats:
        return plans_of(self._predict(observations))

    def birds_eye(self, observations: Sequence[Observation]) -> Floats:
        return self._predict(observations).maps[:, : len(CLASSES)].sigmoid().cpu().numpy()

    def _predict(self, observations: Sequence[Observation]) -> Prediction:
        inputs = (np.stack([sense(seen) for seen in observations]) for sense in (self.panorama, self.status))
        with one_thread(), torch.inference_mode():
            return self.network(*(torch.from_numpy(part).to(self.device) for part in inputs))


def _trained(parameters: dict[str, Any]) -> Path:
    recipe = camera_recipe(parameters)
    folder = Path(parameters.get("folder") or default_folder()).expanduser()
    if not is_trained(folder, recipe):
        from pseudosim.planners.camera.training import train  # it imports the town

        train_visibly(recipe, folder, partial(train, recipe, folder, available()))
    return weights_path(folder, recipe)
