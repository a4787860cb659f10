"""Dagster's event log in one SQLite file, over one engine."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import sqlalchemy
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage


class EventLog(ConsolidatedSqliteEventLogStorage):
    """For every event, the base class makes engines, compiles its SQL, inspects the schema and syncs the disk."""

    @cached_property
    def _engine(self) -> sqlalchemy.Engine:
        engine = sqlalchemy.create_engine(f"sqlite:///{self.get_db_path()}", connect_args={"timeout": 60})
        # This is safe with a write-ahead log.
        sqlalchemy.event.listen(engine, "connect", lambda opened, _: opened.execute("pragma synchronous = normal"))
        return engine

    @cached_property
    def _columns(self) -> dict[str, set[str]]:
        tables = sqlalchemy.inspect(self._engine).get_multi_columns()
        return {table: {column["name"] for column in columns} for (_, table), columns in tables.items()}

    @contextmanager
    def _connect(self) -> Iterator[sqlalchemy.Connection]:
        with self._engine.begin() as connection:
            yield connection

    def has_table(self, table_name: str) -> bool:
        return table_name in self._columns

    def _has_asset_key_col_on_connection(self, conn: sqlalchemy.Connection, column_name: str) -> bool:
        return column_name in self._columns["asset_keys"]

    def dispose(self) -> None:
        super().dispose()
        self._engine.dispose()
