"""`pseudosim score`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pseudosim.files import write_whole
from pseudosim_assets.cli.app import DEFAULT_HOME, JsonOption, UnusedHome, app
from pseudosim_assets.cli.official import (
    SPLIT_HELP,
    DataOption,
    MapsOption,
    TeamOption,
    check_submission,
    check_target,
    team_of,
)
from pseudosim_assets.cli.output import print_json, say

if TYPE_CHECKING:
    from pseudosim.planners.base import Planner


@app.command()
def score(
    submission: Annotated[str, typer.Argument(help="A submission.pkl, a NAVSIM agent's YAML, or any other planner.")],
    split: Annotated[str, typer.Option(metavar="FILE", help=SPLIT_HELP)],
    out: Annotated[Path, typer.Option(metavar="CSV", help="With several protocols: result.<protocol>.csv for each.")],
    data: DataOption = None,
    maps: MapsOption = None,
    protocol: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="navsim-v2 (default), navsim-v2-legacy, navsim-v1 or paper. Repeatable."),
    ] = None,
    traffic: Annotated[
        str | None, typer.Option(metavar="KIND", help="For a one-stage split: replay (NAVSIM's default) or reactive.")
    ] = None,
    stage_two: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The Stage-2 download. Default: <data>/<split name>.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Which seed of a v1 submission, counted from 0.")] = None,
    ignore_extra: Annotated[
        bool, typer.Option("--ignore-extra", metavar="", help="Allow plans that the split has no scene for.")
    ] = False,
    write_submission: Annotated[
        Path | None, typer.Option(metavar="PKL", help="Also write the plans for the leaderboard.")
    ] = None,
    team: TeamOption = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes. Default: up to two.")] = None,
    home: UnusedHome = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Score a submission or an agent on a NAVSIM split, and write the official CSV. Needs no home."""
    from pseudosim.navsim import submission as submissions
    from pseudosim.navsim.evaluate import evaluate
    from pseudosim_assets.cli.bars import Bars

    check_target(out, ".csv")
    if write_submission:
        check_submission(write_submission, [submission], team)
    protocols = [name.strip() for entry in protocol or ["navsim-v2"] for name in entry.split(",")]
    with Bars() as bars, redirect_stdout(sys.stderr):  # agents print
        result = evaluate(
            _source(submission),
            data,
            split,
            protocols,
            maps=maps,
            stage_two=stage_two,
            traffic=traffic,
            seed=seed,
            ignore_extra=ignore_extra,
            workers=workers,
            progress=bars.show,
        )
    summaries = []
    for method, table in zip(result.methods, result.tables, strict=True):
        path = out if len(result.tables) == 1 else out.with_suffix(f".{table.protocol}{out.suffix}")
        write_whole(path, table.to_csv().encode())
        summary = {
            "protocol": table.protocol,
            "traffic": method.traffic,
            "scenes": len(table.rows),
            "score": table.score,
        }
        if len(table.summary) > 1:
            summary |= zip(("stage1", "stage2"), (row[-1] for row in table.summary.values()), strict=False)
        summaries.append({**summary, "csv": path})
    if write_submission:
        first = {scene.token: result.plans[scene.token] for scene in result.benchmark.scenes}
        second = {token: plan for token, plan in result.plans.items() if token not in first}
        submissions.write_submission(write_submission, first, second or None, team_of(team))
    if as_json:
        return print_json({"split": result.benchmark.name, "results": summaries})
    for row in summaries:
        stages = f" (Stage 1 {row['stage1']:.4f}, Stage 2 {row['stage2']:.4f})" if "stage1" in row else ""
        scope = f"{row['scenes']:,} scenes, {row['traffic']} traffic"
        say(f"{row['protocol']}: {row['score']:.4f}{stages}, {scope}: {row['csv']}")


def _source(named: str) -> "Path | Planner":
    path = Path(named)
    if path.suffix.lower() in (".pkl", ".pickle") or (path.is_file() and path.suffix not in (".py", ".yaml", ".yml")):
        return path
    from pseudosim.planners.loading import load_planner

    return load_planner(named)
