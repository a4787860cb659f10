"""One Parquet file per asset and partition. Its footer says how each part of it was made, and holds its checksum.

A result and its record are thus one file, which appears by one rename.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from pseudosim.files import write_whole
from pseudosim_assets.resources.files import digest, digest_bytes
from pseudosim_assets.resources.memo import Memo

WHOLE = ""  # the name of the only part of a result that has just one
PENDING = "?"  # in place of the version of a result that is not fresh, followed by the cause
NEW, DAMAGED = "not computed yet", "a stored file is damaged"  # two such causes
Inputs: TypeAlias = dict[str, str]  # what decides a result, by a name that people can read

_PART = "part"
_RECORD, _PAGE, _CHECKSUM = _KEYS = b"pseudosim.record", b"pseudosim.page", b"pseudosim.checksum"
_MARK, _BLANK = b"pseudosim-checksum:", b"0" * 16


class Part(NamedTuple):
    """Rows that are computed together, such as one planner's plans for one stage."""

    inputs: Inputs
    version: str  # of the inputs and the rows: what later results name as their input
    facts: dict[str, Any]
    folders: dict[str, str]  # the digests of folders with other files of this result, relative to the home


Record: TypeAlias = dict[str, Part]


class DamagedError(OSError):
    pass


def make_part(inputs: Inputs, table: pa.Table, facts: dict[str, Any], folders: dict[str, str]) -> Part:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table)
    return Part(inputs, digest(inputs, facts, folders, digest_bytes(sink.getvalue())), facts, folders)


def write(path: Path, record: Record, tables: Mapping[str, pa.Table], page: Mapping[str, str]) -> None:
    """`tables` has the rows of each part, and at least one table for the columns."""
    labelled = [table.append_column(_PART, pa.repeat(name, len(table))) for name, table in tables.items()]
    table = pa.concat_tables(labelled, promote_options="default").combine_chunks()
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, table.schema, use_dictionary=False, write_statistics=False) as file:
        file.write_table(table)
        file.add_key_value_metadata({_RECORD: json.dumps(record), _PAGE: json.dumps(page), _CHECKSUM: _MARK + _BLANK})
    content = bytearray(sink.getvalue())
    content[_checksum_place(content)] = digest_bytes(content).encode()
    write_whole(path, bytes(content))


class Stored:
    """A file of the store, checked against its checksum."""

    def __init__(self, path: Path) -> None:
        content = bytearray(path.read_bytes())
        place = _checksum_place(content)
        checksum, content[place] = content[place], _BLANK
        if checksum != digest_bytes(content).encode():
            raise DamagedError(f"{path} is damaged. `pseudosim run` rebuilds it.")
        self._file = pq.ParquetFile(pa.BufferReader(content))

    @property
    def record(self) -> Record:
        return _record(json.loads(self._file.metadata.metadata[_RECORD]))

    @property
    def page(self) -> dict[str, str]:
        return json.loads(self._file.metadata.metadata[_PAGE])

    def tables(self, columns: list[str] | None = None) -> dict[str, pa.Table]:
        """The rows of each part."""
        table = self._file.read(columns and [*columns, _PART], use_threads=False)
        labels = table[_PART].to_pylist()
        own = {key: value for key, value in (table.schema.metadata or {}).items() if key not in _KEYS}
        table = table.drop_columns(_PART).replace_schema_metadata(own)
        ends = {name: row + 1 for row, name in enumerate(labels)}
        starts = dict(zip(ends, [0, *ends.values()], strict=False))
        return {name: table[starts.get(name, 0) : ends.get(name, 0)] for name in self.record}


def read_record(path: Path, memo: Memo) -> Record | None:
    """None if there is no such file. Raises `DamagedError`."""
    try:
        return _record(memo.about(f"record {path}", [path], lambda: Stored(path).record))
    except FileNotFoundError:
        return None


def _record(parts: Mapping[str, Any]) -> Record:
    return {name: Part(*fields) for name, fields in parts.items()}


def _checksum_place(content: bytearray) -> slice:
    start = content.rfind(_MARK) + len(_MARK)
    return slice(start, start + len(_BLANK))
