"""Collects what is wrong with a log, so that one check reports all of it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pseudosim.errors import InputError
from pseudosim.scene.arrays import Ints

SHOWN = 5  # rows per kind of problem


class Problems:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lines: list[str] = []

    def __len__(self) -> int:
        return len(self._lines)

    def add(self, file: Path, text: str, column: str | None = None, row: int | None = None) -> None:
        name = file.relative_to(self.folder) if file.is_relative_to(self.folder) else file
        place = [str(name), *([f"column {column}"] if column else []), *([f"row {row}"] if row else [])]
        self._lines.append(f"{', '.join(place)}: {text}")

    def add_rows(self, file: Path, column: str | None, rows: Ints, describe: Callable[[int], str]) -> None:
        """`describe` is given a position in `rows`."""
        for position, row in enumerate(rows[:SHOWN].tolist()):
            self.add(file, describe(position), column, row)
        if len(rows) > SHOWN:
            self.add(file, f"the same in {len(rows) - SHOWN:,} more rows, the last being {rows.max()}", column)

    @contextmanager
    def noting(self, file: Path, *errors: type[Exception]) -> Iterator[None]:
        """These errors become a problem with the file, and end the block."""
        try:
            yield
        except errors as error:
            self.add(file, str(getattr(error, "strerror", None) or error))

    def raise_any(self) -> None:
        if self._lines:
            raise InputError("\n  ".join([f"Cannot read the log {self.folder}:", *self._lines]))
