"""What the commands for NAVSIM's files share."""

from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated

import typer

from pseudosim.errors import InputError

DataOption = Annotated[
    Path | None, typer.Option("--data", metavar="DIR", help="The logs. Default: $OPENSCENE_DATA_ROOT.")
]
MapsOption = Annotated[
    Path | None,
    typer.Option(
        "--maps", metavar="DIR", help="nuPlan's maps. Default: maps/ beside the logs, else $NUPLAN_MAPS_ROOT."
    ),
]
TeamOption = Annotated[
    list[str] | None,
    typer.Option(
        "--team", metavar="FIELD=TEXT", help="For the submission: team_name, authors, email, institution or country."
    ),
]
SPLIT_HELP = "A NAVSIM split's YAML file, or its name under $NAVSIM_DEVKIT_ROOT."


def team_of(entries: list[str] | None) -> dict[str, str]:
    from pseudosim.navsim.submission import TEAM_FIELDS

    fields = {name.split()[0]: name for name in TEAM_FIELDS}
    team = {}
    for entry in entries or ():
        key, equals, text = entry.partition("=")
        if not equals or key not in fields:
            raise InputError(f"--team takes FIELD=TEXT, where FIELD is one of {', '.join(fields)}; not {entry}.")
        team[fields[key]] = text
    return team


def check_target(path: Path, suffix: str) -> None:
    """Before the work rather than after it. The suffix keeps a slip from overwriting an input."""
    if path.suffix.lower() != suffix or path.is_dir():
        raise InputError(f"{path} cannot be written: name a file that ends in {suffix}.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None


def check_submission(path: Path, planners: list[str], team: list[str] | None) -> None:
    if len(planners) != 1:
        raise InputError("--write-submission needs exactly one --planner.")
    if path.resolve() == Path(planners[0]).resolve():
        raise InputError(f"--write-submission would overwrite {path}, which is being scored.")
    check_target(path, ".pkl")
    team_of(team)
