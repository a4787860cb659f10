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

METHOD_PANEL = "Try the method"
DEFAULT_HOME = Path("data")
HomeOption = Annotated[
    Path,
    typer.Option("--home", envvar="PSEUDOSIM_HOME", metavar="DIR", help="The folder for settings and results."),
]
UnusedHome = Annotated[Path, typer.Option("--home", hidden=True)]  # every command takes it
JsonOption = Annotated[bool, typer.Option("--json", metavar="", help="Print the result as JSON.")]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"pseudosim {version('pseudosim')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", metavar="", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass
