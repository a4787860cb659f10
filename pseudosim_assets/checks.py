"""Asset checks. Every update evaluates them; these definitions let the UI list them and run them again."""

from collections.abc import Iterator

import dagster as dg

from pseudosim_assets.events import UP_TO_DATE, freshness_results, soundness_results
from pseudosim_assets.resources.workflow import Workflow
from pseudosim_assets.results.soundness import CHECKS, check_all
from pseudosim_assets.results.tables import ask
from pseudosim_assets.survey import ASSETS, LEADERBOARD, Survey

_FRESHNESS = "No scene is stale or missing, as `pseudosim status` counts them."


@dg.multi_asset_check(
    specs=[dg.AssetCheckSpec(name, asset=LEADERBOARD, description=check.description) for name, check in CHECKS.items()]
)
def soundness(workflow: Workflow) -> Iterator[dg.AssetCheckResult]:
    yield from soundness_results(check_all(lambda sql: ask(workflow.open(), sql)))


@dg.multi_asset_check(
    specs=[dg.AssetCheckSpec(UP_TO_DATE, asset=asset, description=_FRESHNESS) for asset in ASSETS], can_subset=True
)
def freshness(context: dg.AssetCheckExecutionContext, workflow: Workflow) -> Iterator[dg.AssetCheckResult]:
    selected = {key.asset_key for key in context.selected_asset_check_keys}
    results = freshness_results(Survey(workflow.open()).tallies())
    yield from (result for result in results if result.asset_key in selected)
