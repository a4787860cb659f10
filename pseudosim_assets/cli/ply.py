"""`ply`."""

from pathlib import Path
from typing import Annotated

import typer

from pseudosim.errors import InputError
from pseudosim_assets.cli.app import DEFAULT_HOME, HomeOption, app
from pseudosim_assets.cli.output import note


@app.command()
def ply(
    scene: Annotated[str, typer.Argument(help="The scene's id.")],
    out: Annotated[Path, typer.Argument(help="A new .ply file.")],
    home: HomeOption = DEFAULT_HOME,
) -> None:
    """Export a scene's reconstruction for a Gaussian splat viewer."""
    from pseudosim.files import write_whole
    from pseudosim.reconstruction.model import Reconstruction
    from pseudosim.reconstruction.ply import as_ply
    from pseudosim.scene.scene import NOW
    from pseudosim_assets.resources.home import Home
    from pseudosim_assets.stages.workbench import Workbench
    from pseudosim_assets.survey import Survey

    if out.exists():
        raise InputError(f"{out} exists already.")
    work = Workbench(Survey(Home.open(home)).state(scene))
    facts = work.state.facts("reconstructions")
    if "path" not in facts:
        raise InputError(f"{scene} has no reconstruction: {facts.get('reason') or 'run with --cameras first'}.")
    write_whole(out, as_ply(Reconstruction.load(work.home.root / facts["path"]), int(work.scene.times_us[NOW])))
    note(f"Wrote {out}.")
