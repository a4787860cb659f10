"""`pseudosim demo`."""

import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from pseudosim.datasets.town.settings import SensorSettings
from pseudosim.errors import InputError
from pseudosim_assets.cli.app import DEFAULT_HOME, HomeOption, JsonOption, app
from pseudosim_assets.cli.output import note, say
from pseudosim_assets.cli.run import run_and_show
from pseudosim_assets.cli.study import print_correlation, run_correlation
from pseudosim_assets.cli.town import write_with_progress
from pseudosim_assets.outcome import Request

PLANNERS = ("constant-velocity", "idm", "pdm-closed")
SEED, FILMED_SEED = 0, 1
LOG_S, FILMED_S = 20, 14
EVERY = 8  # scenes


@dataclass(frozen=True)
class Size:
    source: str
    logs: int
    sensors: SensorSettings
    studied_scenes: int
    preset: str


FULL = Size("town", 20, SensorSettings(320, 4, 4), 12, "quick")
SMALL = Size(
    "small-town",
    6,
    SensorSettings(96, 2, 2, ("cam_f0", "cam_l0", "cam_r0")),
    4,
    "tiny",
)


@app.command()
def demo(
    small: Annotated[
        bool, typer.Option("--small", metavar="", help="A few scenes and blurred images, to try an install.")
    ] = False,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Run the whole method on the built-in town."""
    from pseudosim_assets.cli.bars import Bars
    from pseudosim_assets.inputs.registry import add_planner, add_source
    from pseudosim_assets.resources.home import Home
    from pseudosim_assets.results.report import write_report
    from pseudosim_assets.results.studies import page_path
    from pseudosim_assets.run import run
    from pseudosim_assets.studies.correlation.design import Study
    from pseudosim_assets.survey import Survey

    size, opened = SMALL if small else FULL, Home.create(home)
    own = {f"logs/{FULL.source}", f"logs/{SMALL.source}"}
    if others := [name for name, source in opened.registry().sources.items() if source.path not in own]:
        raise InputError(f"{opened.root} holds your source {others[0]}. Give the demo a home of its own with --home.")
    folder = opened.root / "logs" / size.source
    note("A second demo computes only what has changed.", "dim")
    write_with_progress(folder, size.logs, SEED, LOG_S, None)
    (filmed,) = write_with_progress(folder, 1, FILMED_SEED, FILMED_S, size.sensors)
    defaults: dict[str, dict[str, object]] = {"scenes": {"every": EVERY}, "reconstruction": {"preset": size.preset}}
    with Bars() as bars:
        add_source(opened, folder, progress=bars, defaults=defaults)
        add_planner(opened, *PLANNERS)
        logs = Survey(opened, progress=bars).logs  # with unique ids: the other demo's scenes have the same tokens
        # A log's first scene has no earlier partner, without which it has no EC and cannot be exported.
        scene = next(log.scenes[:2][-1].id for log in logs if log.handle.path == filmed)
        note(f"Reconstructing the street of scene {scene}, and rendering its starts")
        run(opened, Request((scene,), cameras=True), bars)
    note("Checking the method against closed-loop driving, on a few planners and scenes")
    studied, _ = run_correlation(opened, Study(size.source, size.studied_scenes, small=True))
    if not as_json:
        print_correlation(studied)
    note("Scoring the planners from every start of every scene")
    run_and_show(opened, Request(), as_json)
    with Bars() as bars:
        report = write_report(opened, progress=bars)
    tell = note if as_json else say
    tell(f"The study:     {page_path(opened, studied.asset, studied.name)}")
    tell(f"Report:        {report}")
    tell(f"Browse it all: {_command(home, 'ui')}")
    tell(f"Why a score:   {_command(home, 'explain', scene, '--planner', PLANNERS[0])}")


def _command(home: Path, *words: str) -> str:
    """As the user would have to type it: `make demo` runs a program that is not on their path."""
    program, found = Path(sys.executable).with_name("pseudosim"), shutil.which("pseudosim")
    if program.is_relative_to(Path.cwd()):
        program = program.relative_to(Path.cwd())
    name = "pseudosim" if found and program.exists() and program.samefile(found) else str(program)
    return shlex.join([name, *words, *(["--home", str(home)] if home != DEFAULT_HOME else [])])
