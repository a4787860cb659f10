"""`study fidelity`."""

from typing import Annotated, Any

import typer

from pseudosim.errors import InputError
from pseudosim_assets.cli.app import DEFAULT_HOME, HomeOption, JsonOption
from pseudosim_assets.cli.output import note, print_json, print_table, say
from pseudosim_assets.cli.study import study


@study.command()
def fidelity(
    planner: Annotated[
        list[str] | None,
        typer.Option(metavar="P", help="A camera planner. By default, latent-transfuser's three variants."),
    ] = None,
    source: Annotated[str | None, typer.Option(metavar="NAME", help="In place of town logs made for it.")] = None,
    logs: Annotated[
        int | None, typer.Option(min=1, help="At most this many, with 3 scenes each. By default 12.")
    ] = None,
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of the reconstructions: quick in the town, else the home's.")
    ] = None,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Measure how much of a camera planner's drop in Stage 2 comes from rendering."""
    from pseudosim_assets.cli.bars import Bars
    from pseudosim_assets.resources.home import Home
    from pseudosim_assets.results.studies import page_path, tables_of
    from pseudosim_assets.studies.definitions import run_study
    from pseudosim_assets.studies.fidelity.design import LOGS, Study
    from pseudosim_assets.studies.fidelity.study import compare
    from pseudosim_assets.studies.shared import named_planners

    opened = Home.open(home) if source else Home.create(home)
    request = Study(source, logs or LOGS, preset, named_planners(opened, planner or []))
    with Bars() as bars:
        finished, outcome = run_study(opened, lambda: compare(opened, request, bars), bars)
    page, rows = (
        page_path(opened, finished.asset, finished.name),
        tables_of(opened, finished)[finished.asset].to_pylist(),
    )
    filtered = finished.part.facts["summary"]["filtered"]
    for reason, count in filtered.items():
        note(f"Filtered {count} scene{'s' * (count != 1)}: {reason}", "yellow")
    if as_json:
        print_json({"study": finished.name, "report": page, **outcome.to_json(), "filtered": filtered, "rows": rows})
    else:
        _print_conditions(rows)
        say(f"Report: {page}")
    if errors := outcome.failure_lines() + ["Every scene was filtered."] * (not rows):
        raise InputError("\n  ".join(errors))


def _print_conditions(rows: list[dict[str, Any]]) -> None:
    from pseudosim.studies.fidelity.conditions import FEW_LOGS, FULL, REAL_TWIN

    def change(row: dict[str, Any]) -> str | None:
        interval = " ({change_low:+.3f} to {change_high:+.3f})" * (row["logs"] > 1)
        return row["reference"] and ("{change:+.3f}" + interval).format(**row)

    def pipeline(row: dict[str, Any]) -> str | None:
        return row["pipeline"] if row["condition"] in REAL_TWIN else None

    for planner in dict.fromkeys(row["planner"] for row in rows):
        own = [row for row in rows if row["planner"] == planner and (row["pipeline"] == FULL or pipeline(row))]
        cells = [
            (row["condition"], pipeline(row), row["score"], row["miou"], row["reference"], change(row)) for row in own
        ]
        columns = ("condition", "pipeline", "score", "mIoU", "against", "change (95% interval)")
        print_table(columns, cells, f"{planner}, {own[0]['scenes']} scenes")
    if rows and rows[0]["logs"] < FEW_LOGS:
        note("With so few logs the intervals are too narrow, or missing. Read these figures as a trial.", "yellow")
