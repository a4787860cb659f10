"""`report`: the published tables and each planner's worst scenes, as one HTML file."""

from itertools import groupby
from pathlib import Path
from typing import Any

from pseudosim.errors import InputError
from pseudosim.files import write_whole
from pseudosim.reports.pages import Board, report_page
from pseudosim_assets.outcome import Progress
from pseudosim_assets.resources.home import Home
from pseudosim_assets.resources.warehouse import query
from pseudosim_assets.results.explanation import account_of
from pseudosim_assets.results.leaderboard import TOTALS_BY_LOG, key_of, leaderboard
from pseudosim_assets.results.tables import is_published, publish
from pseudosim_assets.stages.workbench import Workbench
from pseudosim_assets.survey import LEADERBOARD, Survey

_MOST_PER_PLANNER, _MOST_IN_ALL = 4, 64  # worst scenes; every planner gets at least one
_AUDIT = {"funnel": "", "rejected_starts": "", "bank_coverage": "", "planner_failures": "limit 50"}
# Neighbouring scenes of a log show the same mistake, so each log's worst comes before any log's second worst.
_WORST = """
    select planner, source, protocol, list(scene order by place_in_log, worth, scene)[:?] as scenes,
        first(scene order by worth, scene) filter (scene in (select scene from camera_bundles)) as rendered
    from (
        select *, coalesce(score, stage1) as worth,
            row_number() over (partition by planner, source, protocol, log order by worth, scene) as place_in_log
        from compared_scores
    )
    group by all
"""


def write_report(home: Home, path: Path | None = None, progress: Progress | None = None) -> Path:
    survey = Survey(home, progress=progress)
    if survey.leaderboard() is None:
        publish(survey)
    elif not is_published(survey):
        why = survey.tallies()[LEADERBOARD].why or "the logs changed"
        raise InputError(f"The results are not up to date: {why}. Run `pseudosim run` first.")
    rows, checks, _ = leaderboard(home)
    audit = {view: query(home, f"from {view} {limit}") for view, limit in _AUDIT.items()}
    path = path or home.root / "report.html"
    page = report_page(_boards(survey, rows), audit | {"checks": checks}, survey.setup.settings.scoring.changes)
    write_whole(path, page.encode())
    return path


def _with_rendered(scenes: list[str], rendered: str | None) -> list[str]:
    """Where few scenes are rendered, the report would otherwise have no camera views."""
    return scenes if rendered is None or rendered in scenes else [*(scenes[:-1] or scenes), rendered]


def _boards(survey: Survey, rows: list[dict[str, Any]]) -> list[Board]:
    count = min(_MOST_PER_PLANNER, max(1, _MOST_IN_ALL // max(1, len(rows))))
    by_log = {key_of(row): row for row in query(survey.home, TOTALS_BY_LOG)}
    worst = {key_of(row): _with_rendered(row["scenes"], row["rendered"]) for row in query(survey.home, _WORST, [count])}
    accounts, shown_scenes = {}, {scene for scenes in worst.values() for scene in scenes}
    for state in survey.progress.track("Worst scenes", list(survey.states(shown_scenes))):
        work = Workbench(state)  # planners often fail in the same scenes
        for (_, protocol, planner), scenes in worst.items():
            if state.id in scenes:
                accounts[state.id, protocol, planner] = account_of(work, planner, protocol)
    boards = []
    for _, group in groupby(rows, lambda row: key_of(row)[:2]):
        ranked_rows = list(group)
        scored = [by_log[key_of(row)] for row in ranked_rows if key_of(row) in by_log]
        shown = {
            row["planner"]: [accounts[scene, *key_of(row)[1:]] for scene in worst[key_of(row)]] for row in ranked_rows
        }
        totals = {row["planner"]: row["totals"] for row in scored}
        boards.append(Board(ranked_rows, totals, scored[0]["scenes"] if scored else [], shown))
    return boards
