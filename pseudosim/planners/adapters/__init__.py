"""Planners written for NAVSIM or nuPlan, and submission files, as `Planner`s. Neither kit is imported until used."""

import inspect
from pathlib import Path
from typing import Any

from pseudosim.errors import InputError
from pseudosim.planners.base import Planner
from pseudosim.plans import HORIZON_S
from pseudosim.scene.scene import FRAME_S


def from_file(path: Path, /, **parameters: Any) -> Planner:
    """A `submission.pkl`, or the Hydra YAML of an agent. In its parameters, `config__latent` means `config.latent`."""
    if not path.is_file():
        raise InputError(f"The planner file {path} does not exist.")
    if path.suffix == ".pkl":
        from pseudosim.planners.adapters.submitted import Submitted

        return Submitted(path, **parameters)
    from pseudosim.planners.adapters.configured import instantiate_yaml

    return adapt(instantiate_yaml(path, parameters))


def construct(cls: type, /, **parameters: Any) -> Any:
    """An agent that wants a `trajectory_sampling`, which no plain value can give, gets NAVSIM's usual one."""
    wanted = inspect.signature(cls.__init__).parameters.get("trajectory_sampling")  # type: ignore[misc]
    if wanted is not None and wanted.default is wanted.empty and _derives(cls, "navsim", "AbstractAgent"):
        from nuplan.planning.simulation.trajectory.trajectory_sampling import TrajectorySampling

        parameters.setdefault(
            "trajectory_sampling", TrajectorySampling(time_horizon=HORIZON_S, interval_length=FRAME_S)
        )
    return cls(**parameters)


def adapt(instance: Any) -> Planner:
    if isinstance(instance, Planner):
        return instance
    if _derives(type(instance), "navsim", "AbstractAgent"):
        from pseudosim.planners.adapters.navsim_agent import NavsimAgent

        return NavsimAgent(instance)
    if _derives(type(instance), "nuplan", "AbstractPlanner"):
        from pseudosim.planners.adapters.nuplan_planner import NuplanPlanner

        return NuplanPlanner(instance)
    raise InputError(
        f"{type(instance).__name__} is no planner: it must subclass pseudosim.Planner, NAVSIM's AbstractAgent or "
        "nuPlan's AbstractPlanner."
    )


def _derives(cls: type, package: str, name: str) -> bool:
    return any(base.__name__ == name and base.__module__.startswith(f"{package}.") for base in cls.__mro__)
