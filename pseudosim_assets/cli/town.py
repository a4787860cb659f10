"""`pseudosim town`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from pseudosim.datasets.town.settings import SensorSettings
from pseudosim.errors import InputError
from pseudosim_assets.cli.app import DEFAULT_HOME, JsonOption, UnusedHome, app
from pseudosim_assets.cli.output import note, print_json, say


@app.command()
def town(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where the logs go. Those already there are kept.")],
    logs: Annotated[int, typer.Option(help="How many logs, each in a district of its own.")] = 10,
    seed: Annotated[int, typer.Option(help="The same seed gives the same files.")] = 0,
    sensors: Annotated[
        bool, typer.Option("--sensors", metavar="", help="Also record eight cameras and a LiDAR.")
    ] = False,
    seconds: Annotated[float, typer.Option(help="The length of each log.")] = 20.0,
    width: Annotated[int, typer.Option(help="With --sensors: the images' width.")] = SensorSettings.width,
    rate: Annotated[int, typer.Option(help="With --sensors: images and sweeps a second.")] = SensorSettings.camera_hz,
    home: UnusedHome = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Write logs of the built-in town, in the open log format."""
    from pseudosim.planners.learned.examples import FIRST_SEED

    if seed >= FIRST_SEED:
        raise InputError(f"The built-in planners are trained on seeds from {FIRST_SEED:,}. Choose a lower one.")
    settings = SensorSettings(width, rate, rate)
    folders = write_with_progress(folder, logs, seed, seconds, settings if sensors else None)
    if as_json:
        print_json({"logs": folders})
    else:
        say(f"{folder} holds {logs} town {'log' if logs == 1 else 'logs'} of seed {seed}, ready for `pseudosim add`.")


def write_with_progress(
    folder: Path, logs: int, seed: int, seconds: float, sensors: SensorSettings | None
) -> list[Path]:
    title = "Ray-casting the town" if sensors else "Driving through the town"
    note(f"{title}: {folder}")
    from pseudosim.datasets.town.generate import write_town
    from pseudosim_assets.cli.bars import Bars

    with Bars() as bars:
        return write_town(folder, logs, seed, seconds=seconds, sensors=sensors, progress=partial(bars.show, title))
