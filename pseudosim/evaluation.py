"""The observations on which a planner is judged in a scene, and its scores there with extended comfort."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from pseudosim.metrics.comfort import extended_comfort
from pseudosim.metrics.protocols import Protocol
from pseudosim.scene.arrays import Floats
from pseudosim.scene.log import Log
from pseudosim.scene.scene import NOW, Scene, is_evenly_spaced
from pseudosim.scorer import Scorer, Scores, simulate
from pseudosim.starts.bank import Bank
from pseudosim.starts.observations import start_scenes


@dataclass(frozen=True, eq=False)
class Case:
    stage: int
    start: int | None
    scene: Scene
    partner: Scene | None  # the same drive 0.5 s earlier or later, whose plan EC compares with


def stage_one(log: Log, token: str) -> Case:
    """A scene at the very beginning of its log, or just after a gap, has no partner and so no EC."""
    scene, before = log.scene(token), log.keyframe_of[token] - 1
    has_partner = before >= NOW and is_evenly_spaced(scene.times_us[NOW - 1 : NOW + 1])
    return Case(1, None, scene, log.scene_at(before) if has_partner else None)


def stage_two(log: Log, token: str, bank: Bank) -> list[Case]:
    scene = log.scene(token)
    return [
        Case(2, start, *start_scenes(log, scene, bank.approaches[start], bank.yielded[start], start))
        for start in bank.start[bank.accepted].tolist()
    ]


def score_plans(scorer: Scorer, plans: Sequence[Floats]) -> Scores:
    """Plans of mixed lengths, with their states kept."""
    groups = [np.array(list(group)) for _, group in groupby(plans, len)] or [np.zeros((0, 8, 3))]
    return Scores.joined([scorer.score(group, keep_states=True) for group in groups])


def score_case(
    case: Case, plans: Sequence[Floats], partner_plans: Sequence[Floats] | None, protocol: str | Protocol
) -> Scores:
    """One entry per plan, which may have 8 or 40 poses. Preparing the scene is the main cost, so pass many at once."""
    scorer = Scorer(case.scene, protocol)
    scores = score_plans(scorer, plans)
    if case.partner is None or not partner_plans or scores.states is None or scorer.protocol.version == 1:
        return scores
    others = np.concatenate([simulate(case.partner, list(group)) for _, group in groupby(partner_plans, len)])
    gap_s = float(case.scene.times_us[NOW] - case.partner.times_us[NOW]) * 1e-6
    ec = (
        extended_comfort(scores.states, others, gap_s) if gap_s > 0 else extended_comfort(others, scores.states, -gap_s)
    )
    return replace(scores, ec=ec, score=scorer.protocol.score({**scores.terms, "ec": ec}, scores.raw))
