"""The Dagster instance inside a home. It is a record of runs, and no result depends on it."""

import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from unittest.mock import patch

import dagster as dg

from pseudosim.files import write_whole
from pseudosim_assets.resources.home import Home

COMMAND_LINE = "pseudosim/command-line"  # the tag of runs that `pseudosim run` holds in its own process
FOLDER = "dagster"
_DRAFT = ".dagster.draft"
_UNFINISHED = [dg.DagsterRunStatus[name] for name in ("NOT_STARTED", "STARTING", "STARTED", "CANCELING")]
_SETTINGS = b"""\
telemetry: {enabled: false}
nux: {enabled: false}
python_logs: {python_log_level: INFO}
event_log_storage:
  module: pseudosim_assets.resources.event_log
  class: EventLog
  config: {base_dir: {env: DAGSTER_HOME}}
compute_logs: {module: dagster._core.storage.noop_compute_log_manager, class: NoOpComputeLogManager}
run_monitoring: {enabled: true}
retention: {sensor: {purge_after_days: {skipped: 1}}}
"""


def plain_path(home: Home, scratch: str) -> Path:
    """Dagster reads its folder's path as a glob and as a URL. With a bracket in it, it would ignore its settings."""
    if re.fullmatch(r"[\w/.-]+", str(home.root)):
        return home.root
    (link := Path(scratch, "home")).symlink_to(home.root)
    return link


@contextmanager
def open_history(home: Home) -> Iterator[dg.DagsterInstance]:
    """Starts it anew if it is missing or damaged. The caller holds the run lock."""
    with tempfile.TemporaryDirectory() as scratch:
        root = plain_path(home, scratch)
        if not _is_sound(home.root / FOLDER):
            for remains in (_DRAFT, FOLDER):
                shutil.rmtree(root / remains, ignore_errors=True)
            _instance(root / _DRAFT).dispose()  # Dagster cannot open storage whose creation was cut short
            (root / _DRAFT).rename(root / FOLDER)
        with _instance(root / FOLDER) as instance:
            for run in instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED, tags={COMMAND_LINE: "true"})):
                instance.report_run_failed(run, "Its process ended before it did.")
            yield instance


def cancel_launched_runs(folder: Path) -> None:
    """Those that a UI launched and took with it. Queued ones wait for the next UI."""
    with _instance(folder) as instance:
        for run in instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED)):
            if COMMAND_LINE not in run.tags:
                instance.report_run_canceled(run, "The UI was stopped.")


def _instance(folder: Path) -> dg.DagsterInstance:
    if not (settings := folder / "dagster.yaml").is_file() or settings.read_bytes() != _SETTINGS:
        write_whole(settings, _SETTINGS)
    with patch.dict(os.environ, DAGSTER_HOME=str(folder)):
        return dg.DagsterInstance.from_config(str(folder))


def _is_sound(folder: Path) -> bool:
    for name in ("event_log.db", "history/runs.db", "schedules/schedules.db"):
        try:
            with closing(sqlite3.connect(f"{(folder / name).as_uri()}?mode=rw", uri=True, timeout=60)) as database:
                database.execute("select * from alembic_version")
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname not in ("SQLITE_CANTOPEN", "SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR"):
                raise
            return False
    return True
