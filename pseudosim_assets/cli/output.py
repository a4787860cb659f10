"""Results go to standard output, everything else to standard error. Users' text is never read as markup."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_PLAIN = {"markup": False, "highlight": False, "emoji": False}
stdout = Console(**_PLAIN)  # type: ignore[arg-type]
stderr = Console(stderr=True, **_PLAIN)  # type: ignore[arg-type]


def say(message: str, style: str | None = None) -> None:
    """A line of the result, unwrapped so that paths can be copied."""
    stdout.print(message, style=style, soft_wrap=True)


def note(message: str, style: str | None = None) -> None:
    stderr.print(message, style=style, soft_wrap=True)


def print_json(value: object) -> None:
    print(json.dumps(value, default=str, allow_nan=False))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """Numbers align to the right. A table for a file or a pipe is as wide as it needs to be."""
    cells = list(rows)
    table = Table(title=title and Text(title, "bold"), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for index, column in enumerate(columns):
        numeric = any(isinstance(row[index], int | float) for row in cells)
        table.add_column(Text(column), justify="right" if numeric else "left", overflow="fold")
    for row in cells:
        table.add_row(*map(_cell, row))
    (stdout if stdout.is_terminal else Console(width=100_000)).print(table)


def interval(row: Mapping[str, Any]) -> str | None:
    return None if row["low"] is None else f"{row['low']:.3f} – {row['high']:.3f}"


def _cell(value: object) -> Text:
    if value is None:
        return Text("-", "dim")
    return Text(f"{value:.3f}" if isinstance(value, float) else str(value))
