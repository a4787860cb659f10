"""The DuckDB file. It is derived from the store, built aside and swapped in, so that a reader never blocks a run."""

import shutil
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from pseudosim.datasets.contents import content_of
from pseudosim.errors import InputError
from pseudosim_assets.resources.home import Home
from pseudosim_assets.resources.store import DamagedError

_BATCH_BYTES = 8 << 20
_NO_DOWNLOADS: dict[str, Any] = {"autoinstall_known_extensions": False}


class Draft:
    """A warehouse that is being filled."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, schemas: Mapping[str, pa.Schema], is_copy: bool) -> None:
        self._connection, self._schemas, self.is_copy = connection, schemas, is_copy
        self._held: dict[str, list[pa.Table]] = defaultdict(list)
        self._bytes = 0

    def empty(self, names: Collection[str]) -> None:
        """Makes these tables anew. Unless this is a copy, they must be all."""
        for name in (name for name in self._schemas if name in names):
            self._connection.execute(f"drop table if exists {name}")
            self._connection.from_arrow(self._schemas[name].empty_table()).create(name)
        if not self.is_copy:
            self._connection.execute(Path(__file__).with_name("views.sql").read_text())

    def add(self, name: str, rows: pa.Table | Sequence[Mapping[str, Any]]) -> None:
        table = rows if isinstance(rows, pa.Table) else pa.Table.from_pylist(rows, self._schemas[name])
        self._held[name].append(table)
        self._bytes += table.get_total_buffer_size() + 1000 * table.num_columns
        if self._bytes > _BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        for name, tables in self._held.items():
            layout = self._schemas[name].empty_table()  # orders the columns, and fills absent ones with nulls
            table = pa.concat_tables([layout, *tables], promote_options="permissive").combine_chunks()
            self._connection.from_arrow(table).insert_into(name)
        self._held.clear()
        self._bytes = 0

    def rows(self, sql: str) -> list[dict[str, Any]]:
        self.flush()
        return _rows(self._connection.execute(sql))


@contextmanager
def building(home: Home, schemas: Mapping[str, pa.Schema], earlier: str) -> Iterator[Draft]:
    """Begins with a copy of the present warehouse, if that has the digest `earlier`."""
    path = home.root / f".warehouse.{uuid.uuid4().hex}.part"
    try:
        with suppress(FileNotFoundError):
            if earlier and content_of(shutil.copyfile(home.warehouse, path)) != earlier:
                path.unlink()
        is_copy = path.exists()
        # One thread adds floats in one order, so that equal files give equal tables.
        with duckdb.connect(path, config={"threads": 1, **_NO_DOWNLOADS}) as connection:
            draft = Draft(connection, schemas, is_copy)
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
        except duckdb.CatalogException as error:
            raise InputError(f'{error}\n`pseudosim sql "show tables"` lists the tables and views.') from error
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
