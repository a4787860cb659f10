"""Stand-alone SVG pictures of one account: an animation of both stages, and the bank with its weights."""

import numpy as np

from pseudosim.reports import svg
from pseudosim.reports.account import Account, Judged
from pseudosim.reports.layers import caption, starts_layer
from pseudosim.reports.rollout import LOOP_S, paths_of, rollout_layer
from pseudosim.reports.thumbnails import present_images, thumbnail
from pseudosim.reports.top_view import ASPECT, TopView

_WIDTH, _GAP = 1200, 12
_PANELS = 4
_MARKS = tuple(zip("ABCD", svg.PLANNERS, strict=False))


def view_of(account: Account, shown: list[Judged], margin: float = 8.0) -> TopView:
    """Holds the accepted starts and these rollouts."""
    scene = account.judged[0].case.scene
    starts = np.array([(start["x"], start["y"]) for start in account.starts if start["accepted"]]).reshape(-1, 2)
    points = np.vstack([starts, *(paths_of(judged, scene.pose) for judged in shown)])
    return TopView.around(scene, scene.pose, points, margin)


def animation(account: Account, start: Judged | None) -> str:
    """Stage 1, then one start, over and over."""
    shown = [account.judged[0], *([start] if start else [])]
    view = view_of(account, shown)
    left, top, width, _ = map(round, view.box)
    acts = []
    for index, judged in enumerate(shown):
        weight = "" if judged.weight is None else f", weight {judged.weight:.0%}"
        lines = [f"{judged.title}{weight}: {judged.scores['score']:.2f}"]
        lines += [f"{found.rule.upper()}: {found}"[:130] for found in judged.findings[:3]]
        size = width // 70
        text = "".join(
            caption(line, left + size, top + round(size * 1.5 * (row + 1.2)), size, svg.FAULT if row else svg.INK)
            for row, line in enumerate(lines)
        )
        turns = ["inline" if turn == index else "none" for turn in range(len(shown))]
        timing = {"dur": f"{LOOP_S * len(shown)}s", "repeatCount": "indefinite", "calcMode": "discrete"}
        switch = svg.tag("animate", attributeName="display", values=";".join(turns), **timing)
        acts.append(svg.tag("g", rollout_layer(view, judged, animated=True) + text + switch, display=turns[0]))
    return svg.document(
        view.box, view.road + starts_layer(account.starts, account.weights) + "".join(acts) + view.scale
    )


def weighted_bank(account: Account) -> str:
    """The map with every start and its weight, above what the front camera sees from four of them."""
    first = account.judged[0]
    view = view_of(account, [first], margin=6.5)
    driven = paths_of(first, view.origin)
    filmed = [judged for judged in _spread(account) if present_images(judged.case.scene.views, 1)]
    layers = [
        svg.line(driven, svg.EGO, 16),
        starts_layer(account.starts, account.weights),
        svg.dots(driven[-1:], svg.EGO, 46),
    ]
    width, top = (_WIDTH - _GAP * (_PANELS - 1)) // _PANELS, round(_WIDTH / ASPECT) + _GAP
    panels, height = [], round(width * 9 / 16)
    for index, (judged, (letter, colour)) in enumerate(zip(filmed, _MARKS, strict=False)):
        ((x, y),) = svg.drawn(paths_of(judged, view.origin)[:1])
        rise = 330 if index % 2 else -330
        layers += [
            svg.tag("path", d=f"M{x} {y}v{rise}", stroke=colour, stroke_width=7),
            svg.tag("circle", cx=x, cy=y, r=24, fill=colour, stroke=svg.PAPER, stroke_width=6),
            _badge(letter, x, y + rise, 70, colour),
        ]
        (path,) = present_images(judged.case.scene.views, 1).values()
        left, fill = index * (width + _GAP), "xMidYMid slice"
        panels += [
            svg.tag(
                "image",
                href=thumbnail(path, 2 * width),
                x=left,
                y=top,
                width=width,
                height=height,
                preserveAspectRatio=fill,
            ),
            _badge(letter, left + 20, top + 20, 13, colour),
            caption(f"weight {judged.weight:.0%}, score {judged.scores['score']:.2f}", left + 2, top + height + 21, 15),
        ]
    bottom = top + height + 32 if panels else top - _GAP
    backdrop = svg.tag("rect", width=_WIDTH, height=bottom, fill=svg.PAPER)
    top_view = svg.document(view.box, view.road + view.present + "".join(layers) + view.scale, _WIDTH)
    return svg.document((0, 0, _WIDTH, bottom), backdrop + top_view + _legend(account) + "".join(panels), _WIDTH)


def _spread(account: Account) -> list[Judged]:
    """The heaviest start, then those that differ most from the ones before. Sideways offsets show best."""
    starts = account.judged[1:]
    places = {start["start"]: (start["longitudinal_m"] / 5, start["lateral_m"]) for start in account.starts}
    points = np.array([places[judged.case.start] for judged in starts]).reshape(-1, 2)
    chosen = [int(np.argmax([judged.weight or 0.0 for judged in starts]))] if starts else []
    while len(chosen) < min(_PANELS, len(starts)):
        chosen.append(int(np.linalg.norm(points[:, None] - points[chosen], axis=-1).min(axis=1).argmax()))
    return [starts[index] for index in chosen]


def _badge(letter: str, x: int, y: int, radius: int, colour: str) -> str:
    style = {"font_size": round(radius * 1.25), "font_weight": 700, "text_anchor": "middle", "fill": svg.PAPER}
    return svg.tag("circle", cx=x, cy=y, r=radius, fill=colour) + svg.words(
        letter, x=x, y=y + round(radius * 0.44), **style
    )


def _legend(account: Account) -> str:
    entries = (
        ("━", svg.EGO, "Stage 1"),
        ("┅", svg.HUMAN, "the human"),
        ("●", svg.ACCEPTED, "start"),
        ("×", svg.REJECTED, "rejected"),
        ("⬤", svg.WEIGHT, "weight"),
    )
    spans = "".join(
        svg.words(sign, "tspan", fill=colour, dx=16) + svg.words(label, "tspan", dx=5)
        for sign, colour, label in entries
    )
    final = account.final
    score = "" if final["score"] is None else f": {final['score']:.2f}"
    title = svg.words(f"{final['planner'][-40:]}{score}", "tspan", font_weight=700)
    strip = svg.tag("rect", width=_WIDTH, height=36, fill=svg.PAPER, opacity=0.85)
    return strip + svg.tag("text", title + spans, x=14, y=24, font_size=15, fill=svg.INK)
