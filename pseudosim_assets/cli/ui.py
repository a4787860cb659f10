"""`ui`."""

import os
import signal
import sys
import tempfile
from typing import Annotated

import typer

from pseudosim_assets.cli.app import DEFAULT_HOME, HomeOption, app
from pseudosim_assets.cli.output import note

_LOOPBACK = "127.0.0.1"


@app.command()
def ui(port: Annotated[int, typer.Option(min=1, max=65535)] = 3000, home: HomeOption = DEFAULT_HOME) -> None:
    """Open the Dagster UI on this machine only. Its sensors keep the results up to date."""
    import socket
    from contextlib import suppress

    from filelock import Timeout

    from pseudosim.errors import InputError
    from pseudosim_assets.events import sync_partitions
    from pseudosim_assets.resources.history import FOLDER, open_history, plain_path
    from pseudosim_assets.resources.home import Home
    from pseudosim_assets.survey import Survey

    opened = Home.open(home)
    try:
        socket.create_server((_LOOPBACK, port)).close()
    except OSError as error:
        raise InputError(f"Port {port} cannot be used ({error.strerror}). Choose another with --port.") from error
    has_history = (opened.root / FOLDER).exists()  # then a run that is under way has put it in order
    with suppress(Timeout), opened.running().acquire(blocking=not has_history), open_history(opened) as instance:
        sync_partitions(instance, Survey(opened))
    note(f"The UI will be at http://{_LOOPBACK}:{port}/asset-groups. Ctrl-C stops it.")
    folder = plain_path(opened, lambda: tempfile.mkdtemp(prefix="pseudosim-ui-")) / FOLDER
    os.environ.update(DAGSTER_HOME=str(folder), PSEUDOSIM_HOME=str(opened.root))
    os.chdir(folder / "history")  # Dagster reads .env from where it starts
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` ignores it, and Dagster would too
    options = ["-m", "pseudosim_assets.definitions", "-h", _LOOPBACK, "-p", str(port), "--log-level", "warning"]
    os.execv(sys.executable, [sys.executable, "-W", "ignore", "-m", "dagster", "dev", *options])
