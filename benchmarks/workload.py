"""The work that the workflow's benchmarks have in common."""

from pseudosim.evaluation import score_case, stage_one, stage_two
from pseudosim.planners.calling import call_planner


def plan_and_score(planner, log, token, bank):
    """Both stages of a scene, by the engine alone."""
    cases = [stage_one(log, token), *stage_two(log, token, bank)]
    plans = call_planner(planner, [case.scene for case in cases])
    partners = iter(call_planner(planner, [case.partner for case in cases if case.partner]))
    for case, plan in zip(cases, plans, strict=True):
        score_case(case, [plan.poses], case.partner and [next(partners).poses], "paper")
