"""CSV as people and spreadsheets save it: any usual separator, titles above the table and local number formats."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from pathlib import Path

import numpy as np

from pseudosim.datasets.open_format.problems import Problems
from pseudosim.scene.arrays import Floats, Ints

SEPARATORS = ",;\t|"
HEADER_WITHIN = 30  # rows
_SIMPLE = re.compile(r"[-+.0-9eE]*")
_LIKE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL = {
    ".": re.compile(r"[-+]?[\d,]*\.\d+(e[-+]?\d+)?"),
    ",": re.compile(r"[-+]?[\d.]*,\d+(e[-+]?\d+)?"),
}
_GROUPED = {".": re.compile(r"[-+]?\d{1,3}(,\d{3})+(\.\d*)?"), ",": re.compile(r"[-+]?\d{1,3}(\.\d{3})+(,\d*)?")}


def read_csv(path: Path, known: Callable[[str], bool], problems: Problems) -> tuple[list[str], list[list[str]], Ints]:
    """Column names, their cells, and each row's number as a spreadsheet shows it."""
    try:
        lines = unicodedata.normalize("NFC", path.read_text("utf-8-sig")).replace("\xa0", " ").split("\n")
    except UnicodeDecodeError:
        raise ValueError('it is not UTF-8 text; in a spreadsheet, save it as "CSV UTF-8"') from None

    def parsed(separator: str) -> Iterable[list[str]]:
        return csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)

    candidates = [
        (sum(map(known, row)), -above, separator)
        for separator in SEPARATORS
        for above, row in enumerate(islice(parsed(separator), HEADER_WITHIN))
    ]
    matches, above, separator = max(candidates)
    if not matches:
        raise ValueError("no row names its columns" if any(map(str.strip, lines)) else "it is empty")
    (_, names), *body = islice(enumerate(parsed(separator), 1), -above, None)
    body = [(number, row) for number, row in body if "".join(row).strip() and row != names]
    long = np.array([number for number, row in body if "".join(row[len(names) :]).strip()], int)
    problems.add_rows(path, None, long, lambda _: f"it has more cells than the header; is a {separator!r} unquoted?")
    cells = [[row[column].strip() if column < len(row) else "" for _, row in body] for column in range(len(names))]
    return names, cells, np.array([number for number, _ in body], int)


def plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).replace("−", "-").lower()


def decimal_marks(columns: Mapping[str, list[str]]) -> dict[str, str | None]:
    """A column that does not prove its own decimal mark takes the one that the others agree on."""
    if not any("," in cell for cells in columns.values() for cell in cells):
        return dict.fromkeys(columns, ".")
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


def numbers(cells: list[str], mark: str | None) -> Floats:
    """NaN where a cell is no number."""
    values = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells):
        try:
            values[row] = float(cell if mark != "," and _SIMPLE.fullmatch(cell) else number_text(cell, mark))
        except ValueError:
            continue
    return values
