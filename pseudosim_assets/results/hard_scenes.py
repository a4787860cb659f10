"""A hard subset, as navhard is one: scenes where the human does well in Stage 1 and simple planners do not."""

import shlex
from collections.abc import Sequence

from pseudosim.errors import InputError
from pseudosim_assets.resources.home import Home
from pseudosim_assets.resources.settings import read_settings
from pseudosim_assets.results.leaderboard import Row, ranked
from pseudosim_assets.results.tables import ask

HUMAN = "human"
_SCORES = """
    select scene, planner, score from stage_scores
    where stage = 1 and protocol = ? and not failed and list_contains(?, planner) order by scene
"""


def hard_scenes(home: Home, simple: Sequence[str], threshold: float) -> tuple[list[str], int]:
    """Also the number of scenes that all these planners were scored in, under the home's first protocol."""
    planners, protocol = [HUMAN, *simple], read_settings(home).scoring.protocols[0]
    scores: dict[str, dict[str, float]] = {}
    for row in ask(home, _SCORES, [protocol, planners]):
        scores.setdefault(row["scene"], {})[row["planner"]] = row["score"]
    judged = {scene: own for scene, own in scores.items() if own.keys() == set(planners)}
    if not judged:
        options = shlex.join(word for planner in planners for word in ("--planner", planner))
        raise InputError(f"No scene has a score for each of {', '.join(planners)}. First `pseudosim run {options}`.")
    hard = [scene for scene, own in judged.items() if own[HUMAN] >= threshold > max(own[name] for name in simple)]
    return hard, len(judged)


def leaderboard_of(home: Home, scenes: Sequence[str]) -> list[Row]:
    only = "with compared_scores as (from warehouse.compared_scores where list_contains(?, scene))"
    return ranked(lambda sql: ask(home, only + sql, [list(scenes)])).to_pylist()
