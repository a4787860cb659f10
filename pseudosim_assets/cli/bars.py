"""Progress on standard error: bars in a terminal, and otherwise a line now and then."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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


@contextmanager
def bars() -> Iterator[Callable[[str, int, int], None]]:
    """Gives `advance(title, count, total)`, for work that reports steps instead of how far it is."""
    done: Counter[str] = Counter()

    def advance(title: str, count: int, total: int) -> None:
        done[title] += count
        shown.show(title, done[title], total)

    with Bars() as shown:
        yield advance
