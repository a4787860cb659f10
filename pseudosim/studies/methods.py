"""The ways of scoring that the correlation study compares."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from math import inf
from typing import Any, Literal

from pseudosim.metrics.protocols import PROTOCOLS, Kernel, Protocol, Weights
from pseudosim.metrics.two_stage import VARIANCE_M2, Aggregation

PAPER, SHIPPED, SELECTED, ONE_STAGE = "paper", "pseudosim-v1", "selected", "one stage, 4 s"
HEADLINE = (ONE_STAGE, PAPER, SHIPPED, SELECTED)


@dataclass(frozen=True)
class Method:
    name: str = ""
    ablation: str = ""  # the chart that shows it
    kind: Literal["two stages", "4 s", "8 s", "displacement"] = "two stages"
    protocol: Protocol = PROTOCOLS[PAPER]
    variance: float = VARIANCE_M2
    aggregation: Aggregation = "product"
    weights: Weights = field(default_factory=Weights)
    share: float = 1.0  # of the bank
    excuses_reference: bool = False  # whether Stage 2 forgives a rule that PDM-Closed breaks there too

    def having(self, **ideas: Any) -> "Method":
        own = {"excuses_reference": ideas.pop("excuses_reference", self.excuses_reference)}
        return replace(self, protocol=replace(self.protocol, **ideas), **own)

    def ideas(self) -> dict[str, str]:
        """Where it departs from the paper, in words."""
        values = vars(self.protocol) | {"excuses_reference": self.excuses_reference}
        return {name: words.format(values[name]) for name, (words, tried) in _IDEAS.items() if values[name] != tried[0]}

    def describe(self) -> str:
        return "; ".join(self.ideas().values()) or "the paper's settings"


# Each idea in words, and the values that are tried. The first is the paper's.
_IDEAS: dict[str, tuple[str, tuple[Any, ...]]] = {
    "traffic": ("replayed traffic", ("reactive", "replay")),
    "kernel": (
        "a kernel of {}",
        (
            None,
            Kernel(1, 1),
            Kernel(2, 2),
            Kernel(2.5, 0.25),  # half the grid's steps, so it interpolates between neighbours
            Kernel(5, 1),
            Kernel(2.5, 0.5, speed=1.5),
            Kernel(2.5, 1, speed=2),
            Kernel(2.5, 0.5, 0.1, 1.5),
            Kernel(5, 1, 0.2, 2),
            Kernel(5, 2, 0.4, 4),
        ),
    ),
    "second_stage_s": ("Stage 2's rules count for {:g} s", (4.0, 3.0, 2.0, 1.0)),
    "excuses_reference": ("Stage 2 forgives what PDM-Closed breaks", (False, True)),
    "least_progress": ("progress under {:.0%} scores 0", (0.0, 0.2)),
    "reach_m": ("Stage 1 counts twice if it ends over {:g} m from the bank", (inf, 5.0)),
}

ABLATIONS = (
    Method("displacement error", "Stages", "displacement"),
    Method(ONE_STAGE, "Stages", "4 s"),
    Method("one stage, 8 s", "Stages", "8 s"),
    Method(PAPER, "Stages"),
    Method(SHIPPED, "Stages", protocol=PROTOCOLS[SHIPPED]),
    *(Method(f"variance {variance:g}", "Weighting", variance=variance) for variance in (0.01, 1, 10)),
    Method("uniform weights", "Weighting", variance=inf),
    Method("mean", "Aggregation", aggregation="mean"),
    Method("hybrid", "Aggregation", aggregation="hybrid"),
    *(Method(f"{share:.0%} of the bank", "Starts", share=share) for share in (0.5, 0.25)),
)


def configured(variance: float, aggregation: Aggregation, weights: Weights) -> Method:
    return Method("configured", "The home's settings", variance=variance, aggregation=aggregation, weights=weights)


def candidates() -> list[Method]:
    """Every combination of the ideas. Of equally good ones the first wins, which is the nearest to the paper."""
    combinations = product(*(tried for _, tried in _IDEAS.values()))
    return [Method().having(**dict(zip(_IDEAS, values, strict=True))) for values in combinations]


def without_each_idea(winner: Method) -> Iterator[Method]:
    for name, words in winner.ideas().items():
        plainer = winner.having(**{name: _IDEAS[name][1][0]})
        yield replace(plainer, name=f"{SELECTED}, without: {words}", ablation="The selected settings")
