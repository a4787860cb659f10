"""What has changed in a home, and which sensor answers for it."""

from typing import NamedTuple

import dagster as dg

from pseudosim_assets.events import logged_versions
from pseudosim_assets.partitions import partition_changes
from pseudosim_assets.resources.files import digest
from pseudosim_assets.results.tables import is_published
from pseudosim_assets.survey import Survey
from pseudosim_assets.update.worker import next_step

NEW_LOGS, CHANGED_PLANNERS, STALE_PARTITIONS = "new_logs", "changed_planners", "stale_partitions"


class Change(NamedTuple):
    sensor: str
    cause: str
    signature: str  # the same for as long as nothing changes and no run makes progress


def find_change(survey: Survey, instance: dg.DagsterInstance) -> Change | None:
    """Each change belongs to one sensor, so that one run answers it."""
    causes: dict[str, str] = {}
    signature, announced = "", logged_versions(instance, "final_scores")
    if any(partition_changes(instance, survey)):
        causes[NEW_LOGS] = "logs were added or removed"
    for state in survey.states():
        if step := next_step(state, survey.request):
            verdict = state.verdict(step[0].name)
            cause = verdict.cause or ""
            is_planner = cause.startswith("planner ")
            sensor = NEW_LOGS if step[0].name == "scenes" else CHANGED_PLANNERS if is_planner else STALE_PARTITIONS
            causes.setdefault(sensor, f"{step[0].name}: {cause}")
            signature = digest(signature, verdict.wanted)
        elif state.verdict("final_scores").fresh and announced.get(state.id) != state.asset_version("final_scores"):
            causes.setdefault(STALE_PARTITIONS, "the store has results that the UI does not show")
    if not causes and not is_published(survey):
        causes[STALE_PARTITIONS] = "the leaderboard is out of date"
    for sensor in (NEW_LOGS, CHANGED_PLANNERS, STALE_PARTITIONS):
        if sensor in causes:
            return Change(sensor, causes[sensor], digest(signature, causes, [log.digest for log in survey.logs]))
    return None
