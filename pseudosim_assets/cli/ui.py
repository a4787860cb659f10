"""`ui`."""

from typing import Annotated

import typer

from pseudosim_assets.cli.app import DEFAULT_HOME, HomeOption, app
from pseudosim_assets.cli.output import note


@app.command()
def ui(port: Annotated[int, typer.Option(min=1, max=65535)] = 3000, home: HomeOption = DEFAULT_HOME) -> None:
    """Open the Dagster UI on this machine only. Its sensors keep the results up to date."""
    from pseudosim_assets.resources.home import Home
    from pseudosim_assets.ui import serve

    serve(Home.open(home), port, lambda address: note(f"The UI will be at {address}. Ctrl-C stops it."))
