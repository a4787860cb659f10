"""What a piece of work costs: in this process, or as a command with all the processes that it starts."""

import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    cpu_s: float
    wall_s: float
    megabytes: float

    def each(self, count: float) -> "Cost":
        return Cost(self.cpu_s / count, self.wall_s / count, self.megabytes)


def cost_of_call(work: Callable[[], object]) -> Cost:
    """Memory is the whole process's peak during the call."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    cpu, wall = time.process_time(), time.perf_counter()
    work()
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return Cost(cpu, wall, int(peak.split()[1]) * 1024 / 1e6)


def cost_of_command(command: Sequence[object], servers: Sequence[psutil.Process] = (), **options: object) -> Cost:
    """Memory is the peak of the summed resident sets. `servers` were running before, and work for the command."""

    def family(parents: Sequence[psutil.Process]) -> list[psutil.Process]:
        return [one for parent in parents for one in (parent, *parent.children(recursive=True))]

    def spent() -> float:
        served = sum(sum(one.cpu_times()[:4]) for one in family(servers))
        return served + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before, started, peak, pause = spent(), time.perf_counter(), 0, 0.01
    with (
        tempfile.TemporaryFile("w+") as said,
        psutil.Popen(list(map(str, command)), stdout=said, stderr=said, **options) as process,
    ):
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(one.memory_info().rss for one in family([process, *servers])))
            time.sleep(pause)
            pause = min(1.1 * pause, 0.25)
        if process.returncode:
            said.seek(0)
            raise subprocess.SubprocessError(f"{' '.join(map(str, command))} failed:\n{said.read()[-3000:]}")
    return Cost(spent() - before, time.perf_counter() - started, peak / 1e6)
