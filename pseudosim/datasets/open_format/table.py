"""One table of a log, from Parquet or CSV. Each accessor converts a column and notes the rows that it cannot."""

import csv
import json
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from pseudosim.datasets.labels import Labels
from pseudosim.datasets.open_format import spreadsheet
from pseudosim.datasets.open_format.problems import Problems
from pseudosim.scene.arrays import Bools, Floats, Ints, Shapes, Strings

MICROSECONDS = {"time_us": Decimal(1), "time_s": Decimal(10**6), "time_ms": Decimal(1000), "time_ns": Decimal("0.001")}
TIMES = (*MICROSECONDS, "time")
LARGEST = 1e8  # of any other number
MAX_ROWS = 30_000_000
LONGEST = 200  # characters of an id
_SYNONYMS = {"timestamp": "time", "yaw": "heading", "track_id": "track", "center": "centre", "sec": "s"}
_SYNONYMS |= {"seconds": "s", "μs": "us", "degrees": "deg", "°": "deg", "is_junction": "junction"}
_SI_UNIT = re.compile(r"_(m|rad|mps2?|m_s2?)$")
_BLANK = ("", "nan", "na", "n/a", "null", "none")
_NAMES = ("track", "id", "lane", "successors", "block", "stop_line")
_TEXT = (pa.string(), pa.large_string())
_ENCODABLE = (_TEXT.__contains__, pa.types.is_integer, pa.types.is_float64, pa.types.is_dictionary)
_FLAGS = {"true": 1, "yes": 1, "1": 1, "false": 0, "no": 0, "0": 0, "": 0}


def plain(name: str) -> str:
    return "_".join(re.findall(r"[^\W_]+|°", spreadsheet.plain(name)))


def column_name(header: str) -> str:
    """`Timestamp (s)` is `time_s`, and `X [m]` is `x`."""
    name = _SI_UNIT.sub("", plain(header))
    return _SYNONYMS.get(name) or "_".join(_SYNONYMS.get(word, word) for word in name.split("_"))


def _spelled(cell: object) -> str:
    if isinstance(cell, float):  # whole-number ids that passed through a data frame
        return "" if cell != cell else repr(cell).removesuffix(".0")
    return "" if cell is None else str(cell)[: LONGEST + 1]


