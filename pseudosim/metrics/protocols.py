"""The named ways of turning sub-scores into a score. Results of different protocols cannot be compared."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import NamedTuple

import numpy as np

from pseudosim.errors import InputError
from pseudosim.scene.arrays import Bools, Floats, Ints

TERMS = ("nc", "dac", "ddc", "tlc", "ep", "ttc", "lk", "hc", "ec")
FORGIVABLE = ("nc", "dac", "ddc", "tlc", "ttc", "lk")


@dataclass(frozen=True)
class Weights:
    ep: float = 5.0
    ttc: float = 5.0
    lk: float = 2.0
    hc: float = 2.0
    ec: float = 2.0


class Kernel(NamedTuple):
    """Standard deviations of a Gaussian over how the end of Stage 1 differs from a start, in the start's frame."""

    along_m: float
    across_m: float
    heading: float = inf
    speed: float = inf

    def __str__(self) -> str:
        widths = zip(self, ("m along", "m across", "rad", "m/s"), strict=True)
        return ", ".join(f"{width:g} {unit}" for width, unit in widths if width < inf)


@dataclass(frozen=True)
class Protocol:
    name: str
    version: int = 2  # of the rules. Version 1 has one stage, replayed traffic, no human filter, TLC, LK or EC
    forgiveness_counts: bool = True  # whether the human filter reaches the score, or only the reported sub-scores
    endpoint: str = "submitted"  # or "simulated": where Stage 1 is taken to end
    uniform_fallback: bool = True  # whether starts weigh the same when all are far from the endpoint
    traffic: str = "reactive"  # or "replay"
    kernel: Kernel | None = None  # by default it is round, and sees only position
    second_stage_s: float = 4.0  # a rule that breaks later in Stage 2 does not count
    least_progress: float = 0.0  # a start scores 0 if the mean EP of the two stages is lower
    reach_m: float = inf  # how far from the nearest start Stage 1 may end, for Stage 2 to be used

    def multiplier(self, terms: Mapping[str, Floats]) -> Floats:
        product = terms["nc"] * terms["dac"]
        return product if self.version == 1 else product * terms["ddc"] * terms["tlc"]

    def score(self, terms: Mapping[str, Floats], raw: Mapping[str, Floats], weights: Weights | None = None) -> Floats:
        """`terms` are the sub-scores after the human filter, `raw` those before. A missing or NaN EC is left out."""
        counted = terms if self.forgiveness_counts else {**terms, **raw}
        weights = weights or Weights()
        if self.version == 1:
            weights = replace(weights, lk=0.0, ec=0.0)
        ec = np.asarray(terms.get("ec", np.nan), float)
        has_ec = ~np.isnan(ec)
        total = weights.ep * counted["ep"] + weights.ttc * counted["ttc"] + weights.hc * counted["hc"]
        if weights.lk:
            total = total + weights.lk * counted["lk"]
        total = total + weights.ec * np.where(has_ec, ec, 0.0)
        return (
            self.multiplier(counted)
            * total
            / (weights.ep + weights.ttc + weights.lk + weights.hc + weights.ec * has_ec)
        )


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        Protocol("paper", endpoint="simulated", uniform_fallback=False),
        Protocol("navsim-v2"),
        Protocol("navsim-v2-legacy", forgiveness_counts=False),
        Protocol("navsim-v1", version=1, traffic="replay"),
        Protocol(  # what the correlation study selects on the town
            "pseudosim-v1",
            endpoint="simulated",
            uniform_fallback=False,
            traffic="replay",
            kernel=Kernel(5, 1, 0.2, 2),
            second_stage_s=2.0,
            least_progress=0.2,
            reach_m=5.0,
        ),
    )
}


def too_late(steps: Ints | Floats, protocol: Protocol) -> Bools:
    """Whether rules that break at these steps of Stage 2, each of 0.1 s, go uncounted."""
    return steps > round(10 * protocol.second_stage_s)


def protocol_named(name: str | Protocol) -> Protocol:
    if isinstance(name, Protocol):
        return name
    if name not in PROTOCOLS:
        raise InputError(f"There is no protocol {name!r}. Choose from {', '.join(PROTOCOLS)}.")
    return PROTOCOLS[name]
