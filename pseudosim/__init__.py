"""Pseudo-simulation for driving planners."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Names load on first use, so that importing a light module does not pay for numba.
_HOMES = {
    "InputError": "pseudosim.errors",
    "Observation": "pseudosim.planners.base",
    "Planner": "pseudosim.planners.base",
    "Scorer": "pseudosim.scorer",
    "open_dataset": "pseudosim.datasets",
}
__all__ = ["InputError", "Observation", "Planner", "Scorer", "open_dataset"]

if TYPE_CHECKING:
    from pseudosim.datasets import open_dataset
    from pseudosim.errors import InputError
    from pseudosim.planners.base import Observation, Planner
    from pseudosim.scorer import Scorer


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pseudosim' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
