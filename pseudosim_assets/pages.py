"""The content of a result's page in the UI, free of Dagster's types."""

import base64
from pathlib import Path
from typing import Any, TypeAlias

from pseudosim_assets.resources.store import Stored

Page: TypeAlias = dict[str, Any]  # by title: Markdown, a list of rows, or a JSON value


class Markdown(str):
    """Text that is meant as Markdown. All other text is shown as it is."""


def picture(content: bytes, media_type: str) -> Markdown:
    return Markdown(f"![picture](data:{media_type};base64,{base64.b64encode(content).decode()})")


def drawing(svg: str) -> Markdown:
    return picture(svg.encode(), "image/svg+xml")


def stored_page(path: Path) -> Page:
    return {
        title: drawing(text) if text.startswith("<svg") else Markdown(text) for title, text in Stored(path).page.items()
    }
