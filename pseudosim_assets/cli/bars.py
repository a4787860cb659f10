"""Progress on standard error: bars in a terminal, and otherwise a line now and then."""

import time
from typing import Any, Self

from rich import progress as rich

from pseudosim_assets.cli.output import note, stderr
from pseudosim_assets.outcome import Progress

_LINE_EVERY_S = 10.0


class Bars(Progress):
    def __init__(self) -> None:
        label = rich.TextColumn("{task.description}", markup=False)
        columns = rich.SpinnerColumn(), label, rich.BarColumn(), rich.MofNCompleteColumn(), rich.TimeRemainingColumn()
        self._bars = rich.Progress(
            *columns, console=stderr, transient=True, redirect_stdout=False, disable=not stderr.is_terminal
        )
        self._tasks: dict[str, rich.TaskID] = {}
        self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *error: Any) -> None:
        if stderr.is_terminal:
            self._bars.stop()

    def show(self, label: str, done: int, total: int) -> None:
        if label not in self._tasks:
            self._tasks[label] = self._bars.add_task(label)
        self._bars.update(self._tasks[label], completed=done, total=total)
        if done >= total:
            self._bars.remove_task(self._tasks.pop(label))
        elif not stderr.is_terminal and time.monotonic() - self._last_line > _LINE_EVERY_S:
            self._last_line = time.monotonic()
            note(f"{label}: {done}/{total}")
