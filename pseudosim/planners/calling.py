"""Shows scenes to a planner, and turns whatever comes back into plans or errors."""

import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from pseudosim.errors import InputError
from pseudosim.planners.base import Observation, Planner
from pseudosim.planners.observing import observe
from pseudosim.plans import as_plans, flaw
from pseudosim.scene.arrays import Floats
from pseudosim.scene.scene import Scene
from pseudosim.threads import available

_BATCH, _CAMERA_BATCH = 64, 8


class Plan(NamedTuple):
    poses: Floats | None
    error: str | None = None
    is_data_fault: bool = False  # the observation could not be made, so the planner was never asked


def call_planner(planner: Planner, scenes: Sequence[Scene]) -> list[Plan]:
    """One plan per scene. An exception costs only the observations that cause it."""
    if hasattr(planner, "plan_scenes"):
        return _ask(planner.plan_scenes, scenes)
    plans = []
    for batch in _observed(planner, scenes):
        answers = iter(_ask(planner.plan, [seen for seen in batch if isinstance(seen, Observation)]))
        plans += [next(answers) if isinstance(seen, Observation) else seen for seen in batch]
    return plans


def _observed(planner: Planner, scenes: Sequence[Scene]) -> Iterator[list[Observation | Plan]]:
    """Batches. Images are decoded one batch ahead, while the planner works."""

    def attempt(scene: Scene) -> Observation | Plan:
        try:
            return observe(scene, planner)
        except InputError as error:
            return Plan(None, str(error), is_data_fault=True)

    uses_cameras = "cameras" in planner.sees
    size = planner.batch_size or (_CAMERA_BATCH if uses_cameras else _BATCH)
    batches = [scenes[first : first + size] for first in range(0, len(scenes), size)]
    if not (uses_cameras and batches):
        yield from (list(map(attempt, batch)) for batch in batches)
        return
    with ThreadPoolExecutor(max(1, available() - 1)) as pool:  # one core is the planner's
        ahead = pool.map(attempt, batches[0])
        for batch in [*batches[1:], []]:
            ready, ahead = list(ahead), pool.map(attempt, batch)
            yield ready


def _ask(function: Any, questions: Sequence[Any]) -> list[Plan]:
    if not questions:
        return []
    try:
        plans, _ = as_plans(function(questions))
        if len(plans) != len(questions):
            raise InputError(f"The planner returned {len(plans)} plans for {len(questions)} observations.")
    except (Exception, SystemExit) as error:
        if len(questions) > 1:
            return [plan for question in questions for plan in _ask(function, [question])]
        return [Plan(None, str(error) if isinstance(error, InputError) else _described(error))]
    return [
        Plan(None, f"The plan cannot be driven: {problem}.") if (problem := flaw(poses)) else Plan(poses)
        for poses in plans.astype(float)
    ]


def _described(error: BaseException) -> str:
    """With the last line of the user's own code on the way to it."""
    libraries = (Path(__file__).parents[1], Path(traceback.__file__).parent)
    places = [
        f" ({path.name}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if "site-packages" not in (path := Path(frame.f_code.co_filename)).parts
        and not any(map(path.is_relative_to, libraries))
    ]
    return f"{type(error).__name__}: {error}{places[-1] if places else ''}"
