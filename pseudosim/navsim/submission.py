"""NAVSIM's `submission.pkl`, of any version."""

from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pseudosim.datasets.checks import reading
from pseudosim.datasets.pickles import load_pickle
from pseudosim.errors import InputError
from pseudosim.files import write_whole
from pseudosim.navsim.classes import SAMPLING, TRAJECTORY, Instance, official_pickle
from pseudosim.navsim.problems import Problems
from pseudosim.plans import HORIZON_S, flaw
from pseudosim.scene.arrays import Floats
from pseudosim.scene.scene import HORIZON

STEPS = 40
TEAM_FIELDS = ("team_name", "authors", "email", "institution", "country / region")
_PREDICTIONS = ("predictions", "first_stage_predictions", "second_stage_predictions")
_STAND_INS = {TRAJECTORY: SimpleNamespace, SAMPLING: SimpleNamespace}


class BadPlan(ValueError):
    """Its arguments are the kind of fault, what to do about it, and the detail."""

    def __str__(self) -> str:
        return f"{self.args[2]}. {self.args[1]}"


def plan_of(trajectory: Any) -> Floats:
    """The (8, 3) or (40, 3) poses of a NAVSIM `Trajectory`. Other samplings are interpolated as the scorer would."""
    advice = "Each plan must be a Trajectory whose poses are (num_poses, 3): x, y, heading, without the current pose."
    try:
        poses = np.asarray(trajectory.poses, np.float64)
        interval, count = (
            float(trajectory.trajectory_sampling.interval_length),
            trajectory.trajectory_sampling.num_poses,
        )
    except (AttributeError, TypeError, ValueError):
        raise BadPlan("Plans of the wrong type", advice, "it is no Trajectory of numbers") from None
    if poses.shape != (count, 3):
        raise BadPlan("Plans of the wrong shape", advice, f"its poses are {poses.shape}, not ({count}, 3)")
    if not abs(count * interval - HORIZON_S) < 1e-6:
        detail = f"its {count} poses at {interval:g} s cover {count * interval:g} s"
        raise BadPlan(
            "Plans with the wrong horizon", f"Plans must cover {HORIZON_S:g} s, such as 8 poses at 0.5 s.", detail
        )
    if found := flaw(poses):
        raise BadPlan("Plans with NaN or infinity", "Make the planner return finite poses.", found)
    if count in (HORIZON, STEPS):
        return poses
    knots = np.vstack([np.zeros(3), poses])
    knots[:, 2] = np.unwrap(knots[:, 2])
    steps = np.linspace(0, count, STEPS + 1)[1:]
    return np.stack([np.interp(steps, np.arange(count + 1), column) for column in knots.T], axis=-1)


def read_trajectories(path: Path, seed: int | None = None) -> dict[str, Any]:
    """Token to unchecked `Trajectory`, for both stages. `seed` picks one of the lists of a v1 submission."""
    content = load_pickle(path, _STAND_INS)
    with reading(path):
        if not isinstance(content, dict) or not content.keys() & _PREDICTIONS:
            raise ValueError(f"a submission is a dict with {' or '.join(_PREDICTIONS[:2])}, and this is not")
        trajectories: dict[str, Any] = {}
        for key in _PREDICTIONS:
            seeds = content.get(key) or [{}]
            seeds = [seeds] if isinstance(seeds, dict) else seeds
            if len(seeds) > 1 and seed not in range(len(seeds)):
                raise ValueError(f"{key} holds {len(seeds)} seeds; choose a seed from 0 to {len(seeds) - 1}")
            chosen = {str(token): plan for token, plan in seeds[(seed or 0) if len(seeds) > 1 else 0].items()}
            if twice := chosen.keys() & trajectories.keys():
                raise ValueError(f"it has two plans for the token {min(twice)}")
            trajectories |= chosen
        return trajectories


def checked_plans(trajectories: Mapping[str, Any], problems: Problems) -> dict[str, Floats]:
    plans = {}
    for token, trajectory in trajectories.items():
        try:
            plans[token] = plan_of(trajectory)
        except BadPlan as fault:
            problems.add(*fault.args[:2], f"{token}: {fault.args[2]}")
    return plans


def write_submission(
    path: Path,
    stage_one: Mapping[str, ArrayLike],
    stage_two: Mapping[str, ArrayLike] | None = None,
    team: Mapping[str, str] | None = None,
) -> None:
    """Without `stage_two`, in the layout of the navtest leaderboard. `team` has any of `TEAM_FIELDS`."""
    team = team or {}
    if unknown := team.keys() - set(TEAM_FIELDS):
        raise InputError(f"A submission has no field {min(unknown)}; it has {', '.join(TEAM_FIELDS)}.")
    stages = {"predictions": stage_one}
    if stage_two is not None:
        stages = {"first_stage_predictions": stage_one, "second_stage_predictions": stage_two}
    content: dict[str, object] = {field: team.get(field, "") for field in TEAM_FIELDS}
    for key, plans in stages.items():
        content[key] = [{str(token): _trajectory(token, poses) for token, poses in plans.items()}]
    write_whole(path, official_pickle(content))


def _trajectory(token: str, plan: ArrayLike) -> Instance:
    poses = np.asarray(plan, np.float64)
    if poses.shape not in ((HORIZON, 3), (STEPS, 3)) or not np.isfinite(poses).all():
        raise InputError(f"The plan for {token} is not {HORIZON} or {STEPS} finite poses.")
    sampling = {"num_poses": len(poses), "time_horizon": HORIZON_S, "interval_length": HORIZON_S / len(poses)}
    return Instance(TRAJECTORY, {"poses": poses, "trajectory_sampling": Instance(SAMPLING, sampling)})
