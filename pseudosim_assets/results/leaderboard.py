"""The asset `leaderboard`: each planner's mean over the scenes that all planners have."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pyarrow as pa

from pseudosim.metrics.protocols import TERMS
from pseudosim_assets.resources.home import Home
from pseudosim_assets.resources.store import WHOLE, Stored
from pseudosim_assets.survey import LEADERBOARD

Row = dict[str, Any]
_MEANS = ("stage1", "stage2", *(f"stage{stage}_{term}" for stage in (1, 2) for term in TERMS))
SCHEMA = pa.schema(
    {
        **dict.fromkeys(("planner", "source", "protocol"), pa.string()),
        **dict.fromkeys(("scenes", "failures"), pa.int32()),
        **dict.fromkeys(("score", "low", "high", *_MEANS), pa.float64()),
    }
)
_RANKING = f"""
    select planner, source, protocol, count(*) as scenes, sum(failures) as failures, avg(score) as score,
        {", ".join(f"avg({column}) as {column}" for column in _MEANS)}
    from compared_scores group by all order by source, protocol, score desc nulls last, planner
"""
TOTALS_BY_LOG = """
    select planner, source, protocol, list(total order by log) as totals, list(scenes order by log) as scenes
    from (
        select planner, source, protocol, log, sum(score) as total, count(*) as scenes from compared_scores group by all
    )
    where total is not null group by all
"""


class Published(NamedTuple):
    rows: list[Row]
    checks: dict[str, Row]
    filtered: dict[str, dict[str, int]]  # scenes, by source and reason


def leaderboard(home: Home) -> Published:
    """As it was last published. Reading it needs no DuckDB."""
    stored = Stored(home.result(LEADERBOARD, "all"))
    facts = stored.record[WHOLE].facts
    return Published(stored.tables()[WHOLE].to_pylist(), facts["checks"], facts["filtered"])


def ranked(ask: Callable[[str], list[Row]]) -> pa.Table:
    """From the view `compared_scores`, as `ask` finds it."""
    from pseudosim.studies.intervals import widened_interval

    intervals = {key_of(row): widened_interval(row["totals"], row["scenes"]) for row in ask(TOTALS_BY_LOG)}
    rows = [row | dict(zip(("low", "high"), intervals.get(key_of(row), ()), strict=False)) for row in ask(_RANKING)]
    return pa.Table.from_pylist(rows, SCHEMA)


def key_of(row: Row) -> tuple[str, str, str]:
    return row["source"], row["protocol"], row["planner"]
