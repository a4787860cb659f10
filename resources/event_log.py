"""Dagster's event log in one SQLite file, over one engine."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import sqlalchemy
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage


class EventLog(ConsolidatedSqliteEventLogStorage):
    """The base class makes an engine, compiles its SQL and syncs the disk for every statement."""

    @cached_property
    def _engine(self) -> sqlalchemy.Engine:
        return sqlalchemy.create_engine(f"sqlite:///{self.get_db_path()}", connect_args={"timeout": 60})

    @contextmanager
    def _connect(self) -> Iterator[sqlalchemy.Connection]:
        with self._engine.begin() as connection:
            connection.exec_driver_sql("pragma synchronous = normal")  # safe with a write-ahead log
            yield connection

    def dispose(self) -> None:
        super().dispose()
        self._engine.dispose()
