"""From a home to NAVSIM's files: its banks as a split, and a planner's plans as a submission."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pseudosim.errors import InputError
from pseudosim.navsim.problems import Problems
from pseudosim.navsim.submission import write_submission
from pseudosim_assets.outcome import Progress
from pseudosim_assets.resources.home import Home
from pseudosim_assets.stages.planner_outputs import plans_part
from pseudosim_assets.stages.state import SceneState
from pseudosim_assets.survey import Survey

if TYPE_CHECKING:
    from pseudosim.evaluation import Case
    from pseudosim.navsim.export.writer import Exported, ExportScene


def _scenes(survey: Survey, source: str | None, official: bool) -> list[SceneState]:
    """Those of the one source meant. A split is one bank, and results of different banks do not mix."""
    kind = "an official split" if official else "a generated bank"
    names = list(
        dict.fromkeys(log.source for log in survey.logs if log.scenes and bool(log.scenes[0].official) == official)
    )
    if faults := [fault for fault in survey.failures if fault.source and (source in (None, fault.source))]:
        raise InputError(f"Part of the source {faults[0].source} cannot be read: {faults[0].error}")
    if source not in names and (source or len(names) != 1):
        raise InputError(f"Choose a source that has {kind} with --source. This home has: {', '.join(names) or 'none'}.")
    return [state for state in survey.states() if state.log.source == (source or names[0])]


def export_bank(home: Home, folder: Path, name: str, source: str | None, progress: Progress) -> "Exported":
    from pseudosim.navsim.export.writer import export_split

    states = _scenes(Survey(home, progress=progress), source, official=False)
    if unfinished := sum(state.kept is None for state in states):
        raise InputError(f"{unfinished:,} of {len(states):,} scenes have no fresh bank. Run `pseudosim run` first.")
    done = export_split(folder, name, _exportable(progress.track("Exporting", [s for s in states if s.kept])))
    filtered = {state.entry.token: f"filtered: {state.reason}" for state in states if not state.kept}
    return replace(done, left_out=filtered | done.left_out)


def _exportable(states: Iterable[SceneState]) -> Iterator["ExportScene"]:
    from pseudosim.navsim.export.writer import ExportScene
    from pseudosim_assets.stages.workbench import Workbench

    def cases(state: SceneState) -> list["Case"]:
        return Workbench(state).cases(2, images=True)

    for state in states:
        yield ExportScene(Workbench(state).log, state.entry.token, partial(cases, state), state.rendered)


def submit(home: Home, planner: str, path: Path, source: str | None, team: Mapping[str, str]) -> int:
    """Writes the planner's stored plans for an official split, and returns how many."""
    from pseudosim_assets.stages.workbench import Workbench

    stages: dict[int, dict[str, list]] = {1: {}, 2: {}}
    problems = Problems()
    for state in _scenes(Survey(home), source, official=True):
        official, work = state.entry.official, Workbench(state)
        assert official
        for stage in (1, 2) if official.starts else (1,):
            if (part := plans_part(stage, planner)) not in state.verdict("planner_outputs").fresh_parts:
                problems.add("Scenes without fresh plans", "Run the planner on the whole split.", state.id)
                continue
            for row in work.table("planner_outputs", part).to_pylist():
                token = official.token if stage == 1 else official.starts[row["start"]][0].token
                stages[stage][token] = row["poses"]
                if row["error"]:
                    problems.add("Failed plans", "Fix the planner and run it again.", f"{token}: {row['error']}")
    problems.raise_any(f"No submission was written for {planner}.")
    write_submission(path, stages[1], stages[2] or None, team)
    return len(stages[1]) + len(stages[2])
