"""Loads planners and keeps them: built-in ones in this process, and all others in a host process."""

import threading
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pseudosim.errors import InputError
from pseudosim.examinee import Answer, Examinee, NoAnswer
from pseudosim.planners.base import Planner
from pseudosim.planners.calling import Plan, call_planner
from pseudosim.planners.footprint import planner_files
from pseudosim.planners.loading import BUILT_IN, load_planner, parse
from pseudosim.scene.scene import Scene
from pseudosim_assets.resources.isolation import LOADING_S, Host

if TYPE_CHECKING:
    from pseudosim.closed_loop.rollout import Course
    from pseudosim.closed_loop.scenario import Scenario
    from pseudosim.closed_loop.scoring import ClosedLoopScore


@dataclass(frozen=True)
class Located:
    spec: str
    directory: Path


class PlannerRunner:
    """For one thread."""

    def __init__(self, timeout_s: float = LOADING_S) -> None:
        self._host = Host(timeout_s)
        self._loaded: dict[Located, Examinee] = {}

    def __getitem__(self, planner: Located) -> Examinee:
        """This, or the first question, raises `InputError` if the planner does not load."""
        if planner not in self._loaded:
            is_built_in = parse(planner.spec)[0] in BUILT_IN
            self._loaded[planner] = (
                Examinee(load_planner(planner.spec)) if is_built_in else _Hosted(self._host, planner)
            )
        return self._loaded[planner]

    def describe(self, planner: Located) -> dict[str, Any]:
        """Its files, its stages and what it sees."""
        try:
            return self[planner].ask(_describe)
        except NoAnswer as lost:
            raise InputError(f"Planner {planner.spec} failed to load. {lost}") from None

    def close(self) -> None:
        self._host.close()


_runners: dict[tuple["Lease", int], PlannerRunner] = {}


@dataclass(frozen=True)
class Lease:
    """Travels with a run's tasks, so that each worker keeps its planners loaded until the run releases them."""

    timeout_s: float
    run: str = field(default_factory=lambda: uuid.uuid4().hex)

    def runner(self) -> PlannerRunner:
        return _runners.setdefault((self, threading.get_ident()), PlannerRunner(self.timeout_s))

    def release(self) -> None:
        for key in [key for key in list(_runners) if key[0] == self]:
            _runners.pop(key).close()


class _Hosted(Examinee):
    """The time limit is per observation, so a batch that gets no answer is asked again one by one."""

    def __init__(self, host: Host, planner: Located) -> None:
        self._host, self._place = host, (planner.spec, planner.directory)
        self._batch_size: int | None = None

    def ask(self, question: Callable[..., Answer], *arguments: object) -> Answer:
        return self._host.ask(self._place, question, arguments, calls=1)

    def plan(self, scenes: Sequence[Scene]) -> list[Plan]:
        plans: list[Plan] = []
        while batch := scenes[len(plans) :][: self._batch_size]:
            plans += self._plan_batch(batch)
        return plans

    def _plan_batch(self, scenes: Sequence[Scene]) -> list[Plan]:
        try:
            return self._host.ask(self._place, call_planner, [scenes])
        except NoAnswer as lost:
            if len(scenes) == 1:
                return [Plan(None, str(lost))]
        plans = [plan for scene in scenes for plan in self._plan_batch([scene])]
        if not any(plan.error for plan in plans):  # the batch itself was too slow or too large
            self._batch_size = max(1, len(scenes) // 4)
        return plans

    def drive(self, courses: Sequence["Course"]) -> list["ClosedLoopScore"]:
        from pseudosim.closed_loop.scenario import SAMPLES
        from pseudosim.closed_loop.scoring import ClosedLoopScore

        scenarios = [replace(course.scenario) for course in courses]  # without what they have cached
        try:
            return self._host.ask(self._place, _drive, [scenarios], calls=SAMPLES * len(courses))
        except NoAnswer as lost:
            if len(courses) == 1:
                return [ClosedLoopScore(error=str(lost))]
        return [score for course in courses for score in self.drive([course])]


def _describe(planner: Planner) -> dict[str, Any]:
    folders = [Path(path).resolve() for path in planner.weights if Path(path).is_dir()]
    files = [file for file in planner_files(planner) if not any(map(file.is_relative_to, folders))]
    return {"files": [*map(str, files + folders)], "sees": sorted(planner.sees), "stages": planner.stages}


def _drive(planner: Planner, scenarios: Sequence["Scenario"]) -> list["ClosedLoopScore"]:
    from pseudosim.closed_loop.rollout import Course

    return Examinee(planner).drive(list(map(Course, scenarios)))
