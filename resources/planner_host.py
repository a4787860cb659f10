"""The process in which users' planners run, so that one that hangs or dies takes nothing else with it.

Its parent is a keeper that has imported the engine but no planner, and can fork a new host in milliseconds.
"""

import io
import os
import pickle
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from multiprocessing.connection import Connection
from typing import Any

from pseudosim.errors import InputError
from pseudosim.planners.base import Planner
from pseudosim.planners.loading import load_planner
from pseudosim.scene.road import RoadMap
from pseudosim_assets.resources.isolation import Place

_TIMED = ("plan", "plan_far", "birds_eye")


def _serve(connection: Connection) -> None:
    """A request without a question loads its planner."""
    planners: dict[Place, Planner] = {}
    roads: dict[int, RoadMap] = {}

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> RoadMap:
            return roads[number]

    while True:
        sent, request = connection.recv()
        roads = {number: road or roads[number] for number, road in sent.items()} or roads
        place, question, arguments, alarm_s = Unpickler(io.BytesIO(request)).load()
        with suppress(OSError):  # a planner named by an absolute path does not need it
            os.chdir(place[1])
        answer = None
        try:
            if question is None:
                planners[place] = load_planner(place[0])
            else:
                with _alarms(planners[place], alarm_s) if alarm_s else nullcontext():
                    answer = question(planners[place], *arguments)
        except InputError as error:
            answer = error
        connection.send(answer)


@contextmanager
def _alarms(planner: Planner, seconds: float) -> Iterator[None]:
    """A slower call of one of the planner's methods ends this process."""

    def alarmed(function: Callable[..., Any]) -> Callable[..., Any]:
        def limited(*arguments: Any, **options: Any) -> Any:
            outer = signal.setitimer(signal.ITIMER_REAL, seconds)
            try:
                return function(*arguments, **options)
            finally:
                signal.setitimer(signal.ITIMER_REAL, *outer)

        return limited

    timed = {name: alarmed(getattr(planner, name)) for name in _TIMED if hasattr(planner, name)}
    rule_based = sys.modules.get("pseudosim.planners.rule_based")  # importing it would load numba
    if rule_based and isinstance(planner, rule_based.RuleBased):
        driver = planner.driver
        timed["driver"] = lambda *arguments, **options: alarmed(driver(*arguments, **options))
    attributes = vars(planner)  # which even a frozen planner has
    own = {name: attributes[name] for name in timed if name in attributes}
    attributes.update(timed)
    try:
        yield
    finally:
        for name in timed:
            del attributes[name]
        attributes.update(own)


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
