"""The Dagster instance inside a home. It is a record of runs, and no result depends on it."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import dagster as dg
import yaml
from pseudosim_assets.resources.home import Home

from pseudosim.files import write_whole

COMMAND_LINE = "pseudosim/command-line"  # the tag of runs that `pseudosim run` holds in its own process


def open_history(home: Home) -> dg.DagsterInstance:
    """Starts it anew if it is missing or damaged. The caller holds the run lock."""
    folder = history_folder(home)
    if not _is_sound(folder):
        draft = folder.with_name(".dagster.draft")  # Dagster cannot open storage whose creation was cut short
        for remains in (draft, folder):
            shutil.rmtree(remains, ignore_errors=True)
        _configure(draft)
        dg.DagsterInstance.from_config(str(draft)).dispose()
        draft.rename(folder)
    _configure(folder)
    instance = dg.DagsterInstance.from_config(str(folder))
    unfinished = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
    for run in instance.get_runs(dg.RunsFilter(statuses=unfinished, tags={COMMAND_LINE: "true"})):
        instance.report_run_failed(run, "Its process ended before it did.")
    return instance


def history_folder(home: Home) -> Path:
    return home.root / "dagster"


def _is_sound(folder: Path) -> bool:
    for name in ("history/event_log.db", "history/runs.db"):
        try:
            with closing(sqlite3.connect(f"{(folder / name).as_uri()}?mode=rw", uri=True, timeout=60)) as database:
                database.execute("select * from alembic_version")
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname not in ("SQLITE_CANTOPEN", "SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR"):
                raise
            return False
    return True


def _configure(folder: Path) -> None:
    """Written on each start, since it names the folder, and a home can move."""
    events = {"base_dir": str(folder / "history")}
    settings = {
        "telemetry": {"enabled": False},
        "event_log_storage": {"module": "pseudosim_assets.resources.event_log", "class": "EventLog", "config": events},
        "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"},
        "run_monitoring": {"enabled": True},
        "retention": {"sensor": {"purge_after_days": {"skipped": 1}}},
    }
    text = f"# pseudosim writes this file.\n{yaml.safe_dump(settings)}".encode()
    if not (path := folder / "dagster.yaml").is_file() or path.read_bytes() != text:
        write_whole(path, text)
