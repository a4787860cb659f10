"""What can be checked of the manual without running it. run_examples.py does the rest."""

import re

import pytest
from typer.main import get_command

from pseudosim_assets.cli import app
from pseudosim_assets.resources.settings import Settings, flattened
from tests.manual.pages import CHECKOUT, PAGES, blocks, tokens

PROGRAM = get_command(app)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def spans(page, *kinds):
    return [span for token in tokens(page) for span in token.children or () if span.type in kinds]


def code_lines(page):
    fenced = [line for block in blocks(page) for line in block.text.replace("\\\n", " ").splitlines()]
    return fenced + [span.content for span in spans(page, "code_inline")]


def anchors(page):
    parts = tokens(page)
    titles = [parts[index + 1].content for index, token in enumerate(parts) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def broken_links(page):
    targets = [span.attrs.get("href") or span.attrs["src"] for span in spans(page, "link_open", "image")]
    for target in (target for target in targets if "://" not in target):
        file, _, anchor = target.partition("#")
        path = page.parent / (file or page.name)
        if not path.exists() or (anchor and anchor not in anchors(path)):
            yield target


def unknown_words(line):
    """Commands and options of pseudosim's that it does not have. Tables leave out the program's name."""
    if "--" in line and line.split()[0] in PROGRAM.commands:
        line = f"pseudosim {line}"
    unquoted = re.sub(r"\"[^\"]*\"|'[^']*'|\$\([^)]*\)|#.*", "", line)
    for call in re.findall(r"(?:^|&& |; |\| |xargs -r |/)pseudosim ([^&;|]+)", unquoted):
        command, words = PROGRAM, call.split()
        while hasattr(command, "commands") and words and not words[0].startswith("-"):
            if words[0] not in command.commands:
                yield words[0]
                return
            command = command.commands[words.pop(0)]
        options = {"--help", *(name for parameter in command.params for name in parameter.opts)}
        yield from (name for name in re.findall(r"(?<![\w-])--[\w-]+", call) if name not in options)


@each_page
def test_links_lead_somewhere(page):
    assert not list(broken_links(page))


@each_page
def test_commands_and_options_exist(page):
    assert not [(word, line) for line in code_lines(page) for word in unknown_words(line)]


@each_page
def test_settings_exist(page):
    keys = flattened(Settings())
    sections = "|".join({key.partition(".")[0] for key in keys})
    named = [
        re.fullmatch(rf"(?:pseudosim config )?((?:{sections})\.[a-z_.]+)(?: \S+)?", line) for line in code_lines(page)
    ]
    assert not [key[1] for key in named if key and key[1] not in keys and not key[1].endswith((".py", ".md"))]


@each_page
def test_named_files_exist(page):
    folders = "benchmarks|examples|pseudosim|pseudosim_assets|resources|tests"
    names = re.findall(rf"(?<![\w/])(?:{folders})/[\w/]+\.(?:py|sh|json)", page.read_text("utf-8"))
    assert not [name for name in names if not (CHECKOUT / name).exists()]


def test_the_readme_leads_to_every_page():
    linked = {span.attrs["href"].partition("#")[0] for span in spans(PAGES[0], "link_open")}
    assert not {f"docs/{page.name}" for page in PAGES[1:]} - linked


def test_mistakes_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `title`\n[a](#a-title) [b](#b) [c](c.md) `pseudosim study fidelity --town` `run --cameras --fast`\n\n"
        "<!-- not run: slow -->\n```sh\npseudosim add x && pseudosim walk\n```\n\n"
        "<!-- not run: -->\n```sh\npseudosim sql '--x' \\\n  --jsno\n```\n"
    )
    assert list(broken_links(page)) == ["#b", "c.md"]
    assert [word for line in code_lines(page) for word in unknown_words(line)] == ["walk", "--jsno", "--town", "--fast"]
    assert [block.runs for block in blocks(page)] == [False, True]
