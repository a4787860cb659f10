"""`explain` and `report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pseudosim_assets.cli.app import DEFAULT_HOME, HomeOption, JsonOption, app
from pseudosim_assets.cli.output import print_json, print_table, say

if TYPE_CHECKING:
    from pseudosim.reports.account import Account

_LIGHTEST_SHOWN = 0.005


@app.command()
def explain(
    scene: Annotated[str, typer.Argument(help="Its id, as in the tables.")],
    planner: Annotated[str, typer.Option(help="Its name on the leaderboard.")],
    protocol: Annotated[str | None, typer.Option(metavar="NAME", help="By default the home's first.")] = None,
    start: Annotated[int | None, typer.Option(help="The start to animate. By default the costliest.")] = None,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Say why a planner got its score in a scene, with an animated top view."""
    from pseudosim_assets.resources.home import Home
    from pseudosim_assets.results.explanation import account_of, write_explanation
    from pseudosim_assets.stages.workbench import Workbench
    from pseudosim_assets.survey import Survey

    opened = Home.open(home)
    account = account_of(Workbench(Survey(opened).state(scene)), planner.strip(), protocol)
    files = write_explanation(opened, account, start)
    if as_json:
        print_json(account.to_json() | files)
        return
    _print_account(account, start)
    for label, path in zip(("Animation", "Weights", "Every start"), files.values(), strict=True):
        say(f"{label + ':':13}{path}")


@app.command()
def report(
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="By default report.html in the home.")] = None,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Write the results as one HTML file that needs nothing else."""
    from pseudosim_assets.cli.bars import Bars
    from pseudosim_assets.resources.home import Home
    from pseudosim_assets.results.report import write_report

    with Bars() as bars:
        path = write_report(Home.open(home), out and out.absolute(), bars)
    if as_json:
        print_json({"path": path})
    else:
        say(str(path))


def _print_account(account: "Account", start: int | None) -> None:
    final, (first, *starts) = account.final, account.judged
    named = (("score", "score"), ("stage1", "Stage 1"), ("stage2", "Stage 2"))
    scores = ", ".join(f"{label} {final[column]:.3f}" for column, label in named if final[column] is not None)
    say(f"{final['planner']} in {account.scene} under {final['protocol']}: {scores}", "bold")
    say(account.summary)
    if final["nearest_start_m"] is not None:
        uniform = " That is too far for this protocol, so all starts weigh the same." * final["uniform_weights"]
        say(f"Stage 1 ends {final['nearest_start_m']:.1f} m from the nearest start.{uniform}")
    heavy = [one for one in starts if (one.weight or 0) >= _LIGHTEST_SHOWN or one.case.start == start]
    rows = []
    for judged in (first, *sorted(heavy, key=lambda one: -(one.weight or 0))):
        findings = [(found.rule.upper(), found.value, str(found)) for found in judged.findings]
        for index, finding in enumerate(findings or [("", "", "breaks no rule")]):
            rows.append((*(("", "", "") if index else (judged.title, judged.weight, judged.scores["score"])), *finding))
    print_table(("", "weight", "score", "rule", "value", "the planner"), rows)
    if light := len(starts) - len(heavy):
        say(f"{light} more starts weigh under {_LIGHTEST_SHOWN:.1%} each.", "dim")
