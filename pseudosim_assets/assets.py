"""The asset graph. Materializing computes only what is stale in the selection, and what that needs."""

from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg

from pseudosim_assets.embedded import announced_update
from pseudosim_assets.inputs import library, models
from pseudosim_assets.outcome import Progress, Request
from pseudosim_assets.partitions import SCENES, SOURCES, is_sweep, name_of
from pseudosim_assets.resources.workflow import Workflow
from pseudosim_assets.run import alone
from pseudosim_assets.stages import STAGES
from pseudosim_assets.survey import LEADERBOARD, Survey

_SCENES_PER_RUN = 1000


def _spec(name: str) -> dg.AssetSpec:
    stage = STAGES[name]
    deps = [
        dg.AssetDep(need, partition_mapping=dg.AllPartitionMapping() if need == library.ASSET else None)
        for need in stage.needs
    ]
    columns = [dg.TableColumn("scene"), *(dg.TableColumn(field.name, str(field.type)) for field in stage.schema)]
    return dg.AssetSpec(
        name,
        deps=deps,
        description=stage.__doc__,
        partitions_def=SCENES,
        skippable=True,
        kinds={"parquet", "pytorch"} if stage.gpu else {"parquet"},
        metadata={"dagster/column_schema": dg.TableSchema(columns)},
    )


def _materialize(context: dg.AssetExecutionContext, workflow: Workflow, request: Request, names: Sequence[str]) -> None:
    home, selected = workflow.open(), [key.to_user_string() for key in context.selected_asset_keys]
    with alone(home, Progress()):
        outcome = announced_update(context.op_execution_context, Survey(home, request), selected, names)
    if any(failure.scene and not failure.planner for failure in outcome.failed):
        raise dg.Failure("\n".join(outcome.failure_lines()))


@dg.multi_asset(
    specs=[_spec(name) for name in STAGES],
    can_subset=True,
    backfill_policy=dg.BackfillPolicy.multi_run(_SCENES_PER_RUN),
)
def scene_stages(context: dg.AssetExecutionContext, workflow: Workflow) -> Iterator[Any]:
    """One step for many scenes, so that the engine loads once. Each scene is logged as it finishes."""
    selected = tuple(name for name in STAGES if dg.AssetKey(name) in context.selected_asset_keys)
    scenes = tuple(map(name_of, context.partition_keys))
    extras = () if is_sweep(context) else selected
    cameras, closed_loop = any(STAGES[name].cameras for name in extras), "closed_loop_scores" in extras
    request = Request(scenes, cameras or None, closed_loop=closed_loop or None, until=selected)
    _materialize(context, workflow, request, scenes)
    yield from ()


class LibraryConfig(dg.Config):
    rebuild: bool = False  # from the logs that the source holds now, which makes its banks stale


@dg.asset(
    deps=[dg.AssetDep("scenes", partition_mapping=dg.AllPartitionMapping())],
    partitions_def=SOURCES,
    output_required=False,
    kinds={"parquet"},
)
def motion_library(context: dg.AssetExecutionContext, config: LibraryConfig, workflow: Workflow) -> Iterator[Any]:
    """The human drives of one source, from which starts take their history. A new log does not change it."""
    source = name_of(context.partition_key)
    request = Request(until=(library.ASSET,), rebuild=(source,) if config.rebuild else ())
    _materialize(context, workflow, request, [source])
    yield from ()


@dg.asset(output_required=False, kinds={"pytorch"})
def learned_models(context: dg.AssetExecutionContext, workflow: Workflow) -> Iterator[Any]:
    """The weights of the planners that pseudosim trains itself."""
    _materialize(context, workflow, Request(until=(models.ASSET,)), [])
    yield from ()


@dg.asset(deps=["final_scores"], output_required=False, kinds={"duckdb"})
def leaderboard(context: dg.AssetExecutionContext, workflow: Workflow) -> Iterator[Any]:
    """Each planner's mean over the scenes that all planners have, per source and protocol, with a 95% interval."""
    _materialize(context, workflow, Request(until=(LEADERBOARD,)), [])
    yield from ()
