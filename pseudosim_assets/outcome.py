"""What a run is asked for, how it shows its progress, and what came of it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar

Item = TypeVar("Item")


@dataclass(frozen=True)
class Request:
    scenes: tuple[str, ...] = ()  # none means all
    cameras: bool | None = None  # whether to render them even without a camera planner; None is as before
    scheduler: str | None = None  # in place of the setting `compute.scheduler`
    closed_loop: bool | None = None  # likewise, whether to drive them
    until: tuple[str, ...] = ()  # compute only these assets and what they need; none means all
    rebuild: tuple[str, ...] = ()  # sources whose motion library is harvested anew
    unattended: bool = False  # started by a sensor: it tries no failed plan again, and obeys `cameras.automatic`


@dataclass(frozen=True)
class Failure:
    asset: str
    error: str
    source: str | None = None
    log: str | None = None
    scene: str | None = None
    planner: str | None = None


@dataclass
class Outcome:
    computed: Counter[str] = field(default_factory=Counter)  # scenes, by asset
    failed: list[Failure] = field(default_factory=list)

    def failure_lines(self) -> list[str]:
        """One line for all the scenes that share a cause."""
        groups: dict[tuple[str | None, str], list[str | None]] = {}
        for failure in self.failed:
            groups.setdefault((failure.scene and (failure.planner or failure.asset), failure.error), []).append(
                failure.scene
            )
        return [
            f"{subject} failed in scene {scenes[0]}{f' and {len(scenes) - 1} more' if scenes[1:] else ''}: {error}"
            if subject
            else error
            for (subject, error), scenes in groups.items()
        ]

    def to_json(self) -> dict[str, Any]:
        return {"computed": dict(+self.computed), "failed": [asdict(failure) for failure in self.failed]}


class Progress:
    """Shows nothing. The command line draws bars."""

    def show(self, label: str, done: int, total: int) -> None:
        pass

    def __reduce__(self) -> tuple[type["Progress"], tuple[()]]:
        """Sent to another process, it shows nothing."""
        return Progress, ()

    def track(self, label: str, items: Sequence[Item]) -> Iterator[Item]:
        for done, item in enumerate(items):
            self.show(label, done, len(items))
            yield item
        self.show(label, len(items), len(items))

    @contextmanager
    def working(self, label: str) -> Iterator[None]:
        self.show(label, 0, 1)
        yield
        self.show(label, 1, 1)
