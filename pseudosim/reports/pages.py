"""Self-contained HTML pages: the report, and the explanation of one score."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jinja2
import numpy as np

from pseudosim.reports.account import RULES, Account, Row
from pseudosim.reports.viewer import camera_data, viewer_data
from pseudosim.studies.intervals import widened_interval

BASELINE = "stand-still"
_MOST_COMPARED = 10


@dataclass(frozen=True, eq=False)
class Board:
    """The planners of one source under one protocol."""

    rows: Sequence[Row]  # of `leaderboard`, best first
    totals: Mapping[str, Sequence[float]]  # each scored planner's sum of scores in each log
    scenes: Sequence[int]  # in each log
    worst: Mapping[str, Sequence[Account]]  # by planner

    @property
    def baseline(self) -> float | None:
        return next((row["score"] for row in self.rows if row["planner"] == BASELINE), None)

    @property
    def terms(self) -> dict[int, list[str]]:
        """The stages and the sub-scores that this protocol has."""
        stages = {
            stage: [term for term in RULES if any(row[f"stage{stage}_{term}"] is not None for row in self.rows)]
            for stage in (1, 2)
        }
        return {stage: terms for stage, terms in stages.items() if terms}

    @cached_property
    def compared(self) -> list[str]:
        ranked = [row["planner"] for row in self.rows if row["planner"] in self.totals]
        return [planner for rank, planner in enumerate(ranked) if rank < _MOST_COMPARED or planner == BASELINE]

    def difference(self, planner: str, other: str) -> tuple[float, float, float]:
        """The mean of the differences scene by scene, and its interval."""
        totals = np.subtract(self.totals[planner], self.totals[other])
        return totals.sum() / sum(self.scenes), *widened_interval(totals, self.scenes, (-1.0, 1.0))


def report_page(boards: Sequence[Board], audit: Mapping[str, Any], changes: str) -> str:
    """`audit` has the rows of `funnel`, `rejected_starts`, `bank_coverage`, `planner_failures` and `checks`."""
    accounts = [account for board in boards for worst in board.worst.values() for account in worst]
    return _render("report.html", accounts, animated=False, boards=boards, changes=changes, **audit)


def explanation_page(account: Account) -> str:
    return _render("explanation.html", [account], animated=True, account=account)


def template(name: str) -> jinja2.Template:
    loader = jinja2.PackageLoader("pseudosim.reports", "templates")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, extensions=["jinja2.ext.do"]
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["score"] = lambda value: "–" if value is None else f"{value:.3f}"
    environment.filters["percent"] = lambda value: "–" if value is None else f"{100 * value:.0f}"
    return environment.get_template(name)


def _render(name: str, accounts: list[Account], animated: bool, **content: Any) -> str:
    data = {
        "rules": RULES,
        "accounts": [viewer_data(account, animated) for account in accounts],
        "cameras": camera_data(accounts),
    }
    return template(name).render(data=data, rules=RULES, accounts=accounts, **content)
