"""`study`, and its command `correlation`."""

from typing import TYPE_CHECKING, Annotated

import typer

from pseudosim.errors import InputError
from pseudosim_assets.cli.app import DEFAULT_HOME, METHOD_PANEL, HomeOption, JsonOption, app
from pseudosim_assets.cli.output import interval, note, print_json, print_table, say

if TYPE_CHECKING:
    from pseudosim_assets.outcome import Outcome
    from pseudosim_assets.resources.home import Home
    from pseudosim_assets.results.studies import Finished
    from pseudosim_assets.studies.correlation.design import Study

study = typer.Typer(help="Test the method itself.", no_args_is_help=True)
app.add_typer(study, name="study", rich_help_panel=METHOD_PANEL)


@study.command()
def correlation(
    source: Annotated[str | None, typer.Option(metavar="NAME", help="One source; by default, each in turn.")] = None,
    town: Annotated[
        bool,
        typer.Option("--town", metavar="", help="Town logs made for the study. The default if there is no source."),
    ] = False,
    scenes: Annotated[int | None, typer.Option(min=2, help="At most this many: 440, or 12 with --small.")] = None,
    small: Annotated[
        bool, typer.Option("--small", metavar="", help="Nine rule-based planners, so nothing is trained.")
    ] = False,
    planner: Annotated[
        list[str] | None, typer.Option(metavar="P", help="A planner of your own, to join the others.")
    ] = None,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Measure how well each way of scoring tracks closed-loop driving."""
    from pseudosim_assets.resources.home import Home
    from pseudosim_assets.results.studies import page_path, tables_of
    from pseudosim_assets.studies.correlation.design import SCENES, SMALL_SCENES, Study
    from pseudosim_assets.studies.shared import named_planners

    if source and town:
        raise InputError("Choose --source or --town, not both.")
    opened = Home.open(home) if source else Home.create(home)
    known = opened.registry().sources
    sources: list[str | None] = [source] if source or town or not known else [*known]
    joined, reports, errors = named_planners(opened, planner or []), [], []
    for name in sources:
        try:
            finished, outcome = run_correlation(
                opened, Study(name, scenes or (SMALL_SCENES if small else SCENES), small, joined)
            )
        except InputError as error:
            errors.append(str(error))
            continue
        errors += outcome.failure_lines()
        page, summary = page_path(opened, finished.asset, finished.name), finished.part.facts["summary"]
        if as_json:
            rows = tables_of(opened, finished)[finished.asset].to_pylist()
            told = {key: summary[key] for key in ("selected", "caution", "filtered")}
            reports.append({"study": finished.name, "report": page, **outcome.to_json(), **told, "rows": rows})
        else:
            print_correlation(finished)
            say(f"Report: {page}")
    if as_json:
        print_json(reports)
    if errors:
        raise InputError("\n  ".join(errors))


def run_correlation(home: "Home", request: "Study") -> tuple["Finished", "Outcome"]:
    from pseudosim_assets.cli.bars import Bars
    from pseudosim_assets.studies.correlation.study import correlate
    from pseudosim_assets.studies.definitions import run_study

    with Bars() as bars:
        return run_study(home, lambda: correlate(home, request, bars), bars)


def print_correlation(finished: "Finished") -> None:
    summary = finished.part.facts["summary"]
    rows = summary["held-out logs"]
    title = f"{finished.name}: {rows[0]['planners']} planners against the closed loop, in held-out scenes"
    cells = [(row["method"], row["pearson"], interval(row), row["spearman"], row["r2"], row["scenes"]) for row in rows]
    print_table(("method", "Pearson", "95% interval", "Spearman", "R²", "scenes"), cells, title)
    say(f"Selected on other logs: {summary['selected']}.")
    if summary["caution"]:
        note(summary["caution"], "yellow")
    for planner, count in summary["planner failures"].items():
        note(f"{planner} failed {count:,} times, each of which scores 0.", "yellow")
