"""`pseudosim export`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from pseudosim_assets.cli.app import DEFAULT_HOME, HomeOption, JsonOption, app
from pseudosim_assets.cli.output import print_json, say


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder, which becomes a NAVSIM data root.")],
    name: Annotated[str, typer.Option(help="The split's name.")] = "pseudosim_two_stage",
    source: Annotated[str | None, typer.Option(metavar="NAME", help="Which source, if the home has several.")] = None,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Write a generated bank, with its logs, maps and images, as a two-stage split in NAVSIM's format."""
    from pseudosim_assets.cli.bars import Bars
    from pseudosim_assets.resources.home import Home
    from pseudosim_assets.results.exchange import export_bank

    with Bars() as bars:
        done = export_bank(Home.open(home), folder, name, source, bars)
    counts = {"stage1": 2 * len(done.groups), "stage2": 2 * sum(len(group.pairs) for group in done.groups)}
    if as_json:
        gaps = {"left_out": done.left_out, "unrendered": done.unrendered, "missing_images": done.missing_images}
        return print_json({"split": done.split, **counts, "images": done.images, **gaps})
    say(f"Exported {counts['stage1']:,} Stage-1 and {counts['stage2']:,} Stage-2 scenes with {done.images:,} images.")
    for reason, count in Counter(done.left_out.values()).items():
        say(f"Scenes left out: {count:,} ({reason}).")
    if done.unrendered:
        say(
            f"{len(done.unrendered):,} of {len(done.groups):,} banks have no images, so no camera agent can run on "
            "this split. `pseudosim run --cameras` renders them where the log has cameras, and filters the others."
        )
    if done.missing_images:
        say(f"Recorded images that the logs lack: {done.missing_images:,}.")
    say(f"Split: {done.split}")
