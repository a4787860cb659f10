"""`explain`: gathers one planner's stored results in one scene, and draws them."""

from pathlib import Path

import numpy as np

from pseudosim.errors import InputError
from pseudosim.files import write_whole
from pseudosim.reports import pictures
from pseudosim.reports.account import Account, Judged
from pseudosim.reports.pages import explanation_page
from pseudosim_assets.resources.files import slug
from pseudosim_assets.resources.home import Home
from pseudosim_assets.stages.planner_outputs import plans_part
from pseudosim_assets.stages.stage_scores import scores_part, scorings_of
from pseudosim_assets.stages.state import SceneState
from pseudosim_assets.stages.workbench import Workbench


def account_of(work: Workbench, planner: str, protocol: str | None = None) -> Account:
    """No planner is called: its stored plans are driven again."""
    state = work.state
    protocol, stages = _scoring(state, planner, protocol)
    (final,) = work.table("final_scores", f"{protocol}/{planner}").to_pylist()
    weights = dict(zip(final["starts"] or (), final["weights"] or (), strict=True))
    judged = []
    for stage in stages:
        plans = work.table("planner_outputs", plans_part(stage, planner)).to_pylist()
        scores = work.table("stage_scores", scores_part(stage, protocol, planner)).to_pylist()
        for case, plan, row in zip(work.cases(stage, images=True), plans, scores, strict=True):
            poses = None if plan["poses"] is None else np.array(plan["poses"])
            judged.append(Judged(case, row, poses, plan["error"], weights.get(case.start)))
    bank = state.stages["start_states"]
    starts = bank.published(state, work.table(bank.name).select(bank.schema.names)).to_pylist()
    return Account(state.id, final, starts, judged)


def write_explanation(home: Home, account: Account, start: int | None = None) -> dict[str, Path]:
    """The animated picture, the picture of the weights, and a page on which any start can be picked."""
    shown = account.costliest_start
    if start is not None and not (shown := next((one for one in account.judged if one.case.start == start), None)):
        raise InputError(f"Start {start} was not scored. These were: {', '.join(map(str, account.weights)) or 'none'}.")
    folder = home.root / "explanations" / slug(account.scene) / slug(account.final["planner"])
    files = {
        "picture": ("drive.svg", pictures.animation(account, shown)),
        "weights_picture": ("weights.svg", pictures.weighted_bank(account)),
        "page": ("index.html", explanation_page(account)),
    }
    for name, text in files.values():
        write_whole(folder / name, text.encode())
    return {kind: folder / name for kind, (name, _) in files.items()}


def _scoring(state: SceneState, planner: str, protocol: str | None) -> tuple[str, tuple[int, ...]]:
    protocols, planners = state.settings.scoring.protocols, [known.name for known in state.setup.planners]
    protocol = protocol or protocols[0]
    if planner not in planners:
        raise InputError(f"There is no planner {planner} here. This home has: {', '.join(planners) or 'none'}.")
    if protocol not in protocols:
        raise InputError(f"This home is not scored under {protocol}, only under {', '.join(protocols)}.")
    if state.reason:
        raise InputError(f"Scene {state.id} has no score, because it was filtered: {state.reason}.")
    stages = next((stages for *scoring, stages in scorings_of(state) if scoring == [protocol, planner]), None)
    if stages is None:
        raise InputError(f"{planner} needs cameras, and the source {state.log.source} has none.")
    if cause := state.verdict("final_scores").stale.get(f"{protocol}/{planner}"):
        raise InputError(f"This score is not up to date: {cause}. Run `pseudosim run` first.")
    return protocol, stages
