"""The application that commands register on, and the options that they share."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    help="Test a driving planner by pseudo-simulation.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

DEFAULT_HOME = Path("data")
HomeOption = Annotated[
    Path,
    typer.Option("--home", envvar="PSEUDOSIM_HOME", metavar="DIR", help="The folder for settings and results."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
