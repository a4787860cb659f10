"""A planner, as an evaluation questions it. The workflow has a subclass that keeps it in a process of its own."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from pseudosim.planners.base import Planner
from pseudosim.planners.calling import Plan, call_planner
from pseudosim.scene.scene import Scene

if TYPE_CHECKING:
    from pseudosim.closed_loop.rollout import Course
    from pseudosim.closed_loop.scoring import ClosedLoopScore

Answer = TypeVar("Answer")


class NoAnswer(Exception):
    """The planner passed its time limit, or its process died."""


class Examinee:
    def __init__(self, planner: Planner) -> None:
        self._planner = planner

    def ask(self, question: Callable[..., Answer], *arguments: object) -> Answer:
        """`question(planner, *arguments)`, where the planner is. A subclass may pickle them, and raise `NoAnswer`."""
        return question(self._planner, *arguments)

    def plan(self, scenes: Sequence[Scene]) -> list[Plan]:
        """One plan per scene. A fault costs only the observations that cause it."""
        return call_planner(self._planner, scenes)

    def drive(self, courses: Sequence["Course"]) -> list["ClosedLoopScore"]:
        """One closed-loop score per course. A fault costs only the drives that it happens in."""
        from pseudosim.closed_loop.driving import closed_loop
        from pseudosim.closed_loop.scoring import ClosedLoopScore

        try:
            return closed_loop(self._planner, courses)
        except Exception as error:  # from a rule-based planner, which the loop calls directly
            if len(courses) == 1:
                return [ClosedLoopScore(error=f"{type(error).__name__}: {error}")]
        return [score for course in courses for score in self.drive([course])]
