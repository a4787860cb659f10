"""The DuckDB file. It is derived from the store, built aside and swapped in, so that a reader never blocks a run."""

import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from pseudosim.errors import InputError
from pseudosim_assets.resources.home import Home
from pseudosim_assets.resources.store import DamagedError

_BATCH_BYTES = 8 << 20
_NO_DOWNLOADS: dict[str, Any] = {"autoinstall_known_extensions": False}


class Draft:
    """A warehouse that is being filled."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, schemas: Mapping[str, pa.Schema]) -> None:
        self._connection, self._schemas = connection, schemas
        self._held: dict[str, list[pa.Table]] = defaultdict(list)
        self._bytes = 0
        for name, schema in schemas.items():
            connection.from_arrow(schema.empty_table()).create(name)
        connection.execute(Path(__file__).with_name("views.sql").read_text())

    def add(self, name: str, rows: pa.Table | Sequence[Mapping[str, Any]]) -> None:
        table = rows if isinstance(rows, pa.Table) else pa.Table.from_pylist(rows, self._schemas[name])
        self._held[name].append(table)
        self._bytes += table.get_total_buffer_size() + 1000 * table.num_columns
        if self._bytes > _BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        for name, tables in self._held.items():
            table = pa.concat_tables(tables, promote_options="permissive").combine_chunks()
            self._connection.from_arrow(table).insert_into(name)
        self._held.clear()
        self._bytes = 0

    def rows(self, sql: str) -> list[dict[str, Any]]:
        self.flush()
        return _rows(self._connection.execute(sql))


@contextmanager
def building(home: Home, schemas: Mapping[str, pa.Schema]) -> Iterator[Draft]:
    path = home.root / f".warehouse.{uuid.uuid4().hex}.part"
    try:
        # One thread adds floats in one order, so that equal files give equal tables.
        with duckdb.connect(path, config={"threads": 1, **_NO_DOWNLOADS}) as connection:
            draft = Draft(connection, schemas)
            yield draft
            draft.flush()
            connection.execute("checkpoint")
        _log_of(home.warehouse).unlink(missing_ok=True)  # a dead writer's log would not match the new file
        path.replace(home.warehouse)
    except (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException) as error:
        raise OSError(f"Cannot write {home.warehouse}: {error}") from error
    finally:
        path.unlink(missing_ok=True)
        _log_of(path).unlink(missing_ok=True)


@contextmanager
def reading(home: Home) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection that can change nothing and reach no other file. Raises `DamagedError` if a rebuild would help."""
    with duckdb.connect(config=_NO_DOWNLOADS) as connection:
        try:
            quoted = str(home.warehouse).replace("'", "''")
            connection.execute(f"attach '{quoted}' as warehouse (read_only, type duckdb); use warehouse")
        except duckdb.Error as error:
            raise DamagedError(f"{home.warehouse} cannot be opened: {error}") from error
        connection.execute("set enable_external_access = false; set lock_configuration = true")
        try:
            yield connection
        except duckdb.IOException as error:
            raise DamagedError(f"{home.warehouse} cannot be read: {error}") from error
        except duckdb.Error as error:
            raise InputError(str(error)) from error


def query(home: Home, sql: str, parameters: Sequence[object] = ()) -> list[dict[str, Any]]:
    with reading(home) as connection:
        return _rows(connection.execute(sql, parameters))


def _rows(result: duckdb.DuckDBPyConnection | None) -> list[dict[str, Any]]:
    if result is None or result.description is None:
        raise InputError("The query is empty.")
    names: list[str] = []
    for name, *_ in result.description:
        names.append(name if name not in names else f"{name}_{len(names) + 1}")
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def _log_of(database: Path) -> Path:
    return database.with_name(f"{database.name}.wal")
