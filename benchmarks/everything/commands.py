"""Each feature through the command line, Dagster and Dask. Times include start-up."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from benchmarks.cost import cost_of_call, cost_of_command
from pseudosim.navsim.synthetic import load_synthetic
from pseudosim.threads import available

PYTHON = (sys.executable, "-P")  # the installed package, whatever the folder
PSEUDOSIM = (*PYTHON, "-m", "pseudosim_assets")
DAGSTER = (*PYTHON, "-m", "dagster")
DASK = (*PYTHON, "-m", "dask")
DEFINITIONS = ("-m", "pseudosim_assets.definitions")
FIRST_SCORE = "import sys, pseudosim as p; d = p.open_dataset(sys.argv[1]); p.Scorer(d.scene(d.tokens[0]))"
LABEL = """
import sys, numpy, yaml, pseudosim.training
dataset, pairs = pseudosim.open_dataset(sys.argv[1]), yaml.safe_load(open(sys.argv[2]))["reactive_all_mapping"]
pseudosim.training.score_scenes([dataset.scene(token) for pair in pairs for token in pair[:2]], numpy.load(sys.argv[3]))
"""
IDLE = "from pseudosim.planners.kinematic import StandStill\n\nclass Mine(StandStill): ...\n"


class Home:
    def __init__(self, folder, logs, **settings):
        self.folder, self.environment = folder, os.environ | {"PSEUDOSIM_HOME": str(folder)}
        self.added = self.cost("add", logs)
        for key, value in settings.items():
            self.cost("config", key, value)

    def cost(self, *arguments, servers=()):
        return cost_of_command([*PSEUDOSIM, *arguments], servers, env=self.environment)

    def dagster(self, *arguments):
        environment = self.environment | {"DAGSTER_HOME": str(self.folder / "dagster")}
        return cost_of_command([*DAGSTER, *arguments, *DEFINITIONS], env=environment)

    def scene(self):
        query = "select scene from final_scores order by scene limit 1"
        return json.loads(subprocess.check_output([*PSEUDOSIM, "sql", query, "--json"], env=self.environment))[0][
            "scene"
        ]


@contextmanager
def _cluster(folder):
    """A scheduler, and a worker for each core, on loopback."""
    with ExitStack() as stack:

        def start(*arguments):
            server = stack.enter_context(psutil.Popen([*DASK, *arguments, *local], stderr=subprocess.DEVNULL))
            stack.callback(server.terminate)
            return server

        local = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", folder / "dask.json")
        servers = [
            start("scheduler", "--port", "0"),
            start("worker", "--nworkers", str(available()), "--nthreads", "1"),
        ]
        from distributed import Client

        with Client(scheduler_file=folder / "dask.json", timeout=120) as client:
            client.wait_for_workers(available())
            address = client.scheduler.address
        yield address, servers


def _homes(inputs, scratch):
    """A new home of the logs, and one of a filmed scene."""
    settings = {f"reconstruction.{name}": value for name, value in inputs.reconstruction.items()}
    settings |= {"scenes.every": 100, "quality.min_psnr": 0, "quality.min_ssim": 0}
    return (
        Home(scratch / "home", inputs / "logs", **{"scenes.every": inputs.every}),
        Home(scratch / "filmed", inputs / "filmed", **settings),
    )


def start_up(inputs, scratch):
    yield "start-up", "CLI", cost_of_command([*PSEUDOSIM, "--help"])
    yield "start-up", "importing typer", cost_of_command([*PYTHON, "-c", "import typer, rich.console"])
    yield "first score", "Python", cost_of_command([*PYTHON, "-c", FIRST_SCORE, inputs / "nuplan/navsim_logs"])
    yield "first score", "importing numba", cost_of_command([*PYTHON, "-c", "import numba, shapely"])
    seconds = 600 if inputs.is_large else 15
    yield "town", "CLI", cost_of_command([*PSEUDOSIM, "town", scratch / "town", "--logs", 1, "--seconds", seconds])
    if not inputs.is_large:
        cold = os.environ | {"NUMBA_CACHE_DIR": str(scratch / "kernels")}
        home = Home(scratch / "home", inputs / "logs")
        home.environment |= cold
        yield "first run, compiling", "CLI", home.cost("run", "--planner", "constant-velocity")


def command_line(inputs, scratch):
    home, filmed = _homes(inputs, scratch)
    (scratch / "mine.py").write_text(IDLE)
    yield "add", "CLI", home.added
    yield "run", "CLI", home.cost("run", "--planner", "constant-velocity")
    yield "run, nothing stale", "CLI", home.cost("run")
    yield "status", "CLI", home.cost("status")
    yield "sql", "CLI", home.cost("sql", "select planner, avg(score) from stage_scores group by all")
    yield "sql", "importing duckdb", cost_of_command([*PYTHON, "-c", "import duckdb; duckdb.sql('select 1')"])
    yield "explain", "CLI", home.cost("explain", home.scene(), "--planner", "constant-velocity")
    yield "report", "CLI", home.cost("report")
    yield "run --closed-loop", "CLI", home.cost("run", "--closed-loop")
    home.cost("config", "scoring.variance", 1)
    yield "run, another variance", "CLI", home.cost("run")
    yield "run, your planner", "CLI", home.cost("run", "--planner", f"{scratch}/mine.py:Mine")
    yield "export", "CLI", home.cost("export", scratch / "export", "--name", "bank")
    split = ("--data", scratch / "export", "--split", scratch / "export/config/train_test_split/bank.yaml")
    yield "score", "CLI", home.cost("score", "constant-velocity", *split, "--out", scratch / "scores.csv")
    yield "label", "CLI", home.cost("label", inputs / "plans.npy", *split, "--out", scratch / "labels.parquet")
    labelling = [*PYTHON, "-c", LABEL, scratch / "export", scratch / "export/config/train_test_split/bank.yaml"]
    yield "label", "Python", cost_of_command([*labelling, inputs / "plans.npy"])
    yield from _pickling(sorted(scratch.glob("export/bank/*/*.pkl")))
    filmed.cost("run")
    yield "run --cameras", "CLI", filmed.cost("run", "--cameras")


def _pickling(files):
    """Scaled up from a tenth of the Stage-2 files, with plain stand-ins for nuPlan's objects."""
    share, content = len(files[::10]) / len(files), load_synthetic(files[0]).content
    yield "score", "unpickling Stage 2", cost_of_call(lambda: all(map(load_synthetic, files[::10]))).each(share)
    yield (
        "export",
        "pickling Stage 2",
        cost_of_call(lambda: all(pickle.dumps(content) for _ in files[::10])).each(share),
    )


