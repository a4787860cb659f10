"""`sql`."""

import csv
import math
import sys
from decimal import Decimal
from typing import Annotated, Any

import typer

from pseudosim_assets.cli.app import DEFAULT_HOME, HomeOption, JsonOption, app
from pseudosim_assets.cli.output import note, print_json, print_table, stdout

_MOST_ROWS_ON_SCREEN = 200


@app.command()
def sql(
    query: Annotated[str, typer.Argument(help='DuckDB SQL. "show tables" lists the tables and views.')],
    as_csv: Annotated[bool, typer.Option("--csv", metavar="", help="Print the result as CSV.")] = False,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Query the results, read-only."""
    from pseudosim_assets.resources.home import Home
    from pseudosim_assets.results.tables import ask

    rows = _plain(ask(Home.open(home), query))
    if as_json:
        print_json(rows)
    elif not rows:
        note("No rows.")
    elif as_csv:
        csv.writer(sys.stdout).writerows([map(_inert, rows[0]), *(map(_inert, row.values()) for row in rows)])
    else:
        shown = rows[:_MOST_ROWS_ON_SCREEN] if stdout.is_terminal else rows
        print_table(list(rows[0]), [list(row.values()) for row in shown])
        if len(shown) < len(rows):
            note(f"{len(shown)} of {len(rows):,} rows. --csv and --json print them all.", "dim")


def _plain(value: Any) -> Any:
    """JSON has no decimals, NaN or infinity."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    return value


def _inert(value: object) -> object:
    """A spreadsheet would run text that begins like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
