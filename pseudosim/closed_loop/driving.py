"""Drives a planner through many scenarios at once, so that it is called in batches."""

from collections.abc import Callable, Sequence

import numpy as np

from pseudosim.closed_loop.rollout import Course, Rollout
from pseudosim.closed_loop.scenario import SAMPLES
from pseudosim.closed_loop.scoring import ClosedLoopScore, score_rollout
from pseudosim.errors import InputError
from pseudosim.planners.base import Planner
from pseudosim.planners.calling import call_planner
from pseudosim.planners.recorded import Human
from pseudosim.planners.rule_based import RuleBased, Trajectory
from pseudosim.plans import HORIZON_S
from pseudosim.scene.poses import to_world
from pseudosim.scene.scene import FRAME_S
from pseudosim.simulation.state import STEPS_PER_FRAME

_TOGETHER = 64


def why_not(planner: Planner) -> str | None:
    """Why the closed loop cannot drive this planner, if it cannot."""
    if {"cameras", "lidar"} & set(planner.sees):
        return "it needs sensors, and the closed loop renders none"
    if hasattr(planner, "plan_scenes") and not isinstance(planner, Human):
        return "it holds recorded plans, and cannot replan"
    return None


def closed_loop(planner: Planner, courses: Sequence[Course]) -> list[ClosedLoopScore]:
    """A drive in which the planner fails scores 0."""
    batches = (courses[first : first + _TOGETHER] for first in range(0, len(courses), _TOGETHER))
    return [score_rollout(rollout) for batch in batches for rollout in drive(planner, batch)]


def drive(planner: Planner, courses: Sequence[Course]) -> list[Rollout]:
    if reason := why_not(planner):
        raise InputError(f"{type(planner).__name__} cannot drive in closed loop: {reason}.")
    rollouts = [Rollout(course) for course in courses]
    if isinstance(planner, Human):
        _drive_each(rollouts, lambda _: _logged_future)
    elif isinstance(planner, RuleBased) and type(planner).plan is RuleBased.plan:
        _drive_each(rollouts, lambda rollout: _asking(planner, rollout))
    else:
        for _ in range(SAMPLES - 1):  # nuPlan asks once more, and discards the answer
            _step_together(planner, [rollout for rollout in rollouts if rollout.error is None])
    return rollouts


def _drive_each(rollouts: list[Rollout], policy_for: Callable[[Rollout], Callable[[Rollout], Trajectory]]) -> None:
    for rollout in rollouts:
        policy = policy_for(rollout)
        for _ in range(SAMPLES - 1):
            rollout.advance(policy(rollout))


def _asking(planner: RuleBased, rollout: Rollout) -> Callable[[Rollout], Trajectory]:
    driver = planner.driver(rollout.scenario.setting, replans=True)
    return lambda rollout: driver(rollout.moment())


def _logged_future(rollout: Rollout) -> Trajectory:
    """Wherever the ego is. In the log's last half second, every step of it."""
    expert = rollout.scenario.expert[rollout.step :, :3]
    if len(expert) <= STEPS_PER_FRAME:
        return Trajectory(FRAME_S / STEPS_PER_FRAME, expert.copy())
    return Trajectory(FRAME_S, expert[: SAMPLES + 1 : STEPS_PER_FRAME].copy())


def _step_together(planner: Planner, rollouts: list[Rollout]) -> None:
    plans = call_planner(planner, [rollout.scene("world" in planner.sees) for rollout in rollouts])
    for rollout, plan in zip(rollouts, plans, strict=True):
        if plan.poses is None:
            rollout.error = plan.error
            continue
        poses = to_world(np.vstack([np.zeros(3), plan.poses]), rollout.states[rollout.step, :3])
        rollout.advance(Trajectory(HORIZON_S / len(plan.poses), poses))
