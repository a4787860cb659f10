"""Checks that catch a broken set-up before its numbers are believed. Each query lists what is wrong."""

from collections.abc import Callable
from typing import Any, NamedTuple

_SHOWN = 5


class Check(NamedTuple):
    description: str
    offenders: str  # SQL
    finding: str  # formatted with one row of it
    advice: str


CHECKS = {
    "human_drives_well": Check(
        "In each source, the human's own drive keeps at least 0.7 of the score under NC, DAC and DDC.",
        """select source, avg(human_nc * human_dac * human_ddc) as kept from scenes
           group by source having avg(human_nc * human_dac * human_ddc) < 0.7 order by source""",
        "in {source} the human keeps only {kept:.2f} of the score",
        "Look at the map, the frames of the boxes and the ego's size.",
    ),
    "filter_forgives_rarely": Check(
        "In each source, the human filter forgives NC, DAC, DDC or TLC in at most 20% of the scenes.",
        """select source, upper(rule[7:]) as rule, sum(forgiven) / sum(scenes) as share, count(*) as logs,
               countif(forgiven > 0) as affected, first(log order by forgiven desc, log) as worst
           from (
               select source, log, rule, countif(term = 0) as forgiven, count(*) as scenes
               from (unpivot scenes on human_nc, human_dac, human_ddc, human_tlc into name rule value term) group by all
           )
           group by all having share > 0.2 order by all""",
        "in {source} {rule} is forgiven in {share:.0%} of the scenes, in {affected} of {logs} logs, most in {worst}",
        "The human breaks it there, so planners are not judged by it. For TLC, look at the lights' timing.",
    ),
    "map_is_aligned": Check(
        "In each log, the human's median distance from the middle of a lane that runs its way is at most 1 m.",
        """select source, log, median(lane_offset_m) as metres from scenes
           group by all having metres > 1 order by metres desc, log""",
        "log {log} of {source} lies {metres:.1f} m from its lanes",
        "Its map may be shifted or of another place, unless the car is parked or in a car park.",
    ),
    "endpoints_are_in_bank": Check(
        "Each planner but stand-still ends Stage 1 within 5 m of a start in at least half of the scenes.",
        """select planner, source, max(outside_share) as share from bank_coverage
           where planner <> 'stand-still' group by all having share > 0.5 order by all""",
        "{planner} ends outside the bank in {share:.0%} of the scenes of {source}",
        "Stage 2 then judges states that it never reached. Check its frame and units.",
    ),
}


def check_all(rows: Callable[[str], list[dict[str, Any]]]) -> dict[str, dict[str, Any]]:
    return {name: _result(check, rows(check.offenders)) for name, check in CHECKS.items()}


def _result(check: Check, offenders: list[dict[str, Any]]) -> dict[str, Any]:
    findings = [check.finding.format(**row) for row in offenders[:_SHOWN]]
    if len(offenders) > _SHOWN:
        findings.append(f"{len(offenders) - _SHOWN} more")
    return {"passed": not offenders, "message": f"{'; '.join(findings)}. {check.advice}" if offenders else ""}
