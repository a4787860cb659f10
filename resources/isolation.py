"""Puts questions to planners in another process, and replaces that process when it hangs or dies."""

import io
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from pseudosim.errors import InputError
from pseudosim.examinee import Answer, NoAnswer
from pseudosim.scene.road import RoadMap

LOADING_S = 600.0
Place = tuple[str, Path]  # a planner's spec, and the folder that it is loaded from

_STDERR = 2


class Host:
    """The near end of `planner_host`. Its process starts when it is first needed."""

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._keeper: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._connection: Connection | None = None
        self._loaded: set[Place] = set()
        self._roads: dict[int, RoadMap] = {}  # those that the process has

    def ask(
        self, planner: Place, question: Callable[..., Answer], arguments: Sequence[object], calls: int = 0
    ) -> Answer:
        """The time limit holds for the whole question, or else for each of its `calls` of the planner."""
        if planner not in self._loaded:
            try:
                self._exchange((planner, None, (), None), LOADING_S)
            except NoAnswer as lost:
                raise InputError(f"Planner {planner[0]} failed to load. {lost}") from None
            self._loaded.add(planner)
        if calls:
            return self._exchange((planner, question, arguments, self._timeout_s), LOADING_S + calls * self._timeout_s)
        return self._exchange((planner, question, arguments, None), self._timeout_s)

    def close(self) -> None:
        if self._keeper:
            process, control = self._keeper
            control.close()
            process.wait()
        if self._connection:
            self._connection.close()
        self._keeper = self._connection = None

    def _exchange(self, request: object, limit_s: float) -> Any:
        connection = self._connection or self._start()
        try:
            connection.send(self._packed(request))
            if connection.poll(limit_s):
                if isinstance(answer := connection.recv(), InputError):
                    raise answer
                return answer
        except (EOFError, ConnectionError):
            if (code := self._end()) != -signal.SIGALRM:
                ending = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with code {code}"
                raise NoAnswer(f"The planner's process {ending}.") from None
            limit_s = self._timeout_s
        else:
            self._end()
        raise NoAnswer(f"The planner gave no answer within {limit_s:g} s (planners.timeout_s).")

    def _packed(self, request: object) -> tuple[dict[int, RoadMap | None], bytes]:
        """A map is large, so it goes by number, and is sent only if the last request with maps did not have it."""
        roads: dict[int, RoadMap] = {}

        class Pickler(pickle.Pickler):
            def persistent_id(self, value: object) -> int | None:
                return id(roads.setdefault(id(value), value)) if type(value) is RoadMap else None

        Pickler(content := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(request)
        known, self._roads = self._roads, roads or self._roads
        return {number: None if number in known else road for number, road in roads.items()}, content.getvalue()

    def _start(self) -> Connection:
        if self._keeper is None:
            control, theirs = socket.socketpair()
            with theirs:
                module, descriptor = "pseudosim_assets.resources.planner_host", theirs.fileno()
                command = [sys.executable, "-P", "-u", "-m", module, str(descriptor)]
                process = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=_STDERR, pass_fds=[descriptor], start_new_session=True
                )
            self._keeper = process, control
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._keeper[1], [b"+"], [theirs.fileno()])
        self._connection = Connection(ours.detach())
        return self._connection

    def _end(self) -> int:
        assert self._keeper and self._connection
        self._connection.close()
        self._connection, self._loaded, self._roads = None, set(), {}
        control = self._keeper[1]
        control.send(b"-")
        return int.from_bytes(control.recv(2), signed=True)
