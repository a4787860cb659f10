"""The official scorer's whole job: check everything, get the plans, score them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from pseudosim.errors import InputError
from pseudosim.metrics.protocols import protocol_named
from pseudosim.navsim.benchmark import Benchmark, Survey
from pseudosim.navsim.problems import Problems
from pseudosim.navsim.results import ResultTable
from pseudosim.navsim.scoring import Method, score_plans
from pseudosim.navsim.sensors import note_missing_sensors
from pseudosim.navsim.split import read_split
from pseudosim.navsim.submission import checked_plans, read_trajectories
from pseudosim.planners.base import Planner
from pseudosim.planners.calling import Plan, call_planner
from pseudosim.scene.arrays import Floats
from pseudosim.scene.log import LISTED_FUTURE
from pseudosim.scene.scene import Scene
from pseudosim.threads import available

MAX_WORKERS = 2  # by default: each holds up to four cities' maps, and all must stay under 2 GB
PLANS_PER_WORKER = 500  # fewer do not pay for starting one
_HELD_SCENES = 256  # so that a long log takes no more memory
Progress = Callable[[str, int, int], object]  # what is being done, how much of it is, out of how much


@dataclass(frozen=True)
class Evaluation:
    benchmark: Benchmark
    plans: dict[str, Floats]
    methods: list[Method]
    tables: list[ResultTable]  # one per method


def evaluate(
    source: Path | Planner,
    data: Path | str | None,
    split: Path | str,
    protocols: Sequence[str] = ("navsim-v2",),
    *,
    maps: Path | str | None = None,
    stage_two: Path | None = None,
    traffic: str | None = None,
    seed: int | None = None,
    ignore_extra: bool = False,
    workers: int | None = 1,
    progress: Progress = lambda *_: None,
) -> Evaluation:
    """Score a submission file or a planner. Anything short of a plan for every scene is an `InputError`.

    `workers` counts processes; None chooses by the size of the split.
    """
    chosen, problems = read_split(split), Problems()
    methods = [_method(name, traffic, bool(chosen.groups)) for name in dict.fromkeys(protocols)]
    trajectories = read_trajectories(source, seed) if isinstance(source, Path) else {}

    def check(scene: Scene) -> None:
        if isinstance(source, Planner):
            note_missing_sensors(source, scene, problems)
        short = not scene.synthetic and scene.future_frames < LISTED_FUTURE
        if short and any(method.protocol.version == 1 for method in methods):
            problems.add("Scenes too short for navsim-v1", "It needs 5 s of future: leave it out.", scene.token)

    with TemporaryDirectory() as scratch:
        progress("Checking", 0, 1)
        survey = Survey(data, chosen, maps, problems, check, isinstance(source, Planner), Path(scratch))
        benchmark = survey.benchmark(stage_two)
        progress("Checking", 1, 1)
        if isinstance(source, Path):
            _note_tokens(benchmark, list(trajectories), ignore_extra, problems)
        plans = checked_plans(
            {token: plan for token, plan in trajectories.items() if token in benchmark.tokens}, problems
        )
        problems.raise_any(f"Nothing was scored, because of what follows. Split: {chosen.path}")
        if isinstance(source, Planner):
            plans = _plan(source, benchmark, progress)
        workers = workers or min(available(), MAX_WORKERS, len(plans) // PLANS_PER_WORKER)
        tables = score_plans(benchmark, plans, methods, workers, lambda done: progress("Scoring", done, len(plans)))
    scenes = [scene.without_copies() for scene in benchmark.scenes]
    return Evaluation(replace(benchmark, scenes=scenes), plans, methods, tables)


def _method(name: str, traffic: str | None, two_stage: bool) -> Method:
    """The official defaults: reactive traffic in two stages, replayed in one. The paper's is always reactive."""
    protocol = protocol_named(name)
    if traffic not in (None, "reactive", "replay"):
        raise InputError(f"Traffic is reactive or replay, not {traffic}.")
    if protocol.version == 1:
        if traffic == "reactive":
            raise InputError(f"{name} has no reactive traffic. Score it in a command of its own.")
        return Method(protocol, "replay")
    if two_stage and protocol.kernel:
        raise InputError(
            f"{name} combines the stages in a way that NAVSIM's CSV cannot hold. Use `pseudosim add --split`, then "
            f"`pseudosim run --planner SUBMISSION --protocol {name}`."
        )
    if two_stage and traffic == "replay":
        raise InputError("A two-stage split is always scored in reactive traffic.")
    return Method(protocol, traffic or ("reactive" if two_stage or name == "paper" else "replay"))


def _note_tokens(benchmark: Benchmark, submitted: list[str], ignore_extra: bool, problems: Problems) -> None:
    missing = sorted(benchmark.tokens.difference(submitted))
    advice = "NAVSIM leaves out a token on which the agent raised: see its log, and make the submission again."
    problems.add("Tokens of the split that the submission has no plan for", advice, *missing)
    if not ignore_extra:
        unknown = [token for token in submitted if token not in benchmark.tokens]
        advice = "Check --split. To score part of a submission on purpose, pass --ignore-extra."
        problems.add("Unknown tokens, in the submission but not in the split", advice, *unknown)


def _planned(planner: Planner, scenes: Iterator[Scene]) -> Iterator[tuple[Scene, Plan]]:
    while held := list(islice(scenes, _HELD_SCENES)):
        yield from zip(held, call_planner(planner, held), strict=True)


def _plan(planner: Planner, benchmark: Benchmark, progress: Progress) -> dict[str, Floats]:
    plans, problems = {}, Problems()
    for name, listed in benchmark.by_log().items():
        log = benchmark.dataset.handles[name].read()
        starts = (own.scene(log) for official in listed for own, _ in official.starts)
        scenes = chain((log.scene(official.token) for official in listed), starts)
        for scene, plan in _planned(planner, scenes):
            if plan.poses is None:
                advice = "Fix the planner. `pseudosim run` goes on instead, and scores each failure 0."
                problems.add("Scenes on which the planner failed", advice, f"{scene.token}: {plan.error}")
            else:
                plans[scene.token] = plan.poses
        problems.raise_any(f"Nothing was scored: the planner failed in the log {name}.")
        progress("Planning", len(plans), len(benchmark.tokens))
    return plans
