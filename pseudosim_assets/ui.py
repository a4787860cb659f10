"""Serves the Dagster UI for one home, and leaves no process and no file behind."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress

import psutil
from filelock import FileLock, Timeout

from pseudosim.errors import InputError
from pseudosim_assets.partitions import sync_partitions
from pseudosim_assets.resources.history import FOLDER, cancel_launched_runs, open_history, plain_path
from pseudosim_assets.resources.home import Home
from pseudosim_assets.survey import Survey

_LOOPBACK = "127.0.0.1"
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def serve(home: Home, port: int, announce: Callable[[str], None]) -> None:
    """Until Ctrl-C, which ends the UI's runs too. `announce` is given the address."""
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(home.root / ".ui.lock", blocking=False))
            socket.create_server((_LOOPBACK, port)).close()
        except Timeout:
            raise InputError(f"A UI is already open for {home.root}.") from None
        except OSError as error:
            raise InputError(f"Port {port} cannot be used ({error.strerror}). Choose another with --port.") from error
        has_history = (home.root / FOLDER).exists()  # then a run that is under way has put it in order
        with suppress(Timeout), home.running().acquire(blocking=not has_history), open_history(home) as instance:
            sync_partitions(instance, Survey(home))
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="pseudosim-ui-"))
        folder = plain_path(home, scratch) / FOLDER
        cancel_launched_runs(folder)  # by a UI that was killed
        stack.callback(cancel_launched_runs, folder)
        for stop in _STOPS:  # also SIGINT, which a shell's `&` ignores
            stack.callback(signal.signal, stop, signal.signal(stop, signal.default_int_handler))
        places = {"DAGSTER_HOME": str(folder), "PSEUDOSIM_HOME": str(home.root), "TMPDIR": scratch}
        options = ["-m", "pseudosim_assets.definitions", "-h", _LOOPBACK, "-p", str(port), "--log-level", "warning"]
        server = subprocess.Popen(
            [sys.executable, "-m", "dagster", "dev", *options],
            cwd=folder / "history",  # Dagster reads .env from where it starts
            env={**os.environ, **places, "PYTHONWARNINGS": "ignore"},
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        stack.callback(_end, server)
        with suppress(KeyboardInterrupt):
            announce(f"http://{_LOOPBACK}:{port}/asset-groups")
            raise ChildProcessError(f"Dagster ended with code {server.wait()}.")


def _end(server: subprocess.Popen[bytes]) -> None:
    """Asked to stop, Dagster would let its runs finish. Killing one loses no stored result."""
    for stop in _STOPS:
        signal.signal(stop, signal.SIG_IGN)
    with suppress(ProcessLookupError):
        os.killpg(server.pid, signal.SIGSTOP)  # so that none starts another meanwhile
        for process in psutil.process_iter():
            with suppress(ProcessLookupError, PermissionError, psutil.Error):
                # multiprocessing's tracker stays to remove the others' semaphores, and then ends by itself.
                if os.getpgid(process.pid) == server.pid and "resource_tracker" not in " ".join(process.cmdline()):
                    process.kill()
        os.killpg(server.pid, signal.SIGCONT)
    server.wait()