class Table:
    def __init__(self, path: Path, known: Collection[str], problems: Problems) -> None:
        self.path, self.problems = path, problems
        self.metadata: Mapping[bytes, bytes] = {}
        if path.suffix.lower() == ".csv":
            headers, columns, self.rows = spreadsheet.read_csv(path, lambda name: column_name(name) in known, problems)
        else:
            with pq.ParquetFile(path) as file:
                if (count := file.metadata.num_rows) > MAX_ROWS:
                    raise ValueError(f"it has {count:,} rows, and the limit is {MAX_ROWS:,}; split the log")
                table = file.read(use_threads=False)
            headers, columns, self.rows = table.column_names, table.columns, np.arange(len(table)) + 1
            self.metadata = table.schema.metadata or {}
        self.headers = headers
        self._columns: dict[str, pa.ChunkedArray] = {}
        for header, column in zip(headers, columns, strict=True):
            name = column_name(header)
            if name in self._columns:
                problems.add(path, "two columns have this name", name)
            if name in known:
                self._columns[name] = column

    @staticmethod
    def files(stem: Path) -> list[Path]:
        names = (f"{stem.name}.parquet", f"{stem.name}.csv")
        return [path for path in sorted(stem.parent.glob("*")) if path.name.lower() in names]

    @classmethod
    def open(cls, stem: Path, known: Collection[str], problems: Problems, required: bool = False) -> Self | None:
        found = cls.files(stem)
        if len(found) > 1:
            problems.add(found[0], f"{found[1].name} exists too; keep one of them")
        elif found:
            with problems.noting(found[0], OSError, ValueError, csv.Error, pa.ArrowException):
                return cls(found[0], known, problems)
        elif required:
            problems.add(stem.with_suffix(".parquet"), f"it is missing, and so is {stem.name}.csv")
        return None

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def is_blank(self, name: str) -> bool:
        """Whether the column is absent or has no values."""
        return name not in self or all(str(cell.as_py()).lower() in _BLANK for cell in self._columns[name])

    def reject(self, name: str, wrong: Bools, why: str | Callable[[int], str]) -> None:
        """Notes these rows, with their cells. `why` may depend on the row's index."""
        rows = np.flatnonzero(wrong)

        def describe(position: int) -> str:
            row = int(rows[position])
            cell = self._columns[name][row].as_py() if name in self else None
            shown = "it" if isinstance(cell, bytes) else "an empty cell" if cell in (None, "") else repr(cell)[:60]
            return f"{shown} {why if isinstance(why, str) else why(row)}"

        self.problems.add_rows(self.path, name, self.rows[rows], describe)

    def _has(self, name: str, required: bool) -> bool:
        if required and name not in self:
            self.problems.add(self.path, f"it is missing; the columns are {', '.join(self.headers)}", name)
        return name in self

    def _cells(self, name: str) -> Labels:
        column = self._columns[name]
        if not any(is_kind(column.type) for is_kind in _ENCODABLE):
            column = pa.chunked_array([list(map(_spelled, column.to_pylist()))], pa.string())
        return Labels.of_arrow(column, _spelled)

    @cached_property
    def _marks(self) -> dict[str, str | None]:
        """By column of text, its decimal mark."""
        names = [name for name in self._columns if name not in _NAMES and self._columns[name].type in _TEXT]
        if not any(spreadsheet.has_comma(self._columns[name]) for name in names):
            return dict.fromkeys(names, ".")
        return spreadsheet.decimal_marks({name: self._cells(name).names.tolist() for name in names})

    def _floats(self, name: str) -> Floats:
        column = self._columns[name]
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            return column.to_numpy(zero_copy_only=False).astype(np.float64)
        if (mark := self._marks.get(name)) == ".":
            with suppress(pa.ArrowInvalid):  # most columns hold nothing but plain numbers
                return column.cast(pa.float64()).to_numpy()
        return self._cells(name).mapped(lambda cell: spreadsheet.number(cell, mark), float)

    def _not_a_number(self, name: str, row: int) -> str:
        if re.fullmatch(r"[-+\d]*[.,][\d.,]+", str(self._columns[name][row].as_py())):
            return "is ambiguous; use one decimal mark in the whole file, and no thousands separator"
        return "is not a number"

    def numbers(self, name: str, required: bool = True) -> Floats:
        """An optional column gives NaN where it is absent or blank."""
        if not self._has(name, required):
            return np.full(len(self), np.nan)
        values = self._floats(name)
        wrong = np.isnan(values)
        if wrong.any() and not required:
            wrong &= self._cells(name).mapped(lambda cell: cell.lower() not in _BLANK, bool)
        self.reject(name, wrong, lambda row: self._not_a_number(name, row))
        self.reject(name, np.abs(values) > LARGEST, "is too large")
        return values

    def angles(self, name: str, required: bool = True) -> Floats:
        if f"{name}_deg" in self and name not in self:
            return np.radians(self.numbers(f"{name}_deg", required))
        return self.numbers(name, required)

    def labels(self, name: str, required: bool = True) -> Labels:
        if not self._has(name, required):
            return Labels(np.array([""]), np.zeros(len(self), np.int64))
        cells = self._cells(name)
        self.reject(name, ~cells.mapped(bool, bool) & required, "is not allowed")
        self.reject(name, cells.mapped(len, int) > LONGEST, f"is longer than {LONGEST} characters; is a quote open?")
        return cells

    def text(self, name: str, required: bool = True) -> Strings:
        names, codes = self.labels(name, required)
        return names[codes]

    def choice(self, name: str, options: Mapping[str, int], required: bool = True) -> Ints:
        words = self.labels(name, required)
        values = words.mapped(lambda word: options.get(plain(word), -1), np.int64)
        self.reject(name, (values < 0) & words.mapped(bool, bool), f"is none of {', '.join(filter(None, options))}")
        return values

    def flags(self, name: str) -> Bools:
        return self.choice(name, _FLAGS, required=False) == 1

    def lists(self, name: str, known: Collection[str]) -> list[list[str]]:
        """A list column, or text such as `a b`, `a, b` or `['a', 'b']`. Items are spelled as in `known`, if there."""

        def items(cell: object) -> list[str]:
            text = "" if cell is None else str(cell)
            if isinstance(cell, list):
                return list(map(str, cell))
            if text in known:
                return [text]
            if quoted := re.findall(r"""['"]([^'"]+)['"]""", text):
                return quoted
            return [word if word in known else word.strip("[](){}") for word in re.findall(r"[^\s,;]+", text)]

        cells = self._columns[name].to_pylist() if self._has(name, True) else [None] * len(self)
        return [[item if item in known else item.removesuffix(".0") for item in items(cell)] for cell in cells]

    @property
    def time_column(self) -> str:
        return next((name for name in TIMES if name in self), "time_us")

    def times(self) -> Ints:
        """Microseconds, exactly: float64 cannot hold a date in nanoseconds."""
        name = self.time_column
        if name not in self:
            self.problems.add(self.path, f"it needs one of the columns {', '.join(TIMES)}")
            return np.zeros(len(self), np.int64)
        column = self._columns[name]
        if pa.types.is_timestamp(column.type) and not column.null_count:
            return column.cast(pa.timestamp("us"), safe=False).cast(pa.int64()).to_numpy()
        if name == "time_us" and column.type == pa.int64() and not column.null_count:
            return column.to_numpy()
        cells, which = self._cells(name)
        times = [self._microseconds(name, cell) for cell in cells.tolist()]
        unitless = "is no ISO 8601 date and time; for numbers, name the unit: time_s, time_ms, time_us or time_ns"
        wrong = np.array([time is None for time in times], bool)[which]
        self.reject(name, wrong, unitless if name == "time" else "is not a time in this unit")
        return np.array([time or 0 for time in times], np.int64)[which]

    def _microseconds(self, name: str, cell: str) -> int | None:
        try:
            if name != "time":
                time = round(Decimal(spreadsheet.number_text(cell, self._marks.get(name))) * MICROSECONDS[name])
                return time if abs(time) < 2**57 else None
            moment = datetime.fromisoformat(cell if ":" in cell else "")
        except (ValueError, ArithmeticError):
            return None
        since = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)
        return since // timedelta(microseconds=1)

    def shapes(self, name: str, types: Collection[str], required: bool = True) -> Shapes:
        """From WKB or WKT, without heights. An optional column gives None where it is absent or blank."""
        if not self._has(name, required):
            return np.full(len(self), None)
        cells = np.array([cell or None for cell in self._columns[name].to_pylist()], object)
        given = cells.astype(bool)
        if all(isinstance(cell, bytes) for cell in cells[given]):
            shapes = shapely.from_wkb(cells, on_invalid="ignore")
        else:
            shapes = shapely.from_wkt(np.array([str(cell) for cell in cells], object), on_invalid="ignore")
        ids = [shapely.GeometryType[kind.upper()] for kind in types]
        wrong = ~np.isin(shapely.get_type_id(shapes), ids) | ~(shapely.length(shapes) > 0)
        wrong |= ~np.isfinite(shapely.length(shapes))
        self.reject(name, wrong & (given | required), f"is not a {' or '.join(types)} of some size, in WKB or WKT")
        with self.problems.noting(self.path, ValueError, AttributeError):
            crs = json.loads(self.metadata.get(b"geo", "{}")).get("columns", {}).get(name, {}).get("crs")
            if isinstance(crs, dict) and crs.get("type") == "GeographicCRS":
                self.problems.add(self.path, "it is in degrees; project it to metres, as the poses are", name)
        shapes[wrong] = None
        return shapely.force_2d(shapes)
