"""The three sensors. Each asks for a run when it sees its kind of change and no run is under way."""

import json

import dagster as dg
from filelock import Timeout

from pseudosim_assets.events import evaluation, freshness_results
from pseudosim_assets.outcome import Request
from pseudosim_assets.resources.files import digest
from pseudosim_assets.resources.home import Home
from pseudosim_assets.resources.workflow import Workflow
from pseudosim_assets.sensors.changes import CHANGED_PLANNERS, NEW_LOGS, STALE_PARTITIONS, find_change
from pseudosim_assets.survey import Survey

INTERVAL_S = 10
ATTEMPTS = 3  # at a change that its runs make no progress on
_DESCRIPTIONS = {
    NEW_LOGS: "Runs the scenes of logs that appear or change in a source, and drops those of logs that go.",
    CHANGED_PLANNERS: "Runs a planner again when its code or weights are saved.",
    STALE_PARTITIONS: "Runs whatever else is stale, and keeps each asset's up_to_date check current.",
}


def watchers(job: dg.JobDefinition) -> list[dg.SensorDefinition]:
    return [_watcher(name, job) for name in _DESCRIPTIONS]


def _watcher(name: str, job: dg.JobDefinition) -> dg.SensorDefinition:
    @dg.sensor(
        name=name,
        job=job,
        description=_DESCRIPTIONS[name],
        minimum_interval_seconds=INTERVAL_S,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def watch(context: dg.SensorEvaluationContext, workflow: Workflow) -> dg.SensorResult:
        home, instance = workflow.open(), context.instance
        if _is_busy(home, instance):
            return dg.SensorResult(skip_reason="A run is under way.")
        survey = Survey(home, Request(unattended=True))
        cursor = json.loads(context.cursor or "{}")
        checks = []
        if name == STALE_PARTITIONS:
            tallies = survey.tallies()
            if cursor.get("shown") != (shown := digest([(tally.fresh, tally.why) for tally in tallies.values()])):
                cursor["shown"] = shown
                checks = [evaluation(instance, result) for result in freshness_results(tallies)]
        change = find_change(survey, instance)
        attempts = cursor.get("attempts", 0) + 1 if change and cursor.get("change") == change.signature else 1
        state = json.dumps(cursor | {"change": change and change.signature, "attempts": attempts})
        if change is None or change.sensor != name:
            reason = "Nothing to do." if change is None else f"{change.sensor} answers for this: {change.cause}."
        elif attempts > ATTEMPTS:
            reason = f"{ATTEMPTS} runs did not settle this: {change.cause}."
        else:
            request = dg.RunRequest(tags={"pseudosim/cause": change.cause})
            return dg.SensorResult([request], cursor=state, asset_events=checks)
        return dg.SensorResult(skip_reason=reason, cursor=state, asset_events=checks)

    return watch


def _is_busy(home: Home, instance: dg.DagsterInstance) -> bool:
    """A run that has started holds the lock, and one that was killed does not."""
    if instance.get_runs_count(dg.RunsFilter(statuses=[dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTING])):
        return True
    try:
        with home.running().acquire(blocking=False):
            return False
    except Timeout:
        return True
