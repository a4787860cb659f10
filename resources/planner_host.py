"""The process in which users' planners run, so that one that hangs or dies takes nothing else with it.

Its parent is a keeper that has imported the engine but no planner, and can fork a new host in milliseconds.
"""

import os
import signal
import socket
import sys
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path

from pseudosim.errors import InputError
from pseudosim.planners.base import Planner
from pseudosim.planners.loading import load_planner
from pseudosim_assets.resources.planner_jobs import describe


def _serve(connection: Connection) -> None:
    """A request without a job loads its planner. The map comes only when it changes."""
    planners: dict[tuple[str, Path], Planner] = {}
    road = None
    while True:
        spec, directory, job, new_road, scenes, arguments = connection.recv()
        with suppress(OSError):  # a planner named by an absolute path does not need it
            os.chdir(directory)
        answer: object
        if job is None:
            try:
                planners[spec, directory] = load_planner(spec)
                answer = describe(planners[spec, directory])
            except InputError as error:
                answer = error
        else:
            road = new_road or road
            answer = job(planners[spec, directory], [replace(scene, road=road) for scene in scenes], *arguments)
        connection.send(answer)


def _keep(control: socket.socket) -> None:
    """Forks a host for each socket that arrives. At the next byte, or the end of its owner, it kills that host."""
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        if (host := os.fork()) == 0:
            control.close()
            os.setsid()
            with suppress(EOFError, ConnectionError):
                _serve(Connection(descriptors[0]))
            os._exit(0)
        os.close(descriptors[0])
        with suppress(ConnectionError):
            control.recv(1)
        for kill in (os.killpg, os.kill):  # its own children too, if it got as far as leading a group
            with suppress(ProcessLookupError, PermissionError):
                kill(host, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(host, 0)[1])
        control.send(status.to_bytes(2, signed=True))


if __name__ == "__main__":
    with suppress(ConnectionError):
        _keep(socket.socket(fileno=int(sys.argv[1])))
