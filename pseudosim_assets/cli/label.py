"""`pseudosim label`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from pseudosim_assets.cli.app import DEFAULT_HOME, JsonOption, UnusedHome, app
from pseudosim_assets.cli.official import SPLIT_HELP, DataOption, MapsOption, check_target
from pseudosim_assets.cli.output import print_json, say


@app.command()
def label(
    vocabulary: Annotated[Path, typer.Argument(help="A .npy file of (N, 8, 3) or (N, 40, 3) plans.")],
    out: Annotated[Path, typer.Option(metavar="PARQUET", help="One row per scene, with N values per sub-score.")],
    data: DataOption = None,
    maps: MapsOption = None,
    split: Annotated[str | None, typer.Option(metavar="FILE", help=f"{SPLIT_HELP} Default: every scene.")] = None,
    protocol: Annotated[str, typer.Option(metavar="NAME")] = "navsim-v2",
    traffic: Annotated[
        str | None, typer.Option(metavar="KIND", help="reactive (default, except in navsim-v1) or replay.")
    ] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Cores to use. Default: all.")] = None,
    home: UnusedHome = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Score a trajectory vocabulary in every scene, for training. Run it again to resume. Needs no home."""
    from pseudosim.training import labels
    from pseudosim_assets.cli.bars import Bars

    check_target(out, ".parquet")
    with Bars() as bars:
        done = labels.label(
            vocabulary, out, data, split, maps, protocol, traffic, workers, partial(bars.show, "Scenes")
        )
    if as_json:
        return print_json({**done._asdict(), "protocol": protocol, "out": out})
    earlier = f" ({done.scenes - done.computed:,} of them earlier)" if done.computed < done.scenes else ""
    say(f"{protocol}: scored {done.plans:,} plans in {done.scenes:,} scenes{earlier}: {out}")
