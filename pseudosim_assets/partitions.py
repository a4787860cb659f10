"""Dagster's partitions: their keys, keeping them in step with the home, and what a selection of them means."""

import re
from collections.abc import Iterator
from urllib.parse import quote, unquote

import dagster as dg

from pseudosim_assets.results.studies import finished
from pseudosim_assets.results.study_tables import TABLES, TOWN
from pseudosim_assets.survey import Survey

SCENES = dg.DynamicPartitionsDefinition(name="scenes")
SOURCES = dg.DynamicPartitionsDefinition(name="sources")
STUDIES = {asset: dg.DynamicPartitionsDefinition(name=asset) for asset in TABLES}
NOT_ASKED = "Nothing needs this. To compute it all the same, materialize it without final_scores."


def key_of(name: str) -> str:
    """A partition key may not hold three dots or control characters, and the UI reads `,[]|` as syntax."""
    return re.sub(r"[%,\[\]|\x00-\x1f]|\.(?=\.)", lambda found: quote(found[0], safe="").replace(".", "%2E"), name)


def name_of(key: str) -> str:
    return unquote(key)


def is_sweep(context: dg.AssetExecutionContext) -> bool:
    """Whether the user selected the scores too, as "Materialize all" does. That starts nothing optional and costly."""
    backfill_id = context.run.tags.get("dagster/backfill")  # a backfill spreads the selection over several runs
    backfill = context.instance.get_backfill(backfill_id) if backfill_id else None
    selection = (backfill and backfill.asset_selection) or context.run.asset_selection or context.selected_asset_keys
    return dg.AssetKey("final_scores") in selection


def partition_changes(instance: dg.DagsterInstance, survey: Survey) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each definition's name, the keys to add and the keys to delete, if there are any."""
    scenes = [key_of(scene.id) for log in survey.logs for scene in log.scenes]
    wanted = {"scenes": scenes, "sources": list(map(key_of, survey.setup.libraries))}
    for asset in STUDIES:
        done = (study.name for study in finished(survey.home, survey.memo) if study.asset == asset)
        wanted[asset] = list(dict.fromkeys(map(key_of, (TOWN, *survey.home.registry().sources, *done))))
    for name, keys in wanted.items():
        known = set(instance.get_dynamic_partitions(name))
        if known != set(keys):
            yield name, [key for key in keys if key not in known], sorted(known.difference(keys))


def sync_partitions(instance: dg.DagsterInstance, survey: Survey) -> None:
    for name, new, gone in partition_changes(instance, survey):
        instance.add_dynamic_partitions(name, new)
        for key in gone:
            instance.delete_dynamic_partition(name, key)
