"""Runs the manual's examples as written, each page in a folder of its own, with the pseudosim of this Python.

python tests/manual/run_examples.py DEMO_HOME [PAGE...]

DEMO_HOME is the home of `pseudosim demo --small`. Every page starts with the files of fixtures.sh. A page that adds no
logs takes a home for granted, and gets the demo's.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from pages import CHECKOUT, PAGES, Block, blocks

from pseudosim.threads import available

LIMIT_S = 600  # for one block
BASH = ("bash", "-euo", "pipefail", "-c")
A_SCENE = '"$(pseudosim sql --csv "select min(scene) from scenes where kept" | tail -n 1 | tr -d "\\r")"'


def command_of(block: Block, folder: Path) -> list[str]:
    if block.language == "sh":
        return [*BASH, re.sub(r"\bSCENE\b", lambda _: A_SCENE, block.text)]
    if block.language == "sql":
        return [*BASH, 'pseudosim sql --json "$0" | grep -c "{" || { echo "It gives no rows."; exit 1; }', block.text]
    if block.language == "python":
        named = re.match(r"# (\w+\.py)\n", block.text)
        script = folder / (named[1] if named else f"example_{block.line}.py")
        script.write_text(block.text, "utf-8")
        return ["python", script.name]
    raise ValueError(f"Line {block.line}: an example is sh, python or sql, not {block.language}.")


def execute(command: list[str], folder: Path, fixtures: Path) -> str | None:
    """All that the command printed, if it failed."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PSEUDOSIM_", "NUPLAN_"))}
    environment |= {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "OPENSCENE_DATA_ROOT": str(fixtures / "openscene"),
        "NAVSIM_DEVKIT_ROOT": str(fixtures / "navsim"),
        "PSEUDOSIM_MODELS": str(folder / "models"),
        "PSEUDOSIM_THREADS": "1",  # pages run side by side instead
        "OMP_NUM_THREADS": "1",
    }
    limited = ["timeout", "--verbose", str(LIMIT_S), *command]
    done = subprocess.run(
        limited, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    return f"{done.stdout.decode(errors='replace')}Exit status {done.returncode}" if done.returncode else None


def run_page(demo: Path, fixtures: Path, page: Path) -> bool:
    examples, started = [block for block in blocks(page) if block.runs], time.monotonic()
    folder = shutil.copytree(fixtures / "start", fixtures.with_name(page.stem))
    if not any("pseudosim add" in block.text for block in examples):
        shutil.rmtree(folder / "data")
        shutil.copytree(demo, folder / "data", symlinks=True)
    for block in examples:
        if output := execute(command_of(block, folder), folder, fixtures):
            print(f"{page.name}, line {block.line}: FAILED\n{block.text}\n{output}", flush=True)
            return False
    print(f"{page.name}: {len(examples)} passed in {time.monotonic() - started:.0f} s", flush=True)
    return True


def main(demo: Path, pages: list[Path]) -> None:
    pages = [page for page in pages if any(block.runs for block in blocks(page))]
    with tempfile.TemporaryDirectory() as scratch:
        (fixtures := Path(scratch, "fixtures")).mkdir()
        making = ["bash", str(Path(__file__).resolve().with_name("fixtures.sh")), str(demo), str(CHECKOUT)]
        if output := execute(making, fixtures, fixtures):
            sys.exit(output)
        with ThreadPoolExecutor(min(available(), 4)) as pool:
            passed = list(pool.map(partial(run_page, demo, fixtures), pages))
    if not all(passed):
        sys.exit(f"Examples fail in {passed.count(False)} of {len(pages)} pages.")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), [Path(name) for name in sys.argv[2:]] or PAGES)
