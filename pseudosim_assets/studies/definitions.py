"""Studies in Dagster: an asset each, partitioned by study."""

from collections.abc import Callable
from typing import Any

import dagster as dg

from pseudosim_assets.events import metadata
from pseudosim_assets.inputs import library, models
from pseudosim_assets.outcome import Outcome, Progress
from pseudosim_assets.partitions import NOT_ASKED, STUDIES, is_sweep, key_of, name_of
from pseudosim_assets.resources.history import open_history
from pseudosim_assets.resources.home import Home
from pseudosim_assets.resources.workflow import Workflow
from pseudosim_assets.results import studies
from pseudosim_assets.results.studies import Finished
from pseudosim_assets.results.study_tables import CORRELATION, FIDELITY, TOWN
from pseudosim_assets.results.tables import publish
from pseudosim_assets.run import alone
from pseudosim_assets.studies.correlation.design import Study
from pseudosim_assets.studies.correlation.study import correlate
from pseudosim_assets.studies.fidelity import design as fidelity
from pseudosim_assets.survey import Survey

Work = Callable[[], tuple[Finished, Outcome]]


def run_study(home: Home, work: Work, progress: Progress) -> tuple[Finished, Outcome]:
    """As the command line runs one: Dagster's history is told afterwards."""
    with alone(home, progress):
        study, outcome = _published(home, work, progress)
        if not +outcome.computed:
            return study, outcome
        with open_history(home) as instance:
            instance.add_dynamic_partitions(str(STUDIES[study.asset].name), [key_of(study.name)])
            event = dg.AssetMaterialization(study.asset, partition=key_of(study.name), metadata=_page(home, study))
            instance.report_runless_asset_event(event)
    return study, outcome


def _published(home: Home, work: Work, progress: Progress) -> tuple[Finished, Outcome]:
    done = work()
    publish(Survey(home, progress=progress))
    return done


def _materialized(home: Home, work: Work) -> dg.MaterializeResult:
    with alone(home, Progress()):
        study, _ = _published(home, work, Progress())
    return dg.MaterializeResult(metadata=_page(home, study))


def _page(home: Home, study: Finished) -> dict[str, Any]:
    report = dg.MetadataValue.path(studies.page_path(home, study.asset, study.name))
    return metadata(study.part.facts["summary"]) | {"report": report}


def _last_request(home: Home, asset: str, name: str) -> dict[str, Any] | None:
    study = studies.find(home, home.memo(), asset, name)
    return study.part.facts["request"] if study else None


@dg.asset(
    deps=[
        models.ASSET,
        *(
            dg.AssetDep(name, partition_mapping=dg.AllPartitionMapping())
            for name in (library.ASSET, "final_scores", "closed_loop_scores")
        ),
    ],
    partitions_def=STUDIES[CORRELATION],
    kinds={"parquet"},
)
def correlation_reports(context: dg.AssetExecutionContext, workflow: Workflow) -> dg.MaterializeResult:
    """How well each way of scoring tracks the closed loop, over 86 planners. A whole study takes up to an hour."""
    home, name = workflow.open(), name_of(context.partition_key)
    request = _last_request(home, CORRELATION, name)
    if not request and is_sweep(context):
        return dg.MaterializeResult(metadata={"unused": NOT_ASKED})
    study = Study.from_json(request) if request else Study(None if name == TOWN else name)
    return _materialized(home, lambda: correlate(home, study, Progress()))


@dg.asset(
    deps=[models.ASSET, dg.AssetDep("reconstructions", partition_mapping=dg.AllPartitionMapping())],
    partitions_def=STUDIES[FIDELITY],
    kinds={"parquet", "pytorch"},
)
def fidelity_reports(context: dg.AssetExecutionContext, workflow: Workflow) -> dg.MaterializeResult:
    """How much of a camera planner's drop in Stage 2 is rendering. It reconstructs 12 logs twice, which takes hours."""
    from pseudosim_assets.studies.fidelity.study import compare  # it imports torch

    home, name = workflow.open(), name_of(context.partition_key)
    request = _last_request(home, FIDELITY, name)
    if not request and is_sweep(context):
        return dg.MaterializeResult(metadata={"unused": NOT_ASKED})
    study = fidelity.Study.from_json(request) if request else fidelity.Study(None if name == TOWN else name)
    return _materialized(home, lambda: compare(home, study, Progress()))
