"""`add` and `remove`."""

from pathlib import Path
from typing import Annotated

import typer

from pseudosim_assets.cli.app import DEFAULT_HOME, HomeOption, JsonOption, app
from pseudosim_assets.cli.output import note, print_json, say


@app.command()
def add(
    path: Annotated[Path | None, typer.Argument(help="The logs. By default $OPENSCENE_DATA_ROOT.")] = None,
    maps: Annotated[Path | None, typer.Option(metavar="DIR", help="nuPlan's maps, if they lie elsewhere.")] = None,
    split: Annotated[str | None, typer.Option(metavar="FILE", help="A NAVSIM split: its scenes and starts.")] = None,
    name: Annotated[str | None, typer.Option(help="The source's name in tables.")] = None,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Register logs. Their format is told from their layout."""
    from pseudosim_assets.cli.bars import Bars
    from pseudosim_assets.inputs.registry import add_source
    from pseudosim_assets.resources.home import Home, absolute

    with Bars() as bars:
        logs = add_source(Home(absolute(home)), path, maps, split, name, bars)
    errors = [log.error for log in logs if log.error]
    scenes = sum(len(log.scenes) for log in logs)
    for error in errors:
        note(f"Unreadable: {error}", "yellow")
    if as_json:
        print_json({"source": logs[0].source, "logs": len(logs), "scenes": scenes, "unreadable": errors})
    else:
        readable = len(logs) - len(errors)
        say(
            f"Added {logs[0].source}: {scenes:,} scene{'s' * (scenes != 1)} in {readable:,} log{'s' * (readable != 1)}."
        )


@app.command()
def remove(
    names: Annotated[list[str], typer.Argument(help="Sources or planners, as `status` lists them.")],
    home: HomeOption = DEFAULT_HOME,
) -> None:
    """Forget sources or planners. They leave the tables at the next run."""
    from pseudosim_assets.inputs import registry
    from pseudosim_assets.resources.home import Home

    registry.remove(Home.open(home), names)
