"""The named ways of turning sub-scores into a score. Results of different protocols cannot be compared."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from pseudosim.errors import InputError
from pseudosim.scene.arrays import Floats

TERMS = ("nc", "dac", "ddc", "tlc", "ep", "ttc", "lk", "hc", "ec")
FORGIVABLE = ("nc", "dac", "ddc", "tlc", "ttc", "lk")


@dataclass(frozen=True)
class Weights:
    ep: float = 5.0
    ttc: float = 5.0
    lk: float = 2.0
    hc: float = 2.0
    ec: float = 2.0


@dataclass(frozen=True)
class Protocol:
    name: str
    version: int = 2  # of the rules. Version 1 has one stage, replayed traffic, no human filter, TLC, LK or EC
    forgiveness_counts: bool = True  # whether the human filter reaches the score, or only the reported sub-scores
    endpoint: str = "submitted"  # or "simulated": where Stage 1 is taken to end
    uniform_fallback: bool = True  # whether starts weigh the same when all are far from the endpoint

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
        Protocol("navsim-v1", version=1),
    )
}


def protocol_named(name: str | Protocol) -> Protocol:
    if isinstance(name, Protocol):
        return name
    if name not in PROTOCOLS:
        raise InputError(f"There is no protocol {name!r}. Choose from {', '.join(PROTOCOLS)}.")
    return PROTOCOLS[name]
