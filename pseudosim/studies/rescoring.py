"""Each planner's score in each scene under any method, from the evidence alone. TLC, LK and EC are left out."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from pseudosim.metrics.protocols import Protocol, Weights, too_late
from pseudosim.metrics.two_stage import combine, makes_progress, nearest_start_m, start_weights, within_reach
from pseudosim.scene.arrays import Bools, Floats
from pseudosim.studies.methods import Method
from pseudosim.studies.sample import Sample

Terms = dict[str, Floats]
_RULES = ("nc", "dac", "ddc", "ttc")
_TERMS = (*_RULES, "ep", "hc")
_STATE = ("x", "y", "heading", "speed")
_PREFIX = {"reactive": "", "replay": "replay_"}


class Rescorer:
    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self._starts = np.stack([sample.second[f"start_{name}"][0] for name in _STATE], axis=-1).astype(float)
        self._ends = np.stack([sample.first[f"end_{name}"] for name in _STATE], axis=-1)
        self._nearest_m = np.column_stack(
            [nearest_start_m(self._starts[bank], self._ends[:, scene]) for scene, bank in enumerate(sample.banks())]
        )
        self._weights, self._second = lru_cache(32)(self._weigh), lru_cache(16)(self._second_stage)

    def scores(self, method: Method) -> Floats:
        """(planners, scenes); more is better."""
        sample, protocol, columns = self.sample, method.protocol, self.sample.first
        if method.kind == "displacement":  # a failure counts as the scene's worst plan
            errors = columns["displacement_m"]
            return -np.where(columns["planned"], errors, errors.max(axis=0))
        first = {name: columns[_PREFIX[protocol.traffic] + name] for name in _TERMS}
        if method.kind == "8 s":
            later = {name: columns[f"later_{name}"] for name in _TERMS}
            first = {name: first[name] * later[name] for name in _TERMS} | {"ep": (first["ep"] + later["ep"]) / 2}
        stage1, penalty = _reduced(first, protocol, method.weights)
        if method.kind != "two stages":
            return stage1
        plain = Method(weights=method.weights, excuses_reference=method.excuses_reference)
        ep, scores, penalties = self._second(
            plain.having(traffic=protocol.traffic, second_stage_s=protocol.second_stage_s)
        )
        weights = self._weights(Method(variance=method.variance, share=method.share).having(kernel=protocol.kernel))
        counted = scores * makes_progress(first["ep"][:, sample.scene_of], ep, protocol)
        stage2 = within_reach(sample.per_scene(weights * counted), stage1, self._nearest_m, protocol)
        return combine(stage1, stage2, method.aggregation, (penalty, sample.per_scene(weights * penalties)))

    def calls(self, method: Method) -> float:
        """Of the planner, in one scene."""
        return 1 + (method.kind == "two stages") * float(self._kept(method.share).sum()) / len(self.sample.scenes)

    def _second_stage(self, method: Method) -> tuple[Floats, Floats, Floats]:
        """Each start's EP, score and multiplier."""
        columns, prefix = self.sample.second, _PREFIX[method.protocol.traffic]
        terms = {name: columns[prefix + name].astype(float) for name in _TERMS}
        for rule in _RULES:
            excused = too_late(columns[f"{prefix}{rule}_step"], method.protocol)
            if method.excuses_reference:
                excused |= (columns[f"{prefix}reference_{rule}"] == 0) & (columns["planned"] > 0)
            terms[rule][excused] = 1
        return terms["ep"], *_reduced(terms, method.protocol, method.weights)

    def _weigh(self, method: Method) -> Floats:
        kept, weights = self._kept(method.share), np.zeros((len(self._ends), len(self._starts)))
        for scene, bank in enumerate(self.sample.banks()):
            own = bank.start + np.flatnonzero(kept[bank])
            weights[:, own], _ = start_weights(
                self._starts[own], self._ends[:, scene], method.variance, method.protocol
            )
        return weights

    def _kept(self, share: float) -> Bools:
        """A random part of each bank, the same for every planner."""
        random, sizes = np.random.default_rng(0), [bank.stop - bank.start for bank in self.sample.banks()]
        return np.concatenate([random.permutation(size) < share * size for size in sizes])


def _reduced(terms: Terms, protocol: Protocol, weights: Weights) -> tuple[Floats, Floats]:
    """The score and its multiplier."""
    terms = terms | {"tlc": np.ones(1)}
    return protocol.score(terms, terms, replace(weights, lk=0.0)), protocol.multiplier(terms)
