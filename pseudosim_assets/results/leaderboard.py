"""The asset `leaderboard`, and the warehouse that it is computed in. Only fresh results get there."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from pseudosim.metrics.protocols import TERMS
from pseudosim_assets.inputs import library
from pseudosim_assets.resources import store
from pseudosim_assets.resources.files import digest
from pseudosim_assets.resources.home import Home
from pseudosim_assets.resources.store import PENDING, WHOLE, DamagedError, Inputs, Stored
from pseudosim_assets.results.studies import finished, tables_of
from pseudosim_assets.results.study_tables import DRIVE_COLUMNS, DRIVES, TABLES
from pseudosim_assets.stages import STAGES
from pseudosim_assets.stages.state import SceneState
from pseudosim_assets.survey import LEADERBOARD, Survey, published_version

_LOGIC = "1"  # of the leaderboard, the views and the checks
_MEANS = ("stage1", "stage2", *(f"stage{stage}_{term}" for stage in (1, 2) for term in TERMS))
_TEXT, _COUNT, _NUMBER = pa.string(), pa.int32(), pa.float64()
SCHEMAS = {
    "logs": pa.schema({"source": _TEXT, "log": _TEXT, "scenes": _COUNT, "error": _TEXT}),
    library.ASSET: pa.schema({"source": _TEXT, "logs": _COUNT, "motions": _COUNT}),
    **{
        name: stage.schema.insert(int("planner" in stage.schema.names), pa.field("scene", _TEXT))
        for name, stage in STAGES.items()
    },
    **{name: schema for tables in TABLES.values() for name, schema in tables.items()},
    "complete_scenes": pa.schema({"scene": _TEXT}),
    LEADERBOARD: pa.schema(
        {
            **dict.fromkeys(("planner", "source", "protocol"), _TEXT),
            **dict.fromkeys(("scenes", "failures"), _COUNT),
            **dict.fromkeys(("score", "low", "high", *_MEANS), _NUMBER),
        }
    ),
}
_RANKING = f"""
    select planner, source, protocol, count(*) as scenes, sum(failures) as failures, avg(score) as score,
        {", ".join(f"avg({column}) as {column}" for column in _MEANS)}
    from compared_scores group by all order by source, protocol, score desc nulls last, planner
"""
_STUDIED_DRIVES = f"""
    insert into closed_loop_scores by name
    select distinct on (planner, scene) planner, scene, {", ".join(DRIVE_COLUMNS)}
    from {DRIVES} anti join closed_loop_scores using (planner, scene) order by planner, scene, study
"""
TOTALS_BY_LOG = """
    select planner, source, protocol, list(total order by log) as totals, list(scenes order by log) as scenes
    from (
        select planner, source, protocol, log, sum(score) as total, count(*) as scenes from compared_scores group by all
    )
    where total is not null group by all
"""


def is_published(survey: Survey) -> bool:
    board = survey.leaderboard()
    return board is not None and board.inputs == _inputs(survey) and board.facts["scenes"] == _versions(survey)


def publish(survey: Survey) -> int:
    """Rebuilds the warehouse. Gives the number of scenes whose rows changed, or of all if none did."""
    from pseudosim_assets.resources import warehouse
    from pseudosim_assets.results.soundness import check_all

    home, versions, total = survey.home, {}, survey.scene_count
    before = board.facts["scenes"] if (board := survey.leaderboard()) else {}
    with warehouse.building(home, SCHEMAS) as draft:
        draft.add("logs", _logs(survey))
        draft.add(library.ASSET, _libraries(survey))
        complete = []
        for done, state in enumerate(survey.states(), 1):
            if version := published_version(state):
                versions[state.id] = version
                for asset in state.stages:
                    if state.verdict(asset).fresh_parts:
                        draft.add(asset, _fresh_rows(state, asset))
                if state.kept and state.verdict("final_scores").fresh:
                    complete.append({"scene": state.id})
            survey.progress.show("Warehouse", done, total)
        draft.add("complete_scenes", complete)
        for study in finished(home, survey.memo):
            for name, studied in tables_of(home, study).items():
                draft.add(name, studied)
        draft.rows(_STUDIED_DRIVES)
        rows = _with_intervals(draft.rows(_RANKING), draft.rows(TOTALS_BY_LOG))
        draft.add(LEADERBOARD, table := pa.Table.from_pylist(rows, SCHEMAS[LEADERBOARD]))
        checks = check_all(draft.rows)
    folders = {home.warehouse.name: survey.memo.content(home.warehouse)}
    part = store.make_part(_inputs(survey), table, {"scenes": versions, "checks": checks}, folders)
    store.write(home.result(LEADERBOARD, "all"), {WHOLE: part}, {WHOLE: table}, {})
    return sum(before.get(scene) != versions.get(scene) for scene in before | versions) or len(versions)


def leaderboard(home: Home) -> tuple[list[dict[str, Any]], dict[str, dict[str, Any]]]:
    """Its rows as last published, and the checks on them."""
    stored = Stored(home.result(LEADERBOARD, "all"))
    return stored.tables()[WHOLE].to_pylist(), stored.record[WHOLE].facts["checks"]


def leaderboard_of(home: Home, scenes: Sequence[str]) -> list[dict[str, Any]]:
    """The leaderboard's rows over some of its scenes."""
    only = "with compared_scores as (from warehouse.compared_scores where list_contains(?, scene))"
    rows = _with_intervals(*(ask(home, only + sql, [list(scenes)]) for sql in (_RANKING, TOTALS_BY_LOG)))
    return pa.Table.from_pylist(rows, SCHEMAS[LEADERBOARD]).to_pylist()


def ask(home: Home, sql: str, parameters: Sequence[object] = ()) -> list[dict[str, Any]]:
    """Queries the warehouse, rebuilding it first if it is missing, damaged or locked."""
    from pseudosim_assets.resources.warehouse import query

    try:
        return query(home, sql, parameters)
    except DamagedError:
        publish(Survey(home))
        return query(home, sql, parameters)


def _inputs(survey: Survey) -> Inputs:
    return {
        "logic": _LOGIC,
        "tables": digest(list(SCHEMAS)),
        "logs": digest(_logs(survey), survey.setup.libraries),
        "studies": digest([study.part.version for study in finished(survey.home, survey.memo)]),
    }


def _versions(survey: Survey) -> dict[str, str]:
    return {state.id: version for state in survey.states() if (version := published_version(state))}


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
    return table.add_column(SCHEMAS[asset].get_field_index("scene"), "scene", pa.repeat(state.id, len(table)))


def _with_intervals(rows: list[dict[str, Any]], by_log: list[dict[str, Any]]) -> list[dict[str, Any]]:
    from pseudosim.studies.intervals import mean_interval

    def key(row: dict[str, Any]) -> tuple[str, str, str]:
        return row["planner"], row["source"], row["protocol"]

    intervals = {key(row): mean_interval(row["totals"], row["scenes"]) for row in by_log}
    return [row | dict(zip(("low", "high"), intervals.get(key(row), ()), strict=False)) for row in rows]
