"""The manual's pages, and the fenced blocks in them."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

CHECKOUT = Path(__file__).resolve().parents[2]
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
_NOT_RUN = re.compile(r"<!-- not run: .+ -->")
_ONLY_SHOWN = ("", "json", "toml")  # output, layouts and data


@dataclass(frozen=True)
class Block:
    line: int
    language: str
    text: str
    runs: bool


def tokens(page: Path) -> list[Token]:
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def blocks(page: Path) -> list[Block]:
    """Code runs unless the comment `<!-- not run: REASON -->` stands before it."""
    found, before = [], ""
    for token in tokens(page):
        if token.type == "fence":
            runs = token.info not in _ONLY_SHOWN and not _NOT_RUN.match(before)
            found.append(Block(token.map[0] + 1, token.info, token.content, runs))
        before = token.content
    return found
