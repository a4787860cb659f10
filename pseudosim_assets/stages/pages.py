"""The content of a result's page in the UI, free of Dagster's types."""

from pathlib import Path
from typing import Any, TypeAlias

from pseudosim.reports.svg import data_uri
from pseudosim_assets.resources.store import Stored

Page: TypeAlias = dict[str, Any]  # by title: Markdown, a list of rows, or a JSON value


class Markdown(str):
    """Text that is meant as Markdown. All other text is shown as it is."""


def picture(content: bytes, media_type: str) -> Markdown:
    return Markdown(f"![picture]({data_uri(content, media_type)})")


def drawing(svg: str) -> Markdown:
    return picture(svg.encode(), "image/svg+xml")


def stored_page(path: Path) -> Page:
    return {
        title: drawing(text) if text.startswith("<svg") else Markdown(text) for title, text in Stored(path).page.items()
    }
