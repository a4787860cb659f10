"""Fills the warehouse with the fresh results, ranks them, and answers queries."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from pseudosim_assets.inputs import library
from pseudosim_assets.resources import store
from pseudosim_assets.resources.files import digest
from pseudosim_assets.resources.home import Home
from pseudosim_assets.resources.store import PENDING, WHOLE, DamagedError, Inputs, Part, Stored
from pseudosim_assets.results import leaderboard
from pseudosim_assets.results.soundness import check_all
from pseudosim_assets.results.studies import finished, tables_of
from pseudosim_assets.results.study_tables import DRIVE_COLUMNS, DRIVES, TABLES
from pseudosim_assets.stages import STAGES
from pseudosim_assets.stages.state import SceneState
from pseudosim_assets.survey import LEADERBOARD, Survey

if TYPE_CHECKING:
    from pseudosim_assets.resources.warehouse import Draft

_LOGIC = "3"  # of the leaderboard, the views and the checks
_DRIVEN = "closed_loop_scores"
_TEXT, _COUNT = pa.string(), pa.int32()
_SCHEMAS = {
    "logs": pa.schema({"source": _TEXT, "log": _TEXT, "scenes": _COUNT, "error": _TEXT}),
    library.ASSET: pa.schema({"source": _TEXT, "logs": _COUNT, "motions": _COUNT}),
    **{
        name: stage.schema.insert(int("planner" in stage.schema.names), pa.field("scene", _TEXT))
        for name, stage in STAGES.items()
    },
    **{name: schema for tables in TABLES.values() for name, schema in tables.items()},
    "complete_scenes": pa.schema({"scene": _TEXT}),
    LEADERBOARD: leaderboard.SCHEMA,
}
_SCHEMAS[_DRIVEN] = _SCHEMAS[_DRIVEN].append(pa.field("study", _TEXT))  # null unless a study drove it
_STUDIED_DRIVES = f"""
    insert into closed_loop_scores by name
    select distinct on (planner, scene) planner, scene, study, {", ".join(DRIVE_COLUMNS)}
    from {DRIVES} anti join closed_loop_scores using (planner, scene) order by planner, scene, study
"""


class _Contents(NamedTuple):
    """What the warehouse should hold."""

    inputs: Inputs  # all that is not by scene
    scenes: dict[str, str]  # the version of each one's rows
    tables: dict[str, str]  # the version of each stage's table
    complete: list[str]  # kept scenes that every planner has finished
    filtered: dict[str, Counter[str]]  # scenes, by source and reason

    def is_in(self, board: Part | None) -> bool:
        return board is not None and (board.inputs, board.facts["scenes"]) == (self.inputs, self.scenes)


def is_published(survey: Survey) -> bool:
    return _contents(survey).is_in(survey.leaderboard())


def publish(survey: Survey, anew: bool = False) -> int:
    """Rewrites the tables that changed. Gives the number of scenes whose rows did, or of all if only other rows did."""
    home, contents, board = survey.home, _contents(survey), None if anew else survey.leaderboard()
    if contents.is_in(board):
        return 0
    from pseudosim_assets.resources import warehouse

    earlier = board.folders[home.warehouse.name] if board and board.inputs["logic"] == contents.inputs["logic"] else ""
    with warehouse.building(home, _SCHEMAS, earlier) as draft:
        held = board.facts["tables"] if board and draft.is_copy else {}
        kept = {asset for asset, version in contents.tables.items() if held.get(asset) == version}
        draft.empty(_SCHEMAS.keys() - kept)
        _fill(draft, survey, contents, STAGES.keys() - kept)
        draft.add(LEADERBOARD, ranking := leaderboard.ranked(draft.rows))
        facts = {"scenes": contents.scenes, "tables": contents.tables, "filtered": contents.filtered}
        facts |= {"checks": check_all(draft.rows)}
    part = store.make_part(contents.inputs, ranking, facts, {home.warehouse.name: survey.memo.content(home.warehouse)})
    store.write(home.result(LEADERBOARD, "all"), {WHOLE: part}, {WHOLE: ranking}, {})
    before, now = board.facts["scenes"] if board else {}, contents.scenes
    return sum(before.get(scene) != now.get(scene) for scene in before | now) or len(now)


def ask(home: Home, sql: str, parameters: Sequence[object] = ()) -> list[dict[str, Any]]:
    """Queries the warehouse, rebuilding it first if it is missing, damaged or locked."""
    from pseudosim_assets.resources.warehouse import query

    try:
        return query(home, sql, parameters)
    except DamagedError:
        publish(Survey(home), anew=True)
        return query(home, sql, parameters)


def _contents(survey: Survey) -> _Contents:
    studies = digest([study.part.version for study in finished(survey.home, survey.memo)])
    inputs = {"logic": digest(_LOGIC, list(_SCHEMAS)), "logs": digest(_logs(survey), survey.setup.libraries)}
    tables = dict.fromkeys(STAGES, "") | {_DRIVEN: studies}  # which holds their drives too
    contents = _Contents(inputs | {"studies": studies}, {}, tables, [], defaultdict(Counter))
    for state in survey.states():
        if version := state.published_version:
            contents.scenes[state.id] = version
            outcome = state.id, state.kept, state.reason, state.rejected_by_rendering  # which `published` may read
            for asset in state.stages:
                tables[asset] = digest(tables[asset], outcome, state.asset_version(asset))
            if state.reason:
                contents.filtered[state.log.source][state.reason] += 1
            elif state.kept and state.verdict("final_scores").fresh:
                contents.complete.append(state.id)
    contents.inputs["complete"] = digest(contents.complete)  # a planner without results changes it, and no version
    return contents


def _fill(draft: "Draft", survey: Survey, contents: _Contents, assets: Collection[str]) -> None:
    draft.add("logs", _logs(survey))
    draft.add(library.ASSET, _libraries(survey))
    draft.add("complete_scenes", [{"scene": scene} for scene in contents.complete])
    for done, state in enumerate(survey.states(contents.scenes), 1):
        for asset in state.stages:
            if asset in assets and state.verdict(asset).fresh_parts:
                draft.add(asset, _fresh_rows(state, asset))
        survey.progress.show("Warehouse", done, len(contents.scenes))
    for study in finished(survey.home, survey.memo):
        for name, studied in tables_of(survey.home, study).items():
            draft.add(name, studied)
    draft.rows(_STUDIED_DRIVES)


def _logs(survey: Survey) -> list[dict[str, Any]]:
    return [
        {"source": log.source, "log": log.handle.name, "scenes": len(log.scenes), "error": log.error}
        for log in survey.logs
    ]


def _libraries(survey: Survey) -> list[dict[str, Any]]:
    built = [source for source, version in survey.setup.libraries.items() if not version.startswith(PENDING)]
    return [{"source": source, **library.facts(survey.home, source, survey.memo)} for source in built]


def _fresh_rows(state: SceneState, asset: str) -> pa.Table:
    stage = state.stages[asset]
    tables = Stored(state.setup.home.result(asset, state.id)).tables(stage.schema.names)
    table = stage.published(state, pa.concat_tables(tables[part] for part in state.verdict(asset).fresh_parts))
    return table.append_column("scene", pa.repeat(state.id, len(table)))