def dagster(inputs, scratch):
    """By Dagster's own command line, which starts a run as its UI does."""
    home, filmed = _homes(inputs, scratch)
    yield "start-up", "Dagster", cost_of_command([*DAGSTER, "asset", "list", *DEFINITIONS], env=home.environment)
    yield "start-up", "importing dagster", cost_of_command([*PYTHON, "-c", "import dagster"])
    home.cost("remove", "logs")
    home.cost("add", inputs / "filmed")
    home.cost("run", "--planner", "constant-velocity")  # only `run` registers a planner
    home.cost("remove", "filmed")
    home.cost("add", inputs / "logs")
    yield "run", "Dagster", home.dagster("job", "execute", "-j", "refresh")
    yield "run, nothing stale", "Dagster", home.dagster("job", "execute", "-j", "refresh")
    scene = ("--select", "closed_loop_scores", "--partition", home.scene())
    yield "materialize one scene", "Dagster", home.dagster("asset", "materialize", *scene)
    filmed.cost("run")
    for place, option in ((home, "closed_loop"), (filmed, "cameras")):
        (config := scratch / "config.yaml").write_text(json.dumps({"ops": {"update": {"config": {option: True}}}}))
        cost = place.dagster("job", "execute", "-j", "refresh", "-c", config)
        yield f"run --{option.replace('_', '-')}", "Dagster", cost


def dask(inputs, scratch):
    """With the scheduler's and the workers' time and memory, but not their start."""
    home, filmed = _homes(inputs, scratch)
    filmed.cost("run")
    with _cluster(scratch) as (address, servers):
        for place, feature, *options in (
            (home, "run", "--planner", "constant-velocity"),
            (home, "run --closed-loop"),
            (filmed, "run --cameras"),
        ):
            yield feature, "Dask", place.cost(*feature.split(), *options, "--scheduler", address, servers=servers)


def _in_scratch(group):
    def rows(inputs):
        with tempfile.TemporaryDirectory() as scratch:
            yield from group(inputs, Path(scratch))

    return rows


GROUPS = {group.__name__: _in_scratch(group) for group in (start_up, command_line, dagster, dask)}
