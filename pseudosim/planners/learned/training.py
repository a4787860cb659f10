"""Imitation of the town's expert: seeded, and resumed where it was stopped."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pseudosim.array_files import read_arrays, write_arrays
from pseudosim.planners.learned.augmentation import augment
from pseudosim.planners.learned.examples import extract, load_examples
from pseudosim.planners.learned.networks import POSES, Storable, build_network, one_thread
from pseudosim.planners.learned.recipes import BATCH, Recipe
from pseudosim.planners.learned.weights import is_trained, weights_path
from pseudosim.processes import across

Progress = Callable[[str, int, int], object]

LEARNING_RATE = 2e-3
CHECKPOINT_STEPS = 2000
_REPORT_STEPS = 100
_MOMENTS = ("step", "exp_avg", "exp_avg_sq")
# The tracker reads little more than a plan's first second, and a lane leaves less room sideways than ahead.
_WEIGHTS = (0.03 + torch.exp(-torch.arange(POSES) / 3))[:, None] * torch.tensor([1.0, 2.0, 6.0])


def train(
    recipes: Iterable[Recipe], folder: Path | str, workers: int = 1, progress: Progress | None = None
) -> list[Recipe]:
    """Makes the weights that are missing or damaged in `folder`, and returns the recipes that needed it."""
    folder, report = Path(folder), progress or silently
    missing = [recipe for recipe in dict.fromkeys(recipes) if not is_trained(folder, recipe)]
    if not missing:
        return []
    logs = max(recipe.scaled(recipe.logs) for recipe in missing)
    extract(folder, logs, workers, partial(report, "Making training logs"))
    if len(missing) == 1:
        _fit(folder, missing[0], report)
        return missing
    # The first job runs alone, so it is the shortest; the long ones follow, so that the workers finish together.
    shortest, *others = sorted(missing, key=lambda recipe: recipe.scaled(recipe.steps))
    report("Training planners", 0, len(missing))
    for done, _ in enumerate(across(partial(_fit, folder), [shortest, *reversed(others)], workers), 1):
        report("Training planners", done, len(missing))
    return missing


def imitation_loss(plans: Tensor, futures: Tensor) -> Tensor:
    return ((plans - futures).abs() * _WEIGHTS).mean()


def silently(phase: str, done: int, total: int) -> None:
    pass


@one_thread()
@torch.inference_mode(False)
@torch.enable_grad()
def _fit(folder: Path, recipe: Recipe, report: Progress = silently) -> None:
    examples = load_examples(folder, recipe.scaled(recipe.logs))
    network = build_network(recipe)

    def loss(rng: np.random.Generator) -> Tensor:
        batch = examples.take(rng.integers(len(examples.futures), size=BATCH))
        augment(batch, recipe, rng)
        return imitation_loss(network(batch.situations), torch.from_numpy(batch.futures))

    descend(network, loss, recipe, folder, report, CHECKPOINT_STEPS)


def descend(
    network: Storable,
    loss: Callable[[np.random.Generator], Tensor],
    recipe: Recipe,
    folder: Path,
    report: Progress,
    checkpoint_steps: int,
) -> None:
    """Minimises `loss`, which draws its own batch, and writes the weights."""
    steps = recipe.scaled(recipe.steps)
    optimizer = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), weight_decay=0.05, fused=True)
    path = weights_path(folder, recipe)
    checkpoint = folder / "checkpoints" / path.name
    for step in range(_resume(checkpoint, network, optimizer), steps):
        if step % _REPORT_STEPS == 0:
            report(f"Training {recipe.name}", step, steps)
        rng = np.random.default_rng([recipe.seed, step])  # so a resumed run draws the same batches
        done = (step + 0.5) / steps
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(done / 0.03, 1.0, (1 - done) / 0.7)
        optimizer.zero_grad()
        loss(rng).backward()
        optimizer.step()
        if (step + 1) % checkpoint_steps == 0:
            write_arrays(checkpoint, _weights(network) | _moments(optimizer))
    write_arrays(path, _weights(network))
    checkpoint.unlink(missing_ok=True)
    report(f"Training {recipe.name}", steps, steps)


def _weights(network: Storable) -> dict[str, np.ndarray]:
    return {name: values.cpu().numpy() for name, values in network.state_dict().items()}


def _moments(optimizer: torch.optim.Optimizer) -> dict[str, np.ndarray]:
    states = optimizer.state_dict()["state"]
    return {f"{name}/{index}": state[name].cpu().numpy() for index, state in states.items() for name in _MOMENTS}


def _resume(checkpoint: Path, network: Storable, optimizer: torch.optim.Optimizer) -> int:
    """The step to go on from."""
    if (arrays := read_arrays(checkpoint)) is None:
        return 0
    network.load_arrays(arrays)
    for index, weights in enumerate(network.parameters()):
        step, *moments = (torch.tensor(arrays[f"{name}/{index}"], device=weights.device) for name in _MOMENTS)
        moments = [torch.empty_like(weights).copy_(moment) for moment in moments]  # fused Adam needs one layout
        optimizer.state[weights] = dict(zip(_MOMENTS, (step, *moments), strict=True))
    return int(step)
