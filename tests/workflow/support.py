"""A small home that holds its own logs and planner, so that a copy of it stands alone."""

import json
import shutil
import subprocess
import sys
import time

import psutil
from typer.testing import CliRunner

from pseudosim.datasets.town.generate import write_town
from pseudosim_assets.cli import app
from pseudosim_assets.inputs.registry import add_planner, add_source
from pseudosim_assets.resources.home import Home
from pseudosim_assets.resources.settings import write_setting
from pseudosim_assets.resources.warehouse import query
from pseudosim_assets.survey import Survey

SEED, SECONDS = 3, 12.0
SCENES_PER_LOG = 3
SCENE_ASSETS = ("scenes", "start_states", "planner_outputs", "stage_scores", "final_scores")
TABLES = (*SCENE_ASSETS, "leaderboard", "funnel")
COMMAND = [sys.executable, "-m", "pseudosim_assets"]
CRUISE = """
from pathlib import Path

import numpy as np

from pseudosim import Planner
from gait import TIMES


class Cruise(Planner):
    weights = [Path(__file__).with_name("pace.txt")]

    def __init__(self, boost=0.0):
        self.pace = float(self.weights[0].read_text()) + boost

    def plan(self, observations):
        print("planners print")
        with open(Path(__file__).with_name("calls"), "a") as calls:
            calls.write("." * len(observations))
        return [np.outer(TIMES, [self.pace * seen.ego.speed, 0, 0]) for seen in observations]
"""


def write_inputs(root, logs=2):
    write_town(root / "town", logs, SEED, seconds=SECONDS)
    (root / "cruise.py").write_text(CRUISE)
    (root / "gait.py").write_text("TIMES = [step / 2 for step in range(1, 9)]\n")
    (root / "pace.txt").write_text("0.9")


def register(root, planners=("constant-velocity", "{root}/cruise.py:Cruise")):
    """Relative names work from any copy of the home."""
    home = Home.create(root)
    write_setting(home, "scenes.every", "4")
    write_setting(home, "compute.workers", "1")
    add_source(home, root / "town")
    add_planner(home, *(planner.format(root=root) for planner in planners))
    with home.changing_registry() as registry:
        registry.planners = {name.removeprefix(f"{root}/"): entry for name, entry in registry.planners.items()}
    return home


def unrun_copy(home, root, keep=()):
    """The same logs, planners and settings with no result, except those of the assets in `keep`."""
    derived = shutil.ignore_patterns("store", "cache", "dagster", "warehouse.duckdb*", "calls")
    shutil.copytree(home.root, root, ignore=derived)
    for asset in keep:
        shutil.copytree(home.store / asset, root / "store" / asset)
    return Home.open(root)


def tables(home):
    return {table: query(home, f"from {table} order by all") for table in TABLES}


def column(home, sql, *parameters):
    return [next(iter(row.values())) for row in query(home, sql, parameters)]


def stale(home):
    """Scenes that are not fresh, by asset."""
    tallies = Survey(home).tallies()
    return {asset: tally.stale + tally.missing for asset, tally in tallies.items() if tally.causes}


def calls(home):
    """How many observations `Cruise` has seen since the last time that this was asked."""
    path = home.root / "calls"
    count = len(path.read_text()) if path.exists() else 0
    path.unlink(missing_ok=True)
    return count


def invoke(home, *arguments):
    return CliRunner().invoke(app, [*map(str, arguments), "--home", str(home.root)], catch_exceptions=False).stdout


def invoke_json(home, *arguments):
    return json.loads(invoke(home, *arguments, "--json"))


def command(home, *arguments, **options):
    arguments = [*COMMAND, *map(str, arguments), "--home", home.root]
    return subprocess.run(arguments, capture_output=True, text=True, **options)


def is_over(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found
