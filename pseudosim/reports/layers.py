"""What is drawn over a top view: starts, their weights, and where planners ended."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

from pseudosim.reports import svg

_START_RADIUS = 21  # starts lie 50 cm apart
_LARGEST_HALO = 170
_MOST_ENDPOINTS = 8


def starts_layer(starts: Sequence[Mapping[str, Any]], weights: Mapping[int, float] | None = None) -> str:
    """Rows of `start_states`: a dot if accepted, a cross if not, and a halo whose area is the weight."""
    halos = []
    dots: list[str] = []
    crosses: list[str] = []
    for start in starts:
        x, y = round(start["x"] * 100), round(start["y"] * -100)
        (dots if start["accepted"] else crosses).append(f"M{x} {y}")
        if (radius := round(_LARGEST_HALO * math.sqrt((weights or {}).get(start["start"], 0)))) > _START_RADIUS:
            halos.append(svg.tag("circle", cx=x, cy=y, r=radius, fill=svg.WEIGHT, fill_opacity=0.5))
    cross = "m-13-13l26 26m0-26l-26 26"
    return (
        "".join(halos)
        + svg.tag("path", d=cross.join([*crosses, ""]), stroke=svg.REJECTED, stroke_width=8, opacity=0.75)
        + svg.tag(
            "path",
            d="h0".join([*dots, ""]),
            stroke=svg.ACCEPTED,
            stroke_width=2 * _START_RADIUS,
            stroke_linecap="round",
        )
    )


def endpoints_layer(endpoints: Mapping[str, tuple[float, float]]) -> str:
    """A ring per planner, with its name on a stalk."""
    marks = []
    ordered = sorted(list(endpoints.items())[:_MOST_ENDPOINTS], key=lambda item: -item[1][0])
    for index, ((name, end), colour) in enumerate(zip(ordered, cycle(svg.PLANNERS))):
        x, y = round(end[0] * 100), round(end[1] * -100)
        rise = (420 + 170 * (index // 2)) * (1 if index % 2 else -1)
        label = name if len(name) <= 32 else f"…{name[-31:]}"
        marks += [
            svg.tag("circle", cx=x, cy=y, r=48, fill="none", stroke=colour, stroke_width=16),
            svg.tag("path", d=f"M{x} {y + math.copysign(48, rise):.0f}V{y + rise}", stroke=colour, stroke_width=7),
            caption(label, x + 30, y + rise + 40, 125, colour),
        ]
    return "".join(marks)


def caption(text: str, x: int, y: int, size: int, colour: str = svg.INK) -> str:
    halo = {"stroke": svg.PAPER, "stroke_width": size // 4, "paint_order": "stroke", "stroke_linejoin": "round"}
    return svg.words(text, x=x, y=y, font_size=size, font_weight=600, fill=colour, **halo)
