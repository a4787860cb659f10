"""The correlation study: choose settings on one set of logs, and report on another."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pseudosim.scene.arrays import Bools, Floats
from pseudosim.studies.agreement import estimate, pearson, resampled_means, spearman
from pseudosim.studies.methods import ABLATIONS, HEADLINE, PAPER, SELECTED, Method, candidates, without_each_idea
from pseudosim.studies.population import BASELINE, HELD_OUT, LEFT_OUT, SELECTION, USERS
from pseudosim.studies.rescoring import Rescorer
from pseudosim.studies.sample import Sample

ALL, BETTER_HALF = "all", "better half"
_FEWEST_PLANNERS = 3
_ENOUGH_LOGS = 30

Row = dict[str, Any]


class Findings(NamedTuple):
    details: list[Row]  # per split, method and subset of the planners
    planners: list[Row]  # per split, method and planner
    winner: str
    candidates: int
    caution: str | None

    @property
    def headline(self) -> list[Row]:
        """The main methods on the held-out logs."""
        columns = ("method", "planners", "scenes", "pearson", "low", "high", "spearman", "r2")
        return [
            {column: row[column] for column in columns}
            for row in self.details
            if (row["split"], row["subset"]) == (HELD_OUT, ALL) and row["method"] in HEADLINE
        ]

    @property
    def failures(self) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for row in self.planners:
            counts[row["planner"]] += row["failures"] * (row["method"] == PAPER)
        return dict(+counts)


def analyse(samples: Mapping[str, Sample], families: Mapping[str, str], extra: Sequence[Method] = ()) -> Findings:
    """`samples` has both splits, and `families` the family of each of their planners."""
    family = np.array([families[name] for name in samples[SELECTION].planners])
    rescorers = {split: Rescorer(sample) for split, sample in samples.items()}
    tried, choosing = candidates(), ~np.isin(family, (LEFT_OUT, BASELINE, USERS))
    closed = samples[SELECTION].first["closed_score"].mean(axis=1)[choosing]
    means = np.array([rescorers[SELECTION].scores(method).mean(axis=1)[choosing] for method in tried])
    winner = tried[int(np.nan_to_num(pearson(means, closed), nan=-1).argmax())]
    methods = [
        *ABLATIONS,
        *extra,
        replace(winner, name=SELECTED, ablation="The selected settings"),
        *without_each_idea(winner),
    ]
    details, planners = [], []
    for split, rescorer in rescorers.items():
        sample = rescorer.sample
        means_of = {method.name: resampled_means(rescorer.scores(method), sample.logs) for method in methods}
        driven = resampled_means(sample.first["closed_score"], sample.logs)
        failures = (1 - sample.first["planned"] + sample.first["closed_failed"]).sum(axis=1)
        failures += (1 - sample.second["planned"]).sum(axis=1)
        for method in methods:
            labels = {"split": split, "method": method.name}
            counts = {"scenes": len(sample.scenes), "logs": int(sample.logs.max()) + 1, "calls": rescorer.calls(method)}
            for subset, chosen in _subsets(family, driven[0]):
                means, paper = means_of[method.name][:, chosen], means_of[PAPER][:, chosen]
                figures = _agreement(means, paper, driven[:, chosen], sample)
                details.append(labels | counts | figures | {"subset": subset, "ablation": method.ablation})
            planners += [
                labels
                | {
                    "planner": name,
                    "family": families[name],
                    "score": score,
                    "closed_loop": run,
                    "failures": int(failed),
                }
                for name, score, run, failed in zip(
                    sample.planners, means_of[method.name][0].tolist(), driven[0].tolist(), failures, strict=True
                )
            ]
    return Findings(details, planners, winner.describe(), len(tried), _caution(samples[HELD_OUT]))


def _subsets(family: np.ndarray, closed: Floats) -> Iterator[tuple[str, Bools]]:
    """Bad planners make any metric look good, so the better half is the harder test."""
    counted = family != BASELINE
    subsets = {ALL: counted, BETTER_HALF: counted & (closed >= np.median(closed[counted]))}
    subsets |= {name: family == name for name in family[counted].tolist()}
    return ((name, chosen) for name, chosen in subsets.items() if chosen.sum() >= _FEWEST_PLANNERS)


def _agreement(means: Floats, paper: Floats, driven: Floats, sample: Sample) -> Row:
    r, logs = pearson(means, driven), int(sample.logs.max()) + 1
    with np.errstate(divide="ignore", invalid="ignore"):
        unexplained = (1 - r**2) / (1 - pearson(paper, driven) ** 2)  # paired: both see the same draws of logs
    row: Row = {"planners": means.shape[1]}
    for name, values in (
        ("pearson", r),
        ("spearman", spearman(means, driven)),
        ("r2", r**2),
        ("unexplained", unexplained),
    ):
        prefix = "" if name == "pearson" else f"{name}_"
        row |= dict(zip((name, f"{prefix}low", f"{prefix}high"), estimate(values, logs), strict=True))
    return row


def _caution(sample: Sample) -> str | None:
    logs = int(sample.logs.max()) + 1
    if logs >= _ENOUGH_LOGS:
        return None
    return (
        f"Only {len(sample.scenes)} held-out scenes from {logs} log{'s' * (logs != 1)}, where the paper has 244. "
        "That is too few to rank methods, and intervals from so few logs are themselves unreliable."
    )
