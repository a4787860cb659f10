"""`hard`."""

from typing import Annotated

import typer

from pseudosim_assets.cli.app import DEFAULT_HOME, HomeOption, JsonOption, app
from pseudosim_assets.cli.output import note, print_json, say


@app.command()
def hard(
    simple: Annotated[
        list[str] | None, typer.Option(metavar="PLANNER", help="Each of these must fail. By default constant-velocity.")
    ] = None,
    threshold: Annotated[float, typer.Option(min=0, max=1, help="The Stage-1 score that counts as doing well.")] = 0.8,
    ids: Annotated[bool, typer.Option("--ids", metavar="", help="Print only the scenes, one on each line.")] = False,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Rank the planners on the scenes where the human does well and simple planners fail."""
    from pseudosim_assets.cli.leaderboard import print_leaderboard
    from pseudosim_assets.resources.home import Home
    from pseudosim_assets.results.hard_scenes import hard_scenes, leaderboard_of

    opened = Home.open(home)
    scenes, judged = hard_scenes(opened, simple or ["constant-velocity"], threshold)
    note(f"{len(scenes):,} of {judged:,} scenes are hard.", "dim")
    if as_json:
        print_json({"scenes": scenes, "leaderboard": leaderboard_of(opened, scenes)})
    elif ids:
        for scene in scenes:
            say(scene)
    else:
        print_leaderboard(opened, leaderboard_of(opened, scenes))
