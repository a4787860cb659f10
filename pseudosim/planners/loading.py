"""From a name such as `idm`, `package.module:Class` or `file.py:Class(speed=8)` to a planner."""

import ast
import importlib
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, get_args

from pseudosim.errors import InputError
from pseudosim.planners.base import Input, Planner
from pseudosim.planners.footprint import noting_reads
from pseudosim.scene.scene import HISTORY

BUILT_IN = {
    "constant-velocity": "pseudosim.planners.kinematic:ConstantVelocity",
    "constant-kinematics": "pseudosim.planners.kinematic:ConstantKinematics",
    "stand-still": "pseudosim.planners.kinematic:StandStill",
    "human": "pseudosim.planners.recorded:Human",
    "idm": "pseudosim.planners.idm:IdmPlanner",
    "pdm-closed": "pseudosim.planners.pdm_closed:PdmClosed",
    "ego-mlp": "pseudosim.planners.learned.planner:EgoMlp",
    "plan-cnn": "pseudosim.planners.learned.planner:PlanCnn",
    "urban-driver": "pseudosim.planners.learned.planner:UrbanDriver",
    "latent-transfuser": "pseudosim.planners.camera.planner:LatentTransfuser",
}
_FILE_PLANNERS = (".yaml", ".yml", ".pkl")  # a NAVSIM agent's configuration, or a submission
_CALL = re.compile(r"(.*?(?::[\w.]+|\.ya?ml|\.pkl)|[\w-]+)\s*\((.*)\)", re.DOTALL)


def parse(spec: str) -> tuple[str, dict[str, Any]]:
    """What to load, and its parameters."""
    call = _CALL.fullmatch(spec.strip())
    if call is None:
        return spec.strip(), {}
    try:
        parsed = ast.parse(f"planner({call[2]})", mode="eval").body
        if not isinstance(parsed, ast.Call) or parsed.args or any(keyword.arg is None for keyword in parsed.keywords):
            raise ValueError
        return call[1], {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in parsed.keywords}
    except (SyntaxError, ValueError):
        raise InputError(
            f"The parameters of planner {spec} must be named, plain values, as in (speed=8, checkpoint='best.pt')."
        ) from None


def planner_name(spec: str) -> str:
    """What tables call the planner: the text that the user gave."""
    return spec.strip()


def load_planner(spec: str) -> Planner:
    target, parameters = parse(spec)
    try:
        with noting_reads() as reads:
            planner = _build(BUILT_IN.get(target, target), parameters)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"Planner {spec} failed to load: {type(error).__name__}: {error}") from error
    _check_declarations(spec, planner)
    if target not in BUILT_IN:
        named = [value for value in parameters.values() if isinstance(value, str)]
        reads.attach(planner, named)
    return planner


def stages(planner: Planner) -> tuple[int, ...]:
    return planner.stages


def _build(target: str, parameters: dict[str, Any]) -> Planner:
    if target.endswith(_FILE_PLANNERS):
        return _adapters().from_file(Path(target).expanduser(), **parameters)
    location, _, name = target.rpartition(":")
    if not location:
        raise InputError(
            f"There is no planner {target!r}. Give one of {', '.join(BUILT_IN)}, or your own as file.py:Class or "
            "module:Class."
        )
    module = _run_file(Path(location).expanduser().resolve()) if location.endswith(".py") else _import(location)
    cls = getattr(module, name, None)
    if not isinstance(cls, type):
        raise InputError(f"{location} has no class {name}.")
    if issubclass(cls, Planner):
        return cls(**parameters)
    return _adapters().adapt(_adapters().construct(cls, **parameters))


def _adapters() -> Any:
    return importlib.import_module("pseudosim.planners.adapters")  # only planners of other kits pay for this


def _import(name: str) -> ModuleType:
    if not name.startswith("pseudosim.") and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    return importlib.import_module(name)


def _run_file(path: Path) -> ModuleType:
    """Afresh and from the source: cached bytecode can miss an edit made within the same second."""
    if not path.is_file():
        raise InputError(f"The planner file {path} does not exist.")
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    module = ModuleType("planner_" + re.sub(r"\W", "_", str(path)))
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    return module


def _check_declarations(spec: str, planner: Planner) -> None:
    inputs = get_args(Input)
    if isinstance(planner.sees, str) or not set(planner.sees) <= set(inputs):
        raise InputError(f"Planner {spec}: `sees` must be a list of {', '.join(inputs)}, not {planner.sees!r}.")
    if not set(planner.camera_frames) <= set(range(HISTORY)):
        raise InputError(f"Planner {spec}: `camera_frames` must be among 0, 1, 2 and 3, which is the present.")
    for name in ("cameras", "weights"):
        if isinstance(getattr(planner, name), str | Path):
            raise InputError(f"Planner {spec}: `{name}` must be a list, even of one.")
    for path in planner.weights:
        if not Path(path).exists():
            raise InputError(f"Planner {spec}: its weights {path} do not exist.")
