"""What can be asked of a planner. Each job runs where its planner lives, and takes scenes that share a map."""

import signal
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

from pseudosim.navsim.problems import Problems
from pseudosim.planners.base import Planner
from pseudosim.planners.footprint import planner_files
from pseudosim.scene.scene import Scene

if TYPE_CHECKING:
    from pseudosim.closed_loop.scenario import Scenario


def describe(planner: Planner) -> dict[str, Any]:
    folders = [Path(path).resolve() for path in planner.weights if Path(path).is_dir()]
    files = [file for file in planner_files(planner) if not any(map(file.is_relative_to, folders))]
    return {"files": [*map(str, files + folders)], "sees": sorted(planner.sees), "stages": planner.stages}


def missing_sensors(planner: Planner, scenes: Sequence[Scene]) -> Problems:
    from pseudosim.navsim.sensors import note_missing_sensors

    problems = Problems()
    for scene in scenes:
        note_missing_sensors(planner, scene, problems)
    return problems


def drive(planner: Planner, scenes: Sequence[Scene], scenario: "Scenario", alarm_s: float | None) -> dict[str, Any]:
    """A row of `closed_loop_scores` for the one scene. With `alarm_s`, a slower step ends this process."""
    from pseudosim.closed_loop.driving import closed_loop, why_not
    from pseudosim.closed_loop.rollout import Course
    from pseudosim.planners.rule_based import RuleBased

    if reason := why_not(planner):
        return {"reason": reason}
    course = Course(replace(scenario, scene=scenes[0]))
    with ExitStack() as stack:
        if alarm_s:
            stack.enter_context(patch.object(planner, "plan", _alarmed(planner.plan, alarm_s)))
        if alarm_s and isinstance(planner, RuleBased):
            driver = planner.driver
            stack.enter_context(patch.object(planner, "driver", lambda *a, **k: _alarmed(driver(*a, **k), alarm_s)))
        try:
            (result,) = closed_loop(planner, [course])
        except Exception as error:  # from a rule-based planner, which the loop calls directly
            return failed_drive(f"{type(error).__name__}: {error}")
    return failed_drive(result.error) if result.error else {"score": result.score, **result._asdict()}


def failed_drive(error: str) -> dict[str, Any]:
    return {"score": 0.0, "error": error}


def _alarmed(function: Callable[..., Any], seconds: float) -> Callable[..., Any]:
    def limited(*arguments: Any, **options: Any) -> Any:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            return function(*arguments, **options)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    return limited
