"""Lists what an official split lacks of a planner's sensor files, before any work starts."""

from collections.abc import Sequence
from contextlib import closing

from pseudosim.errors import InputError
from pseudosim.examinee import Examinee, NoAnswer
from pseudosim.navsim.problems import Problems
from pseudosim.planners.base import Planner
from pseudosim.scene.scene import Scene
from pseudosim_assets.resources.planners import PlannerRunner
from pseudosim_assets.stages.planner_outputs import plans_part
from pseudosim_assets.survey import Survey


def check_sensors(survey: Survey) -> None:
    """A generated bank needs no such check: there, a scene with a missing image is filtered with that reason."""
    planners = [planner for planner in survey.setup.planners if planner.sensors]
    if not planners:
        return
    from pseudosim_assets.stages.workbench import Workbench

    problems = Problems()
    lacking: set[str] = set()
    official = [entry.id for log in survey.logs for entry in log.scenes if entry.official]
    scenes = set(official).intersection(survey.request.scenes or official)
    with closing(PlannerRunner()) as runner:
        for done, state in enumerate(survey.states(scenes), 1):
            work, stale = Workbench(state), state.verdict("planner_outputs").stale
            for planner in planners:
                cases = [
                    case for stage in (1, 2) if plans_part(stage, planner.name) in stale for case in work.cases(stage)
                ]
                shown = [scene for case in cases for scene in (case.scene, case.partner) if scene]
                if shown and (found := _lacking(runner[planner.located], planner.name, shown)):
                    problems.include(found)
                    lacking.add(planner.name)
            survey.progress.show("Looking for sensor files", done, len(scenes))
    problems.raise_any(f"Nothing was planned. Add these files, or `pseudosim remove` {' and '.join(sorted(lacking))}.")


def _lacking(planner: Examinee, name: str, scenes: Sequence[Scene]) -> Problems:
    try:
        return planner.ask(_missing_sensors, scenes)
    except NoAnswer as lost:
        raise InputError(f"Planner {name} did not say which images it needs. {lost}") from None


def _missing_sensors(planner: Planner, scenes: Sequence[Scene]) -> Problems:
    from pseudosim.navsim.sensors import note_missing_sensors

    problems = Problems()
    for scene in scenes:
        note_missing_sensors(planner, scene, problems)
    return problems
