"""The study's open-loop baselines, which call a planner once."""

from collections.abc import Sequence

import numpy as np

from pseudosim.errors import InputError
from pseudosim.examinee import Examinee, NoAnswer
from pseudosim.planners.base import Planner
from pseudosim.planners.observing import observe
from pseudosim.scene.arrays import Floats
from pseudosim.scene.log import Log
from pseudosim.scene.poses import to_local, to_world
from pseudosim.scene.scene import HORIZON, Scene
from pseudosim.scorer import Scorer, Scores
from pseudosim.simulation.state import STEPS_PER_FRAME, logged_states
from pseudosim.starts.bank import examiner_for
from pseudosim.starts.observations import start_scenes

_LATER_TERMS = ("nc", "dac", "ddc", "ep", "ttc", "hc")


def displacement_error(scene: Scene, plan: Floats) -> float:
    """The mean distance between the plan and what the human did."""
    stride = len(plan) // HORIZON
    return float(np.hypot(*(plan[stride - 1 :: stride, :2] - scene.human_plan[:, :2]).T).mean())


def eight_seconds(log: Log, scene: Scene, planners: Sequence[Examinee], first: Scores) -> dict[str, Floats]:
    """Sub-scores of seconds 4 to 8 of each planner's one long plan, driven on from where its first 4 s ended."""
    later = {f"later_{name}": np.zeros(len(planners)) for name in _LATER_TERMS}
    examiner = examiner_for(log, scene)
    for row, (planner, states) in enumerate(
        zip(planners, first.states if first.states is not None else [], strict=True)
    ):
        try:
            plan = to_world(planner.ask(_far_plan, scene), scene.pose)
        except (InputError, NoAnswer):  # it scores 0, like any failure of a planner
            continue
        approach = states[::STEPS_PER_FRAME, :7].copy()
        approach[:, :3] = to_local(approach[:, :3], scene.pose)
        reached, _ = start_scenes(log, scene, approach, examiner.examine(logged_states(states[:, :7]))[1], -1)
        # The tracker never makes up for lag, so the rest of the plan is taken up from where the ego has got to.
        lag = to_local(reached.pose, plan[HORIZON - 1]) * [1.0, 0.0, 0.0]
        rest = to_world(to_local(plan[HORIZON:], plan[HORIZON - 1]) + lag, plan[HORIZON - 1])
        if np.isfinite(rest).all():
            terms = Scorer(reached, "paper").score(to_local(rest, reached.pose)[None]).terms
            for name in _LATER_TERMS:
                later[f"later_{name}"][row] = terms[name][0]
    return later


def _far_plan(planner: Planner, scene: Scene) -> Floats:
    try:
        return np.asarray(planner.plan_far([observe(scene, planner)]), float).reshape(2 * HORIZON, 3)
    except (Exception, SystemExit) as error:
        raise InputError(f"{type(error).__name__}: {error}") from error
