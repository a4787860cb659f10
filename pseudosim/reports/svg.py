"""A little SVG. Positions come in metres in the ego frame, and are drawn in centimetres with the ego heading right."""

import base64
from collections.abc import Iterable
from html import escape

import numpy as np

from pseudosim.scene.arrays import Floats

INK, PAPER, GROUND, WALKWAY, ROAD, MARKING = "#1f2937", "#ffffff", "#f1f4ee", "#e4e6e3", "#ccd2da", "#f8fafc"
EGO, HUMAN, ACCEPTED, REJECTED, WEIGHT, FAULT = "#2563eb", "#334155", "#059669", "#e11d48", "#f59e0b", "#dc2626"
PLANNERS = ("#7c3aed", "#ea580c", "#0891b2", "#be185d", "#4d7c0f", "#92400e", "#1d4ed8", "#52525b")
FONT = "system-ui,-apple-system,Segoe UI,Helvetica,Arial,sans-serif"
_END = "</svg>"


def drawn(points: Floats) -> list[list[int]]:
    """(N, 2 or more) positions, in drawing units."""
    return np.rint(np.asarray(points)[:, :2] * (100, -100)).astype(int).tolist()


def outline(lines: Iterable[Floats], closed: bool = False) -> str:
    """Path data, in relative steps, which are shorter."""
    pieces = []
    for line in lines:
        if len(line) > 1:
            first, *steps = np.diff(drawn(line), axis=0, prepend=0).tolist()
            pieces.append(f"M{first[0]} {first[1]}l{' '.join(f'{x} {y}' for x, y in steps)}{'z' * closed}")
    return "".join(pieces)


def tag(name: str, content: str = "", /, **attributes: object) -> str:
    """`content` is markup. Attribute values are escaped, and `stroke_width` is written `stroke-width`."""
    listed = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return f"<{name}{listed}>{content}</{name}>" if content else f"<{name}{listed}/>"


def words(text: str, name: str = "text", /, **attributes: object) -> str:
    """Text that stays text. XML has no way to write control characters."""
    return tag(name, escape("".join(letter if letter.isprintable() else "?" for letter in text)), **attributes)


def line(points: Floats, colour: str, width: int, **attributes: object) -> str:
    style = {"fill": "none", "stroke_linecap": "round", "stroke_linejoin": "round"}
    return tag("path", d=outline([points]), stroke=colour, stroke_width=width, **style, **attributes)


def dots(points: Floats, colour: str, diameter: int) -> str:
    marks = "".join(f"M{x} {y}h0" for x, y in drawn(points))
    return tag("path", d=marks, stroke=colour, stroke_width=diameter, stroke_linecap="round")


def document(box: tuple[float, float, float, float], content: str, width: int = 960) -> str:
    """`box` is left, top, width and height in drawing units."""
    return tag(
        "svg",
        content,
        xmlns="http://www.w3.org/2000/svg",
        viewBox=" ".join(str(round(value)) for value in box),
        width=width,
        height=round(width * box[3] / box[2]),
        font_family=FONT,
    )


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def with_layer(svg: str, layer: str) -> str:
    return svg.removesuffix(_END) + layer + _END
