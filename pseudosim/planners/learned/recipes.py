"""Every learned planner, as the settings that train it. Nothing here imports torch."""

import hashlib
import json
import math
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, Self

from pseudosim.errors import InputError
from pseudosim.planners.loading import parse

LOGIC = 1  # raise it whenever the same recipe would give other weights, as after a change to the town's driving
QUICK = 0.05  # an effort for demonstrations and tests
MOST_EFFORT = 10
BATCH = 64

EGO_INPUTS = ("speed", "acceleration", "history", "command")
WORLD_INPUTS = ("route", "map", "lights", "objects", "motion")
USUAL = ("speed", *WORLD_INPUTS)


@dataclass(frozen=True)
class Recipe:
    family: str
    variant: str
    inputs: tuple[str, ...] = USUAL
    width: int = 32  # of the convolutions, or of one element's code
    head: int = 192  # width of the layers that give the plan
    depth: int = 2  # how many of those there are
    cell_m: float = 1.0  # of the raster
    kinematic: bool = True  # whether it predicts speeds and curvatures, or the poses themselves
    logs: int = 240
    steps: int = 1600
    shift_m: float = 1.0  # the most that a perturbed ego is moved sideways
    speed_noise: float = 0.2  # the most that its speed is changed, as a share
    history_dropout: float = 0.0
    object_dropout: float = 0.0
    seed: int = 0
    effort: float = 1.0  # scales `logs` and `steps`

    @property
    def name(self) -> str:
        return f"{self.family}/{self.variant}" + (f" at effort {self.effort:g}" if self.effort != 1 else "")

    @property
    def spec(self) -> str:
        """What `load_planner` and `--planner` take."""
        parameters = [f"variant={self.variant!r}"] * (self.variant != "base")
        parameters += [f"effort={self.effort!r}"] * (self.effort != 1)
        return f"{self.family}({', '.join(parameters)})" if parameters else self.family

    @property
    def key(self) -> str:
        return hashlib.sha256(json.dumps([LOGIC, asdict(self)], sort_keys=True).encode()).hexdigest()[:12]

    @property
    def sees_world(self) -> bool:
        return not set(self.inputs).isdisjoint(WORLD_INPUTS)

    def at(self, effort: float) -> Self:
        if isinstance(effort, bool) or not isinstance(effort, int | float) or not 0 < effort <= MOST_EFFORT:
            raise InputError(f"A learned planner's effort is above 0 and at most {MOST_EFFORT}, not {effort!r}.")
        return replace(self, effort=float(effort))

    def scaled(self, amount: int) -> int:
        return math.ceil(amount * self.effort)


def _without(*inputs: str) -> tuple[str, ...]:
    return tuple(name for name in USUAL if name not in inputs)


_UNPERTURBED: dict[str, Any] = {"shift_m": 0.0, "speed_noise": 0.0}
_WITH_HISTORY = (*USUAL, "acceleration", "history")
_cnn = partial(Recipe, "plan-cnn")
_vector = partial(Recipe, "urban-driver", width=48, steps=2400)

EGO_MLP = Recipe(
    "ego-mlp", "base", ("speed", "acceleration", "command"), head=512, depth=3, kinematic=False, **_UNPERTURBED
)

POPULATION = (
    _cnn("base", steps=8000),
    _cnn("medium", steps=4000, seed=1),
    _cnn("brief", steps=200),
    _cnn("wide", width=48, head=256),
    _cnn("narrow", width=12, head=64),
    _cnn("coarse", cell_m=2.0, steps=3000),
    _cnn("very-coarse", cell_m=4.0),
    _cnn("few-logs", logs=3),
    _cnn("some-logs", logs=20),
    _cnn("poses", kinematic=False),
    _cnn("unperturbed", **_UNPERTURBED),
    _cnn("wide-shifts", shift_m=2.0, speed_noise=0.4),
    _cnn("history", _WITH_HISTORY, **_UNPERTURBED),
    _cnn("history-dropout", _WITH_HISTORY, history_dropout=0.5),
    _cnn("object-dropout", object_dropout=0.5),
    _cnn("blind", _without("objects", "motion")),
    _cnn("no-motion", _without("motion")),
    _cnn("no-lights", _without("lights")),
    _cnn("no-map", _without("map")),
    _cnn("no-speed", _without("speed")),
    _cnn("command", (*_without("route", "lights"), "command")),
    _cnn("nuplan", ("map", "objects"), kinematic=False, **_UNPERTURBED),
    _vector("base", steps=12000),
    _vector("medium", steps=5000, seed=1),
    _vector("brief", steps=200),
    _vector("wide", width=96, head=320),
    _vector("deep", depth=4),
    _vector("narrow", width=16, head=64),
    _vector("tiny", width=8, head=16, depth=1, steps=1000),
    _vector("few-logs", logs=3),
    _vector("some-logs", logs=20),
    _vector("poses", kinematic=False),
    _vector("unperturbed", **_UNPERTURBED),
    _vector("small-shifts", shift_m=0.3, speed_noise=0.0),
    _vector("wide-shifts", shift_m=2.0, speed_noise=0.4),
    _vector("history", _WITH_HISTORY, **_UNPERTURBED),
    _vector("history-poses", _WITH_HISTORY, kinematic=False, **_UNPERTURBED),
    _vector("history-dropout", _WITH_HISTORY, history_dropout=0.5),
    _vector("object-dropout", object_dropout=0.5),
    _vector("blind", _without("objects", "motion")),
    _vector("route-only", ("speed", "route")),
    _vector("no-motion", _without("motion")),
    _vector("no-lights", _without("lights")),
    _vector("no-speed", _without("speed")),
    _vector("command", (*_without("route", "lights"), "command")),
    _vector("nuplan", (*_without("speed"), "history"), kinematic=False, shift_m=2.0, object_dropout=0.25),
)
RECIPES = (EGO_MLP, *POPULATION)
FAMILIES = tuple(dict.fromkeys(recipe.family for recipe in RECIPES))


def recipe_named(family: str, variant: str = "base", effort: float = 1.0) -> Recipe:
    variants = {recipe.variant: recipe for recipe in RECIPES if recipe.family == family}
    if not isinstance(variant, str) or variant not in variants:
        raise InputError(f"Planner {family} has no variant {variant!r}, only {', '.join(variants)}.")
    return variants[variant].at(effort)


def recipe_of(spec: str) -> Recipe | None:
    """None for a planner that is not one of these."""
    family, parameters = parse(spec)
    if family not in FAMILIES:
        return None
    if unknown := set(parameters) - {"variant", "effort", "folder"}:
        raise InputError(f"Planner {family} takes variant, effort and folder, not {', '.join(sorted(unknown))}.")
    if not isinstance(parameters.get("folder", ""), str):
        raise InputError(f"The folder of planner {family} must be a path in quotes, not {parameters['folder']!r}.")
    return recipe_named(family, parameters.get("variant", "base"), parameters.get("effort", 1.0))
