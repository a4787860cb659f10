"""Tells Dagster what the store holds: materializations with their pages, and checks."""

from collections.abc import Collection, Iterator, Mapping
from functools import cache
from typing import Any

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData,
)

from pseudosim_assets.inputs import library, models
from pseudosim_assets.partitions import NOT_ASKED, key_of, name_of
from pseudosim_assets.resources.files import digest
from pseudosim_assets.resources.store import PENDING
from pseudosim_assets.results.leaderboard import leaderboard
from pseudosim_assets.stages import STAGES
from pseudosim_assets.stages.pages import Markdown, Page
from pseudosim_assets.stages.state import SceneState
from pseudosim_assets.survey import LEADERBOARD, Survey, Tally
from pseudosim_assets.update.coordinator import Listener

UP_TO_DATE = "up_to_date"
_VERSION = "dagster/data_version"
_UNUSED = "unused"
_UNUSED_MODELS = "No planner here is one that pseudosim trains."
_SHOWN = ("planner", "source", "protocol", "score", "low", "high", "stage1", "stage2", "scenes", "failures")


def logged_versions(instance: dg.DagsterInstance, asset: str) -> dict[str, str]:
    tags = instance.event_log_storage.get_latest_tags_by_partition(
        dg.AssetKey(asset), dg.DagsterEventType.ASSET_MATERIALIZATION, [_VERSION]
    )
    return {name_of(key): tag[_VERSION] for key, tag in tags.items()}


class Announcer(Listener):
    """Logs each result whose version Dagster does not have yet, and each that the run was asked for by name."""

    def __init__(
        self, context: dg.OpExecutionContext, survey: Survey, assets: Collection[str] = (), names: Collection[str] = ()
    ) -> None:
        self._step, self._instance, self._survey = context.get_step_execution_context(), context.instance, survey
        self._logged = cache(lambda asset: logged_versions(context.instance, asset))
        self._assets = assets
        self._asked = {(asset, name) for asset in assets for name in names}

    def library(self, source: str) -> None:
        survey = self._survey
        version = survey.setup.libraries[source]
        if not version.startswith(PENDING) and self._is_news(library.ASSET, source, version):
            self._log(library.ASSET, source, version, library.facts(survey.home, source, survey.memo))

    def models(self) -> None:
        survey = self._survey
        if (rows := models.rows(survey.home, survey.models, survey.memo)) or models.ASSET in self._assets:
            self._log_whole(models.ASSET, digest(rows), {"models": rows} if rows else {"unused": _UNUSED_MODELS})

    def scene(self, state: SceneState) -> None:
        for asset, stage in STAGES.items():
            if asset not in state.stages:
                if (asset, state.id) in self._asked and self._is_news(asset, state.id, _UNUSED):
                    self._log(asset, state.id, _UNUSED, {"unused": NOT_ASKED})
            elif state.verdict(asset).fresh and self._is_news(asset, state.id, version := state.asset_version(asset)):
                reason = state.reason_before(asset)
                page = {"filtered": reason} if reason else {}
                self._log(asset, state.id, version, page | stage.page(state))

    def finish(self) -> None:
        """The leaderboard, then the checks."""
        rows, checks, _ = leaderboard(self._survey.home)
        shown = [{key: row[key] for key in _SHOWN} for row in rows]
        self._log_whole(LEADERBOARD, digest(rows, checks), {"leaderboard": shown})
        for result in (*soundness_results(checks), *freshness_results(self._survey.tallies())):
            self._instance.report_runless_asset_event(evaluation(self._instance, result))

    def _log_whole(self, asset: str, version: str, page: Page) -> None:
        latest = self._instance.get_latest_materialization_event(dg.AssetKey(asset))
        materialized = latest and latest.asset_materialization
        if asset in self._assets or not materialized or (materialized.tags or {}).get(_VERSION) != version:
            self._log(asset, None, version, page)

    def _is_news(self, asset: str, name: str, version: str) -> bool:
        is_news = self._logged(asset).get(name) != version or (asset, name) in self._asked
        self._logged(asset)[name] = version
        self._asked.discard((asset, name))
        return is_news

    def _log(self, asset: str, name: str | None, version: str, page: Page) -> None:
        tags = {_VERSION: version, "dagster/data_version_is_user_provided": "true"}
        partition = None if name is None else key_of(name)
        event = dg.AssetMaterialization(asset, partition=partition, metadata=metadata(page), tags=tags)
        dg.DagsterEvent.asset_materialization(self._step, event)  # `log_event` would keep every page in memory


def metadata(page: Page) -> dict[str, Any]:
    def converted(value: Any) -> Any:
        if isinstance(value, Markdown):
            return dg.MetadataValue.md(str(value))
        if isinstance(value, list) and isinstance(value[0], dict):
            rows = [
                {key: round(cell, 3) if isinstance(cell, float) else cell for key, cell in row.items()} for row in value
            ]
            schema = dg.TableSchema([dg.TableColumn(key) for key in rows[0]])
            return dg.MetadataValue.table([dg.TableRecord(row) for row in rows], schema)
        return value

    return {title: converted(value) for title, value in page.items() if value not in (None, [], {})}


def soundness_results(checks: Mapping[str, Mapping[str, Any]]) -> Iterator[dg.AssetCheckResult]:
    for name, check in checks.items():
        yield _result(LEADERBOARD, name, check["passed"], check["message"] or None, {})


def freshness_results(tallies: Mapping[str, Tally]) -> Iterator[dg.AssetCheckResult]:
    for asset, tally in tallies.items():
        counts = {"fresh": tally.fresh, "stale": tally.stale, "missing": tally.missing}
        yield _result(asset, UP_TO_DATE, not tally.causes, tally.why or None, counts)


def evaluation(instance: dg.DagsterInstance, result: dg.AssetCheckResult) -> dg.AssetCheckEvaluation:
    """The UI shows a check only if it names the asset's latest materialization."""
    assert result.asset_key and result.check_name
    target = None
    for record in instance.fetch_materializations(result.asset_key, limit=1).records:
        target = AssetCheckEvaluationTargetMaterializationData(
            storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp
        )
    return dg.AssetCheckEvaluation(
        asset_key=result.asset_key,
        check_name=result.check_name,
        passed=result.passed,
        metadata=result.metadata,
        target_materialization_data=target,
        severity=result.severity,
        description=result.description,
    )


def _result(asset: str, name: str, passed: bool, description: str | None, page: Page) -> dg.AssetCheckResult:
    warning = dg.AssetCheckSeverity.WARN
    return dg.AssetCheckResult(
        passed=passed, asset_key=asset, check_name=name, description=description, metadata=page, severity=warning
    )
