"""CSV as people and spreadsheets save it: any usual separator, titles above the table and local number formats."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pseudosim.datasets.open_format.problems import Problems
from pseudosim.scene.arrays import Ints

SEPARATORS = ",;\t|"
HEADER_WITHIN = 30  # rows
MAX_BYTES = 2**31
_CHUNK = 50_000  # rows
_END = "\0end"  # follows the last line, and becomes part of a cell only if a quote is open
_ROWS = pa.list_(pa.string())
_SIMPLE = re.compile(r"[-+.0-9eE]*")
_LIKE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL = {
    ".": re.compile(r"[-+]?[\d,]*\.\d+(e[-+]?\d+)?"),
    ",": re.compile(r"[-+]?[\d.]*,\d+(e[-+]?\d+)?"),
}
_GROUPED = {".": re.compile(r"[-+]?\d{1,3}(,\d{3})+(\.\d*)?"), ",": re.compile(r"[-+]?\d{1,3}(\.\d{3})+(,\d*)?")}


def read_csv(
    path: Path, known: Callable[[str], bool], problems: Problems
) -> tuple[list[str], list[pa.ChunkedArray], Ints]:
    """Column names, their cells, and each row's number as a spreadsheet shows it."""
    if (size := path.stat().st_size) > MAX_BYTES:
        raise ValueError(f"it has {size / 2**30:.1f} GiB, and the limit is {MAX_BYTES // 2**30}; save it as Parquet")
    csv.field_size_limit(MAX_BYTES)  # a city's outline is one cell
    separator, above, names = _header(path, known)
    chunks, numbers, long, first = [], [np.empty(0, int)], [np.empty(0, int)], above + 2
    for rows in _body(path, separator, above + 1):
        cells, offsets = pc.utf8_trim_whitespace(rows.flatten()), rows.offsets.to_numpy()
        filled = np.append(0, np.cumsum(pc.binary_length(cells).to_numpy() > 0))
        starts, stops, cells = offsets[:-1], offsets[1:], pa.concat_arrays([cells, pa.array([""])])
        columns = [cells.take(np.where(at < stops, at, len(cells) - 1)) for at in starts + np.c_[: len(names)]]
        repeats = [np.asarray(pc.equal(column, name.strip())) for column, name in zip(columns, names, strict=True)]
        kept = (filled[stops] > filled[starts]) & ~np.all(repeats, axis=0)
        chunks.append([column.filter(kept) for column in columns])
        numbers.append(first + np.flatnonzero(kept))
        long.append(first + np.flatnonzero(filled[stops] > filled[np.minimum(starts + len(names), stops)]))
        first += len(rows)
    too_many = f"it has more cells than the header; is a {separator!r} unquoted?"
    problems.add_rows(path, None, np.concatenate(long), lambda _: too_many)
    whole = [pa.chunked_array([chunk[column] for chunk in chunks], pa.string()) for column in range(len(names))]
    return names, whole, np.concatenate(numbers)


def _lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            for line in file:
                yield line if line.isascii() else unicodedata.normalize("NFC", line).replace("\xa0", " ")
    except UnicodeDecodeError:
        raise ValueError('it is not UTF-8 text; in a spreadsheet, save it as "CSV UTF-8"') from None


def _rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _header(path: Path, known: Callable[[str], bool]) -> tuple[str, int, list[str]]:
    """The separator, the number of rows above the header, and its cells."""
    candidates = [
        (sum(known(cell) for cell in row if len(cell) < 100), -above, separator, row)
        for separator in SEPARATORS
        for above, row in enumerate(islice(_rows(_lines(path), separator), HEADER_WITHIN))
    ]
    if not any(matches for matches, *_ in candidates):
        raise ValueError("no row names its columns" if any(map(str.strip, _lines(path))) else "it is empty")
    _, above, separator, names = max(candidates)
    return separator, -above, names


def _body(path: Path, separator: str, skipped: int) -> Iterator[pa.ListArray]:
    """Rows of cells, in chunks. Lines without quotes are split by Arrow, which is ten times as fast."""
    lines, done = _lines(path), skipped
    list(islice(_rows(lines, separator), skipped))
    while chunk := list(islice(lines, _CHUNK)):
        if any('"' in line for line in chunk):  # a quoted cell may run on into the lines after the chunk
            rows = list(islice(_rows(chain(chunk, lines, [_END]), separator), len(chunk)))
            if rows[-1] == [_END]:
                rows.pop()
            elif rows[-1] and rows[-1][-1].endswith(_END):
                raise ValueError(f"row {done + len(rows)} runs on to the end of the file; is a quote open?")
            yield pa.array(rows, _ROWS)
            done += len(rows)
        else:
            yield pc.split_pattern(pa.array(chunk), separator)
            done += len(chunk)


def plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).replace("−", "-").lower()


def has_comma(column: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.match_substring(column, ",")).as_py())


def decimal_marks(columns: Mapping[str, list[str]]) -> dict[str, str | None]:
    """A column that does not prove its own decimal mark takes the one that the others agree on."""
    marks = {name: _decimal_mark(cells) for name, cells in columns.items()}
    proven = set(marks.values()) - {None}
    return {name: mark or (next(iter(proven)) if len(proven) == 1 else None) for name, mark in marks.items()}


def _decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that these numbers prove, as 1,234 does not; None if they prove both or neither."""
    telling = [cell.replace(" ", "") for cell in map(plain, cells) if not _LIKE_THOUSANDS.fullmatch(cell)]
    marks = [mark for mark, pattern in _DECIMAL.items() if any(map(pattern.fullmatch, telling))]
    return marks[0] if len(marks) == 1 else None


def number_text(cell: str, mark: str | None) -> str:
    """The cell as Python writes numbers; or, if that takes a guess, something that is no number."""
    cell = re.sub(r"(?<=\d)[ '’](?=\d{3}(?!\d))", "", plain(cell))
    if mark and _GROUPED[mark].fullmatch(cell):
        cell = cell.replace("," if mark == "." else ".", "")
    elif mark == "," and "." in cell:
        return "?"
    return cell.replace(",", ".") if mark == "," else cell


def number(cell: str, mark: str | None) -> float:
    """NaN if the cell is no number."""
    try:
        return float(cell if mark != "," and _SIMPLE.fullmatch(cell) else number_text(cell, mark))
    except ValueError:
        return np.nan
