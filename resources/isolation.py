"""Calls planners so that one that raises, hangs or dies costs only the observations on which it does."""

import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pseudosim.errors import InputError
from pseudosim.navsim.problems import Problems
from pseudosim.planners.base import Planner
from pseudosim.planners.calling import Plan, call_planner
from pseudosim.planners.loading import BUILT_IN, load_planner, parse
from pseudosim.scene.road import RoadMap
from pseudosim.scene.scene import Scene
from pseudosim_assets.resources import planner_jobs

if TYPE_CHECKING:
    from pseudosim.closed_loop.scenario import Scenario

Answer = TypeVar("Answer")

_LOADING_S = 600.0
_STDERR = 2


@dataclass(frozen=True)
class Located:
    spec: str
    directory: Path

    @property
    def built_in(self) -> bool:
        return parse(self.spec)[0] in BUILT_IN


class _HostLost(Exception):
    pass


class PlannerRunner:
    """Built-in planners run in this process, all others in a host process. For one thread."""

    def __init__(self, timeout_s: float = _LOADING_S) -> None:
        self._timeout_s = timeout_s
        self._built_in: dict[Located, Planner] = {}
        self._batch_sizes: dict[Located, int] = {}
        self._keeper: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._host: Connection | None = None
        self._hosted: set[Located] = set()
        self._road: RoadMap | None = None  # the one that the host has

    def load(self, planner: Located) -> dict[str, Any]:
        """Its files, its stages and what it sees. Raises `InputError` if it does not load."""
        if planner.built_in:
            self._built_in[planner] = load_planner(planner.spec)
            return planner_jobs.describe(self._built_in[planner])
        try:
            answer = self._ask((planner.spec, planner.directory, None, None, (), ()), _LOADING_S)
        except _HostLost as lost:
            raise InputError(f"Planner {planner.spec} failed to load. {lost}") from None
        if isinstance(answer, InputError):
            raise answer
        self._hosted.add(planner)
        return answer

    def plan(self, planner: Located, scenes: Sequence[Scene]) -> list[Plan]:
        """One plan per scene. The scenes share a map."""
        if planner.built_in:
            return self._do(call_planner, planner, scenes)
        plans: list[Plan] = []
        while batch := scenes[len(plans) :][: self._batch_sizes.get(planner)]:
            plans += self._plan_batch(planner, batch)
        return plans

    def drive(self, planner: Located, scenario: "Scenario") -> dict[str, Any]:
        """Its row of `closed_loop_scores`. The time limit holds for each step."""
        from pseudosim.closed_loop.scenario import SAMPLES

        alarm_s, bare = None if planner.built_in else self._timeout_s, replace(scenario, scene=None)  # type: ignore[arg-type]
        try:
            limit_s = _LOADING_S + SAMPLES * self._timeout_s
            return self._do(planner_jobs.drive, planner, [scenario.scene], bare, alarm_s, limit_s=limit_s)
        except _HostLost as lost:
            return planner_jobs.failed_drive(str(lost))

    def missing_sensors(self, planner: Located, scenes: Sequence[Scene]) -> Problems:
        try:
            return self._do(planner_jobs.missing_sensors, planner, scenes)
        except _HostLost as lost:
            raise InputError(f"Planner {planner.spec} did not say which images it needs. {lost}") from None

    def close(self) -> None:
        if self._keeper:
            process, control = self._keeper
            control.close()
            process.wait()
        if self._host:
            self._host.close()
        self._keeper = self._host = None

    def _plan_batch(self, planner: Located, scenes: Sequence[Scene]) -> list[Plan]:
        """The time limit is per observation, so a batch that is lost is asked again one observation at a time."""
        try:
            return self._do(call_planner, planner, scenes, limit_s=self._timeout_s)
        except _HostLost as lost:
            if len(scenes) == 1:
                return [Plan(None, str(lost))]
        plans = [plan for scene in scenes for plan in self._plan_batch(planner, [scene])]
        if not any(plan.error for plan in plans):  # the batch itself was too slow or too large
            self._batch_sizes[planner] = max(1, len(scenes) // 4)
        return plans

    def _do(
        self,
        job: Callable[..., Answer],
        planner: Located,
        scenes: Sequence[Scene],
        *arguments: object,
        limit_s: float = _LOADING_S,
    ) -> Answer:
        if planner not in self._built_in and planner not in self._hosted:
            self.load(planner)
        if planner.built_in:
            return job(self._built_in[planner], scenes, *arguments)
        road, self._road = None if scenes[0].road is self._road else scenes[0].road, scenes[0].road
        without_road = [replace(scene, road=None) for scene in scenes]  # type: ignore[arg-type]
        return self._ask((planner.spec, planner.directory, job, road, without_road, arguments), limit_s)

    def _ask(self, request: object, timeout_s: float) -> Any:
        host = self._host or self._start_host()
        try:
            host.send(request)
            if host.poll(timeout_s):
                return host.recv()
        except (EOFError, ConnectionError):
            if (code := self._end_host()) != -signal.SIGALRM:
                ending = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with code {code}"
                raise _HostLost(f"The planner's process {ending}.") from None
            timeout_s = self._timeout_s
        else:
            self._end_host()
        raise _HostLost(f"The planner gave no answer within {timeout_s:g} s (planners.timeout_s).")

    def _start_host(self) -> Connection:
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
        self._host = Connection(ours.detach())
        return self._host

    def _end_host(self) -> int:
        assert self._keeper and self._host
        self._host.close()
        self._host = self._road = None
        self._hosted.clear()
        control = self._keeper[1]
        control.send(b"-")
        return int.from_bytes(control.recv(2), signed=True)
