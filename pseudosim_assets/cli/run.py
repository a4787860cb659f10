"""`run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pseudosim.errors import InputError
from pseudosim_assets.cli.app import DEFAULT_HOME, HomeOption, JsonOption, app
from pseudosim_assets.cli.leaderboard import print_closed_loop, print_filtered, print_leaderboard
from pseudosim_assets.cli.official import TeamOption, check_submission, team_of
from pseudosim_assets.cli.output import note, print_json, say
from pseudosim_assets.outcome import Outcome, Request

if TYPE_CHECKING:
    from pseudosim_assets.resources.home import Home

_MOST_FAILURE_LINES = 12
_NO_PLANNER = "No planner yet. Try `pseudosim run --planner constant-velocity`."
_PLANNER_HELP = "A built-in name (idm, pdm-closed, …), module:Class or file.py:Class. Remembered."
Names = list[str] | None


@app.command()
def run(
    planner: Annotated[Names, typer.Option(metavar="P", help=_PLANNER_HELP)] = None,
    scene: Annotated[Names, typer.Option(metavar="ID", help="Only these scenes.")] = None,
    protocol: Annotated[Names, typer.Option(metavar="NAME", help="Score under these protocols. Remembered.")] = None,
    cameras: Annotated[
        bool | None, typer.Option(metavar="", help="Reconstruct the scenes and render their starts. Remembered.")
    ] = None,
    closed_loop: Annotated[
        bool | None, typer.Option(metavar="", help="Also drive 8 s in closed loop. Remembered.")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    rebuild_library: Annotated[
        bool,
        typer.Option(
            "--rebuild-library", metavar="", help="Harvest motions from today's logs, which changes the banks."
        ),
    ] = False,
    write_submission: Annotated[
        Path | None, typer.Option(metavar="PKL", help="Write the --planner's plans on an official split for NAVSIM.")
    ] = None,
    source: Annotated[
        str | None, typer.Option(metavar="NAME", help="The split to submit, if there are several.")
    ] = None,
    team: TeamOption = None,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Compute what is missing or stale, and print the leaderboard."""
    from pseudosim_assets.inputs.registry import add_planner
    from pseudosim_assets.resources.home import Home
    from pseudosim_assets.resources.settings import write_setting

    opened = Home.open(home)
    if write_submission:
        check_submission(write_submission, planner or [], team)
    names = add_planner(opened, *planner) if planner else []
    if protocol:
        write_setting(opened, "scoring.protocols", ",".join(protocol))
    rebuild = tuple(opened.registry().sources) if rebuild_library else ()
    run_and_show(opened, Request(tuple(scene or ()), cameras, scheduler, closed_loop, rebuild=rebuild), as_json)
    if write_submission:
        from pseudosim_assets.results.exchange import submit

        note(
            f"Wrote {submit(opened, names[0], write_submission, source, team_of(team)):,} plans to {write_submission}."
        )


def run_and_show(home: "Home", request: Request, as_json: bool = False) -> Outcome:
    """Raises `InputError` after the result is shown, if anything failed."""
    from pseudosim_assets.cli.bars import Bars
    from pseudosim_assets.results.leaderboard import leaderboard
    from pseudosim_assets.run import run as update

    with Bars() as bars:
        outcome = update(home, request, bars)
    rows, checks, filtered = leaderboard(home)
    computed = ", ".join(f"{asset} {scenes:,}" for asset, scenes in (+outcome.computed).items())
    note(f"Computed, in scenes: {computed}." if computed else "Nothing was stale.", "dim")
    if as_json:
        print_json(outcome.to_json())
    else:
        print_leaderboard(home, rows)
        if not rows:
            say("No scene has a final score." if home.registry().planners else _NO_PLANNER)
        print_filtered(filtered)
        if request.closed_loop:
            print_closed_loop(home)
    if request.scenes and rows:
        note("The leaderboard covers only the scenes that are fresh for every planner.", "dim")
    for name, check in checks.items():
        if not check["passed"]:
            note(f"Check {name}: {check['message']}", "yellow")
    if lines := outcome.failure_lines():
        more = (
            [f"… and {len(lines) - _MOST_FAILURE_LINES} more, which --json lists."]
            if lines[_MOST_FAILURE_LINES:]
            else []
        )
        raise InputError("\n  ".join(["The rest finished, but:", *lines[:_MOST_FAILURE_LINES], *more]))
    return outcome
