"""Prints the leaderboards."""

from itertools import groupby
from typing import TYPE_CHECKING, Any

from pseudosim_assets.cli.output import interval, print_table, say

if TYPE_CHECKING:
    from pseudosim_assets.resources.home import Home

_MOST_REASONS = 4


def print_leaderboard(home: "Home", rows: list[dict[str, Any]]) -> None:
    from pseudosim.metrics.protocols import TERMS
    from pseudosim_assets.resources.settings import read_settings

    def percent(value: float | None) -> int | None:
        return None if value is None else round(100 * value)

    changes = read_settings(home).scoring.changes
    for (source, protocol), group in groupby(rows, lambda row: (row["source"], row["protocol"])):
        ranked = list(group)
        totals = [
            (row["planner"], row["score"], interval(row), row["stage1"], row["stage2"], row["scenes"], row["failures"])
            for row in ranked
        ]
        columns = ("planner", "score", "95% interval", "stage 1", "stage 2", "scenes", "failures")
        print_table(columns, totals, f"{source}, protocol {protocol}{changes}")
        judged = [term for term in TERMS if any(row[f"stage1_{term}"] is not None for row in ranked)]
        terms = [
            (row["planner"] if stage == 1 else "", stage, *(percent(row[f"stage{stage}_{term}"]) for term in judged))
            for row in ranked
            for stage in (1, 2)
            if row[f"stage{stage}"] is not None
        ]
        print_table(("sub-scores, %", "stage", *map(str.upper, judged)), terms)


def print_closed_loop(home: "Home") -> None:
    from pseudosim_assets.results.tables import ask

    ranked = ask(home, "from closed_loop_leaderboard where planner in ?", [list(home.registry().planners)])
    for source, group in groupby(ranked, lambda row: row.pop("source")):
        rows = list(group)
        columns = [name.replace("_", " ") for name in rows[0]]
        print_table(columns, [list(row.values()) for row in rows], f"{source}, closed loop")


def print_filtered(filtered: dict[str, dict[str, int]]) -> None:
    for source, reasons in filtered.items():
        total, commonest = sum(reasons.values()), sorted(reasons, key=lambda reason: -reasons[reason])
        listed = [f"{reason} ({reasons[reason]:,})" for reason in commonest[:_MOST_REASONS]]
        listed += ['`pseudosim sql "from funnel"` has the rest'] * (len(reasons) > _MOST_REASONS)
        say(f"Filtered in {source}: {total:,} scene{'s' * (total != 1)}: {'; '.join(listed)}.")
