"""The job that does what `pseudosim run` does. Sensors launch it."""

import dagster as dg

from pseudosim_assets.embedded import announced_update
from pseudosim_assets.outcome import Progress, Request
from pseudosim_assets.resources.workflow import Workflow
from pseudosim_assets.run import alone
from pseudosim_assets.survey import Survey


class RefreshConfig(dg.Config):
    cameras: bool | None = None
    closed_loop: bool | None = None


@dg.op
def update(context: dg.OpExecutionContext, config: RefreshConfig, workflow: Workflow) -> None:
    home = workflow.open()
    unattended = "dagster/sensor_name" in context.run_tags
    request = Request(cameras=config.cameras, closed_loop=config.closed_loop, unattended=unattended)
    with alone(home, Progress()):
        outcome = announced_update(context, Survey(home, request))
    if outcome.failed:
        raise dg.Failure("\n".join(outcome.failure_lines()))


@dg.job(description="Computes everything that is stale or missing, and nothing else.")
def refresh() -> None:
    update()
