"""Why a planner got its score in one scene."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from pseudosim.evaluation import Case
from pseudosim.explanation import Explanation
from pseudosim.metrics.protocols import TERMS
from pseudosim.scene.arrays import Floats
from pseudosim.scorer import Scorer
from pseudosim.simulation.state import DT

Row = Mapping[str, Any]
RULES = {
    "nc": "no at-fault collision",
    "dac": "drivable area",
    "ddc": "driving direction",
    "tlc": "traffic lights",
    "ep": "ego progress",
    "ttc": "time to collision",
    "lk": "lane keeping",
    "hc": "history comfort",
    "ec": "extended comfort",
}
FAILURE = "failure"
_NOTABLE_PROGRESS = 0.9
_scorer = lru_cache(maxsize=256)(Scorer)  # several planners are shown in one scene


class Finding(NamedTuple):
    rule: str
    value: float
    detail: str
    time_s: float | None = None  # since the observation
    other: str | None = None  # the track or lane connector
    forgiven: bool = False

    def __str__(self) -> str:
        when = "" if self.time_s is None else f"at {self.time_s:.1f} s "
        other = "" if self.other is None else f" ({self.other if len(self.other) <= 20 else self.other[:8] + '…'})"
        return f"{when}{self.detail}{other}" + "; forgiven, since the human does too" * self.forgiven


@dataclass(frozen=True, eq=False)
class Judged:
    """One observation, its plan and its row of `stage_scores`."""

    case: Case
    scores: Row
    poses: Floats | None
    error: str | None
    weight: float | None  # in Stage 2

    @property
    def title(self) -> str:
        return "Stage 1" if self.case.stage == 1 else f"Stage 2, start {self.case.start}"

    @cached_property
    def explanation(self) -> Explanation | None:
        return None if self.poses is None else _scorer(self.case.scene, self.scores["protocol"]).explain(self.poses)

    @cached_property
    def findings(self) -> list[Finding]:
        """The gravest first."""
        if self.explanation is None:
            return [Finding(FAILURE, 0.0, f"gives no plan: {self.error}")]
        found = [
            Finding(broken.rule, broken.value, broken.detail, round(broken.step * DT, 1), broken.other, broken.forgiven)
            for broken in self.explanation.violations
        ]
        if (progress := self.scores["ep"]) < _NOTABLE_PROGRESS:
            detail = f"advances {self.scores['progress_m']:.1f} m, {progress:.0%} of the reference planner's progress"
            found.append(Finding("ep", progress, detail))
        if self.scores["ec"] == 0:
            found.append(Finding("ec", 0.0, "differs too much from its own plan of 0.5 s away"))
        return sorted(found, key=lambda finding: (finding.forgiven, max(TERMS.index(finding.rule), 3), finding.value))

    def to_json(self) -> dict[str, Any]:
        return {
            **{name: self.scores[name] for name in ("stage", "start", "score", *TERMS)},
            "weight": self.weight,
            "error": self.error,
            "violations": [finding._asdict() for finding in self.findings],
        }


@dataclass(frozen=True, eq=False)
class Account:
    scene: str
    final: Row  # of `final_scores`
    starts: Sequence[Row]  # of `start_states`
    judged: Sequence[Judged]  # Stage 1, then each start

    @property
    def weights(self) -> dict[int, float]:
        return {judged.case.start: judged.weight or 0.0 for judged in self.judged if judged.case.start is not None}

    @cached_property
    def costliest_start(self) -> Judged | None:
        """The one that takes most from Stage 2, or else the heaviest."""

        def cost(judged: Judged) -> tuple[float, float]:
            return round((judged.weight or 0) * (1 - judged.scores["score"]), 3), judged.weight or 0

        return max(self.judged[1:], key=cost, default=None)

    @property
    def decisive(self) -> Judged:
        first, start = self.judged[0], self.costliest_start
        return first if start is None or self.final["stage1"] <= self.final["stage2"] else start

    @property
    def summary(self) -> str:
        judged = self.decisive
        finding = next((finding for finding in judged.findings if not finding.forgiven), None)
        if finding is None:
            return "No rule costs it much."
        weight = "" if judged.weight is None else f" (weight {judged.weight:.0%})"
        rule = "" if finding.rule == FAILURE else f", so {finding.rule.upper()} is {finding.value:.2g}"
        return f"{judged.title}{weight}: {finding}{rule}".removesuffix(".") + "."

    def to_json(self) -> dict[str, Any]:
        columns = ("planner", "protocol", "score", "stage1", "stage2", "endpoint_x", "endpoint_y", "nearest_start_m")
        return {
            "scene": self.scene,
            **{name: self.final[name] for name in (*columns, "uniform_weights")},
            "summary": self.summary,
            "observations": [judged.to_json() for judged in self.judged],
        }
