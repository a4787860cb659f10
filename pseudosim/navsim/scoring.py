"""Scores checked plans on a checked split, under several protocols in one pass."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pseudosim.datasets.dataset import LogHandle
from pseudosim.metrics.comfort import extended_comfort
from pseudosim.metrics.protocols import TERMS, Protocol
from pseudosim.metrics.two_stage import VARIANCE_M2, start_weights
from pseudosim.navsim.benchmark import Benchmark
from pseudosim.navsim.official import OfficialScene
from pseudosim.navsim.results import ResultTable, one_stage_table, two_stage_table
from pseudosim.processes import across
from pseudosim.scene.arrays import Floats
from pseudosim.scene.poses import rotate
from pseudosim.scene.scene import NOW, Scene
from pseudosim.scorer import Scorer, Scores


class Method(NamedTuple):
    protocol: Protocol
    traffic: str


class Outcome(NamedTuple):
    values: Floats  # as in `results.VALUES`
    start: Floats  # (2,) in the world
    endpoint: Floats  # (2,) in the world, as the protocol defines it


class _Driven(NamedTuple):
    time_us: int
    pose: Floats
    scores: Scores


@dataclass(frozen=True)
class _Job:
    handle: LogHandle
    scenes: list[OfficialScene]
    plans: dict[str, Floats]
    methods: Sequence[Method]


def score_plans(
    benchmark: Benchmark,
    plans: Mapping[str, Floats],
    methods: Sequence[Method],
    workers: int = 1,
    progress: Callable[[int], object] | None = None,
) -> list[ResultTable]:
    """One table per method, with rows in the order of `plans`. `progress` is told how many are scored."""
    jobs = [
        _Job(benchmark.dataset.handles[log], scenes, {token: plans[token] for token in _partners(scenes)}, methods)
        for log, scenes in benchmark.by_log().items()
    ]
    outcomes: list[dict[str, Outcome]] = [{} for _ in methods]
    for results in across(_score_log, jobs, workers):
        for gathered, result in zip(outcomes, results, strict=True):
            gathered |= result
        if progress:
            progress(max(map(len, outcomes)))
    return [
        _table(benchmark, method.protocol, {token: found[token] for token in plans if token in found})
        for method, found in zip(methods, outcomes, strict=True)
    ]


def _partners(scenes: Sequence[OfficialScene]) -> dict[str, str | None]:
    real = {scene.token: scene.partner for scene in scenes}
    return real | {own.token: other.token for scene in scenes for own, other in scene.starts}


def _scenes(job: _Job) -> Iterator[Scene]:
    log, two_stage = job.handle.read(), any(method.protocol.version > 1 for method in job.methods)
    for official in job.scenes:
        yield log.scene(official.token)
        yield from (own.scene(log, sensors=False) for own, _ in official.starts if two_stage)


def _score_log(job: _Job) -> list[dict[str, Outcome]]:
    """Protocols that differ only in how they add sub-scores up share one simulation."""
    simulations = {(method.protocol.version, method.traffic): method for method in job.methods}
    driven: dict[tuple[int, str], dict[str, _Driven]] = {key: {} for key in simulations}
    for scene in _scenes(job):
        for key, (protocol, traffic) in simulations.items():
            if protocol.version > 1 or not scene.synthetic:
                scores = Scorer(scene, protocol, traffic, threads=1).score(
                    job.plans[scene.token][None], keep_states=True
                )
                driven[key][scene.token] = _Driven(int(scene.times_us[NOW]), scene.pose, scores)
    partners = _partners(job.scenes)
    comfort = {
        key: {token: _comfort(own, runs.get(partners[token] or "")) for token, own in runs.items()}
        for key, runs in driven.items()
    }
    return [
        {
            token: _outcome(protocol, own, comfort[protocol.version, traffic][token], job.plans[token])
            for token, own in driven[protocol.version, traffic].items()
        }
        for protocol, traffic in job.methods
    ]


def _comfort(own: _Driven, partner: _Driven | None) -> Floats:
    if partner is None or own.scores.states is None or partner.scores.states is None:
        return np.full(1, np.nan)
    states = (own.scores.states, partner.scores.states)
    later, earlier = states if own.time_us > partner.time_us else states[::-1]
    return extended_comfort(later, earlier, abs(own.time_us - partner.time_us) * 1e-6)


def _outcome(protocol: Protocol, driven: _Driven, ec: Floats, plan: Floats) -> Outcome:
    scores, pose = driven.scores, driven.pose
    terms = {**scores.terms, "ec": ec}
    values = np.concatenate([*(terms[name] for name in TERMS), protocol.score(terms, scores.raw)])
    endpoint = scores.endpoint[0] if protocol.endpoint == "simulated" else plan[-1, :2]
    return Outcome(values, pose[:2], pose[:2] + rotate(endpoint, pose[2]))


def _table(benchmark: Benchmark, protocol: Protocol, outcomes: Mapping[str, Outcome]) -> ResultTable:
    rows = {token: outcome.values for token, outcome in outcomes.items()}
    if protocol.version == 1 or not benchmark.two_stage:
        return one_stage_table(protocol.name, rows, protocol.version)
    branches = {}
    for scene in benchmark.scenes:
        tokens = [own.token for own, _ in scene.starts]
        starts = np.array([outcomes[token].start for token in tokens])
        branches[scene.token] = tokens, start_weights(starts, outcomes[scene.token].endpoint, VARIANCE_M2, protocol)[0]
    return two_stage_table(protocol.name, rows, branches)
