"""`run`, and the leaderboard that it prints."""

from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pseudosim.errors import InputError
from pseudosim_assets.cli.app import DEFAULT_HOME, HomeOption, JsonOption, app
from pseudosim_assets.cli.official import TeamOption, check_submission, team_of
from pseudosim_assets.cli.output import note, print_json, print_table, say
from pseudosim_assets.outcome import Outcome, Request

if TYPE_CHECKING:
    from pseudosim_assets.resources.home import Home

_MOST_FAILURE_LINES = 12
Names = list[str] | None


@app.command()
def run(
    planner: Annotated[Names, typer.Option(help="A built-in name, module:Class or file.py:Class. Remembered.")] = None,
    scene: Annotated[Names, typer.Option(metavar="ID", help="Only these scenes.")] = None,
    protocol: Annotated[Names, typer.Option(metavar="NAME", help="Score under these protocols. Remembered.")] = None,
    cameras: Annotated[bool, typer.Option("--cameras", help="Reconstruct the scenes and render their starts.")] = False,
    closed_loop: Annotated[bool, typer.Option("--closed-loop", help="Also drive 8 s in closed loop.")] = False,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    rebuild_library: Annotated[
        bool, typer.Option("--rebuild-library", help="Harvest motions from today's logs, which changes the banks.")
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
    rows, checks = leaderboard(home)
    computed = ", ".join(f"{asset} {scenes:,}" for asset, scenes in (+outcome.computed).items())
    note(f"Computed, in scenes: {computed}." if computed else "Nothing was stale.", "dim")
    if as_json:
        print_json(outcome.to_json())
    elif rows:
        print_leaderboard(rows)
    elif not home.registry().planners:
        say("No planner yet. Try `pseudosim run --planner constant-velocity`.")
    else:
        say('No scene has a final score. `pseudosim sql "from funnel"` says why.')
    if request.closed_loop and not as_json:
        _print_closed_loop(home)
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


def print_leaderboard(rows: list[dict[str, Any]]) -> None:
    from pseudosim.metrics.protocols import TERMS

    def percent(value: float | None) -> int | None:
        return None if value is None else round(100 * value)

    for (source, protocol), group in groupby(rows, lambda row: (row["source"], row["protocol"])):
        ranked = list(group)
        totals = [
            (
                *(
                    row["planner"],
                    row["score"],
                    None if row["low"] is None else f"{row['low']:.3f} – {row['high']:.3f}",
                ),
                *(row[column] for column in ("stage1", "stage2", "scenes", "failures")),
            )
            for row in ranked
        ]
        columns = ("planner", "score", "95% interval", "stage 1", "stage 2", "scenes", "failures")
        print_table(columns, totals, f"{source}, protocol {protocol}")
        judged = [term for term in TERMS if any(row[f"stage1_{term}"] is not None for row in ranked)]
        terms = [
            (row["planner"] if stage == 1 else "", stage, *(percent(row[f"stage{stage}_{term}"]) for term in judged))
            for row in ranked
            for stage in (1, 2)
            if row[f"stage{stage}"] is not None
        ]
        print_table(("sub-scores, %", "stage", *map(str.upper, judged)), terms)


def _print_closed_loop(home: "Home") -> None:
    from pseudosim_assets.results.leaderboard import ask

    ranked = ask(home, "from closed_loop_leaderboard where planner in ?", [list(home.registry().planners)])
    for source, group in groupby(ranked, lambda row: row.pop("source")):
        rows = list(group)
        columns = [name.replace("_", " ") for name in rows[0]]
        print_table(columns, [list(row.values()) for row in rows], f"{source}, closed loop")
