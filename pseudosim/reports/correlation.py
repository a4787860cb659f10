"""The correlation study's page."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure

from pseudosim.reports.pages import template
from pseudosim.studies.correlation import ALL, Findings
from pseudosim.studies.methods import HEADLINE, ONE_STAGE, PAPER, SELECTED
from pseudosim.studies.population import BASELINE, HELD_OUT, LEFT_OUT

Row = Mapping[str, Any]
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "pseudosim",
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_COLOURS = ("#f59e0b", "#059669", "#2563eb", "#e11d48", "#7c3aed", "#0891b2")


def correlation_page(study: str, findings: Findings, filtered: Mapping[str, int]) -> str:
    details = [row for row in findings.details if row["split"] == HELD_OUT]
    by_subset: dict[str, dict[str, Row]] = {}
    for row in details:
        by_subset.setdefault(row["subset"], {})[row["method"]] = row
    with mpl.rc_context(_STYLE):  # type: ignore[arg-type]
        scatter, ablations = _svg(scatter_figure(findings)), _svg(_ablations(list(by_subset[ALL].values())))
    return template("correlation.html").render(
        study=study,
        findings=findings,
        filtered=filtered,
        by_subset=by_subset,
        overall=by_subset[ALL],
        planners=sorted(_held_out(findings).values(), key=lambda row: -row["closed_loop"]),
        left_out=LEFT_OUT,
        headline=HEADLINE,
        scatter=scatter,
        ablations=ablations,
    )


def _held_out(findings: Findings) -> dict[str, dict[str, Any]]:
    """Each planner, with its mean under each method."""
    planners: dict[str, dict[str, Any]] = {}
    for row in findings.planners:
        if row["split"] == HELD_OUT:
            planners.setdefault(row["planner"], dict(row))[row["method"]] = row["score"]
    return planners


def scatter_figure(findings: Findings) -> Figure:
    planners = list(_held_out(findings).values())
    families = list(dict.fromkeys(row["family"] for row in planners if row["family"] != BASELINE))
    overall = {row["method"]: row for row in findings.details if (row["split"], row["subset"]) == (HELD_OUT, ALL)}
    figure = Figure(figsize=(11, 4.1), layout="constrained")
    for axes, method in zip(figure.subplots(1, 3, sharey=True), (ONE_STAGE, PAPER, SELECTED), strict=True):
        for family, colour in (*zip(families, _COLOURS, strict=False), (BASELINE, "#475569")):
            own = [row for row in planners if row["family"] == family]
            scores, closed = [row[method] for row in own], [row["closed_loop"] for row in own]
            axes.scatter(scores, closed, 22, colour, marker="x" if family == BASELINE else "o", alpha=0.8, label=family)
        r = overall[method]["pearson"]
        axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="mean score", title=method + ("" if r is None else f": r = {r:.3f}"))
        axes.grid(alpha=0.2)
    figure.axes[0].set_ylabel("mean closed-loop score")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=7, frameon=False)
    return figure


def _ablations(rows: Sequence[Row]) -> Figure:
    paper = next(row for row in rows if row["method"] == PAPER)
    groups: dict[str, list[Row]] = {}
    for row in rows:
        if row["ablation"] and row["pearson"] is not None:
            groups.setdefault(row["ablation"], []).append(row)
    figure = Figure(figsize=(11, 0.8 + 0.25 * len(rows) + 0.4 * len(groups)), layout="constrained")
    if not groups:
        return figure
    heights = [len(group) for group in groups.values()]
    panels = figure.subplots(len(groups), 1, sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    for axes, (title, group) in zip(panels, groups.items(), strict=True):
        values, places = (
            np.array([[row[key] for key in ("pearson", "low", "high")] for row in group], float).T,
            range(len(group)),
        )
        axes.hlines(places, values[1], values[2], colors="#93c5fd", linewidth=5)
        axes.plot(values[0], places, "o", color="#2563eb")
        axes.axvline(paper["pearson"] or 0, color="#64748b", linestyle="--", linewidth=1)
        calls = (f"{row['calls']:.0f} call{'s' * (round(row['calls']) != 1)}" for row in group)
        axes.set_yticks(places, [f"{row['method']} ({text})" for row, text in zip(group, calls, strict=True)])
        axes.set_ylim(len(group) - 0.4, -0.6)
        axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
        axes.grid(axis="x", alpha=0.2)
    panels[-1].set_xlabel("Pearson r and its 95% interval. The dashed line is paper.")
    return figure


def _svg(figure: Figure) -> Markup:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return Markup("<svg" + text.getvalue().partition("<svg")[2])
