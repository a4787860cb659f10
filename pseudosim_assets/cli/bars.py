"""Progress bars for the commands that work without a home."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pseudosim_assets.cli.output import stderr


@contextmanager
def bars() -> Iterator[Callable[[str, int, int], None]]:
    """Gives `advance(title, count, total)`. Each title gets a bar when it is first named."""
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal) as shown:
        tasks = {}

        def advance(title: str, count: int, total: int) -> None:
            if title not in tasks:
                tasks[title] = shown.add_task(title, total=total)
            shown.advance(tasks[title], count)

        yield advance
