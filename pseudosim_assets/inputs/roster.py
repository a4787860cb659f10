"""The remembered planners. One is loaded to learn its files, and again only when one of those changes."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from pseudosim.errors import InputError
from pseudosim_assets.inputs.models import Model, model_of
from pseudosim_assets.outcome import Failure
from pseudosim_assets.resources.files import digest
from pseudosim_assets.resources.home import Home, PlannerSpec
from pseudosim_assets.resources.memo import Memo
from pseudosim_assets.resources.planners import Located, PlannerRunner
from pseudosim_assets.resources.store import PENDING

_DESCRIPTION = 2  # the version of what is remembered of a planner


@dataclass(frozen=True)
class PlannerInfo:
    name: str  # holds its parameters
    located: Located
    key: str  # of its source and weights
    cameras: bool
    stages: tuple[int, ...]
    lidar: bool = False
    model: Model | None = None  # if pseudosim trains it

    @property
    def sensors(self) -> bool:
        return self.cameras or self.lidar


def roster(home: Home, memo: Memo) -> tuple[tuple[PlannerInfo, ...], list[Failure]]:
    """A planner that no longer loads is a failure. Its results stay in the store for when it does."""
    planners, failures = [], []
    with closing(PlannerRunner()) as runner:
        for name, entry in home.registry().planners.items():
            try:
                planners.append(inspect(home, name, entry, memo, runner))
            except InputError as error:
                failures.append(Failure("planner_outputs", str(error), planner=name))
    return tuple(planners), failures


def inspect(home: Home, name: str, entry: PlannerSpec, memo: Memo, runner: PlannerRunner) -> PlannerInfo:
    def key_of(files: list[str]) -> str:
        return digest([memo.content(Path(file)) for file in files])

    if model := model_of(home, entry, memo):  # loading it would train it
        key = PENDING + cause if (cause := model.cause(memo)) else model.version(memo)
        return PlannerInfo(name, Located(model.spec, home.root), key, model.cameras, (1, 2), model=model)
    located = Located(entry.spec, home.root / entry.directory)
    signature = digest(_DESCRIPTION, entry.spec, str(located.directory), __file__)
    known = memo.get(f"planner {name}", signature)
    if known is None or known["key"] != key_of(known["files"]):
        known = runner.describe(located)
        known["key"] = key_of(known["files"])
        memo.put(f"planner {name}", signature, known)
    sees = known["sees"]
    return PlannerInfo(name, located, known["key"], "cameras" in sees, tuple(known["stages"]), "lidar" in sees)
