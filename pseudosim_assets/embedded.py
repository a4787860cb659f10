"""Runs an update inside a Dagster run: one that the UI launched, or one of its own for the command line."""

import sqlite3
from collections.abc import Collection

import dagster as dg
import sqlalchemy

from pseudosim_assets.events import Announcer
from pseudosim_assets.outcome import Outcome
from pseudosim_assets.partitions import sync_partitions
from pseudosim_assets.resources.history import COMMAND_LINE, FOLDER, open_history
from pseudosim_assets.survey import Survey
from pseudosim_assets.update.coordinator import update

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def announced_update(
    context: dg.OpExecutionContext, survey: Survey, assets: Collection[str] = (), names: Collection[str] = ()
) -> Outcome:
    """`assets` and `names` are what the user selected: they are logged even if they were fresh."""
    sync_partitions(context.instance, survey)
    announcer = Announcer(context, survey, assets, names)
    outcome = update(survey, announcer)
    announcer.finish()
    context.log.info(f"Computed, in scenes: {dict(outcome.computed) or 'nothing'}")
    for line in outcome.failure_lines():
        context.log.warning(line)
    return outcome


def update_in_dagster(survey: Survey) -> Outcome:
    outcomes = []

    @dg.op(name="update")
    def update_op(context: dg.OpExecutionContext) -> None:
        outcomes.append(announced_update(context, survey))

    @dg.job(name="pseudosim_run")
    def job() -> None:
        update_op()

    try:
        with open_history(survey.home) as instance:
            job.execute_in_process(_QUIET, instance=instance, tags={COMMAND_LINE: "true"})
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
    except (sqlalchemy.exc.DatabaseError, sqlite3.DatabaseError) as error:
        cause = getattr(error, "orig", error)
        raise OSError(f"Cannot write to {survey.home.root / FOLDER}, which is safe to delete: {cause}") from error
    return outcomes[0]
