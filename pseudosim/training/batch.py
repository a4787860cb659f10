"""Many scenes times many plans in one call."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from pseudosim.errors import InputError
from pseudosim.metrics.protocols import TERMS
from pseudosim.plans import as_plans
from pseudosim.scene.scene import Scene
from pseudosim.scorer import Scorer
from pseudosim.threads import available, spread

OUTPUTS = ("score", *(term for term in TERMS if term != "ec"), "progress_m")


def score_scenes(
    scenes: Sequence[Scene],
    poses: Any,
    protocol: str = "navsim-v2",
    traffic: str | None = None,
    threads: int | None = None,
) -> dict[str, Any]:
    """`OUTPUTS` as (S, N) float32: arrays, or tensors on the device of `poses` if that is one.

    `poses` is (S, N, P, 3), or (N, P, 3) for the same plans in every scene; P is 8 at 2 Hz or 40 at 10 Hz.
    """
    is_tensor = hasattr(poses, "detach")
    shape = tuple(poses.shape) if hasattr(poses, "shape") else np.shape(poses)
    if len(shape) == 4 and shape[0] != len(scenes):
        raise InputError(f"There are {len(scenes)} scenes, but plans of the shape {shape} are for {shape[0]}.")
    flat = (
        (poses if is_tensor else np.asarray(poses)).reshape(shape[0] * shape[1], *shape[2:])
        if len(shape) == 4
        else poses
    )
    plans = as_plans(flat)[0]
    plans = plans.reshape(shape) if len(shape) == 4 else np.broadcast_to(plans, (len(scenes), *shape))
    results = np.empty((len(OUTPUTS), *plans.shape[:2]), np.float32)
    threads = threads or _default_threads()
    each = max(1, threads // max(1, len(scenes)))

    def work(first: int, stop: int) -> None:
        for index in range(first, stop):
            try:
                scores = Scorer(scenes[index], protocol, traffic, each).score(plans[index])
            except InputError as fault:
                raise InputError(f"Scene {index} ({scenes[index].token}): {fault}") from None
            results[:, index] = [getattr(scores, name) for name in OUTPUTS]

    spread(work, len(scenes), 1, threads)
    output = sys.modules["torch"].from_numpy(results).to(poses.device) if is_tensor else results
    return dict(zip(OUTPUTS, output, strict=True))


def _default_threads() -> int:
    """A DataLoader's workers already share the cores out."""
    loading = sys.modules.get("torch.utils.data")
    return 1 if loading and loading.get_worker_info() else available()
