"""Each feature through Python, and the floors that the other interfaces stand beside.

Every group runs in a process of its own, and prints its rows as JSON lines.
"""

import json
import pickle
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.cost import cost_of_call
from benchmarks.everything.inputs import LEARNED, PLANNERS, Inputs
from pseudosim import Scorer, open_dataset
from pseudosim.datasets.open_format import road

FORMATS = {
    "Parquet": "logs",
    "CSV": "csv",
    "Argoverse": "argoverse",
    "forecasting": "forecasting",
    "OpenScene": "nuplan/navsim_logs",
    "nuPlan": "nuplan/*.db",
}


def report(feature, work, count=1, door="Python"):
    print(json.dumps([feature, door, cost_of_call(work).each(count)]), flush=True)


def _first_log(inputs, name):
    (path,) = (inputs / "").glob(FORMATS[name])
    return next(iter(open_dataset(path).handles.values()))


def _parse(path):
    """By the format's own library, with no checks."""
    from pyarrow import csv, feather, parquet

    if path.suffix in (".db", ".gpkg"):
        database = sqlite3.connect(path)
        for (table,) in database.execute("select name from sqlite_master where type = 'table'").fetchall():
            for _ in database.execute(f"select * from {table}"):
                pass
    elif path.suffix in (".json", ".pkl"):
        (json if path.suffix == ".json" else pickle).loads(path.read_bytes())
    else:
        {".csv": csv.read_csv, ".feather": feather.read_table, ".parquet": parquet.read_table}[path.suffix](path)


def reading(inputs, name):
    other = Inputs(inputs.folder, "small")
    handle = _first_log(inputs, name)
    files = _first_log(other, name).files()
    with tempfile.TemporaryDirectory() as folder:  # loads the libraries; a copy, as nuPlan's maps are known by path
        shutil.copytree(other / FORMATS[name].split("/")[0], Path(folder, "small", FORMATS[name].split("/")[0]))
        _first_log(Inputs(Path(folder), "small"), name).read()
    road._recent.clear()  # the open format's are known by content
    list(map(_parse, files))
    report(f"read {name}", handle.read)
    report(f"read {name}", lambda: list(map(_parse, handle.files())), door="parsing the files")


def sample(dataset):
    """Three scenes of the first log and one of the second, which in the city is the parked ego's."""
    first, second = (dataset.log(name).tokens(future=16) for name in dataset.handles)
    return [*(first[len(first) * part // 4] for part in (1, 2, 3)), second[len(second) // 2]]


def _twice(feature, work, items, door="Python"):
    """For each item, after a first pass that loads the kernels."""
    work(items[0])
    report(feature, lambda: list(map(work, items)), len(items), door)


def scoring(inputs):
    """On the OpenScene copy, which the official code reads too."""
    dataset, plans = open_dataset(inputs / "nuplan/navsim_logs"), np.load(inputs / "plans.npy")
    tokens, warm = sample(dataset), open_dataset(Inputs(inputs.folder, "small") / "logs")
    for traffic in ("reactive", "replay"):
        Scorer(warm.scene(warm.tokens[0]), traffic=traffic).score(plans[:300])
    report("prepare a map's first scene", lambda: Scorer(dataset.scene(dataset.tokens[0])))
    report("prepare a scene", lambda: [Scorer(dataset.scene(token)) for token in tokens], len(tokens))
    scores = {}
    for traffic, count in (("reactive", 1), ("reactive", 64), ("reactive", 8192), ("replay", 64), ("replay", 8192)):
        scorers = [Scorer(dataset.scene(token), traffic=traffic) for token in tokens]
        _twice(f"score {count:,}, {traffic}", lambda scorer, count=count: scorer.score(plans[:count]), scorers)
        terms = [scorer.score(plans[number : number + 1]).terms for number, scorer in enumerate(scorers)]
        scores[traffic] = [{name: float(values[0]) for name, values in one.items()} for one in terms]
    (inputs / "scored.json").write_text(json.dumps({"tokens": tokens, **scores}))


def planning(inputs):
    from pseudosim.closed_loop.driving import closed_loop
    from pseudosim.closed_loop.rollout import Course
    from pseudosim.closed_loop.scenario import SAMPLES, Scenario
    from pseudosim.planners.calling import call_planner
    from pseudosim.planners.loading import load_planner
    from pseudosim.planners.observing import observe

    dataset, filmed = open_dataset(inputs / "logs"), open_dataset(inputs / "filmed")
    tokens = sample(dataset)
    for name in (*PLANNERS, *LEARNED):
        planner = load_planner(inputs.learned(name) if name in LEARNED else name)
        sees_cameras = "cameras" in planner.sees
        scenes = list(map(filmed.scene, filmed.tokens[:4]) if sees_cameras else map(dataset.scene, tokens)) * 4
        call_planner(planner, scenes[:1])
        report(f"plan: {name}", lambda: call_planner(planner, scenes), len(scenes))  # noqa: B023
        _twice(f"plan: {name}", lambda scene: observe(scene, planner), scenes, "making the observation")  # noqa: B023
        if name in ("constant-velocity", "idm", "pdm-closed"):

            def drive(token, planner=planner):
                closed_loop(planner, [Course(Scenario.of(dataset.log_of(token), token))])

            _twice(f"closed loop: {name}", drive, tokens)
            _twice(f"closed loop: {name}", lambda s: call_planner(planner, [s] * SAMPLES), scenes[:4], "80 plans")  # noqa: B023


def method(inputs):
    """What `run` does, by the engine alone: from unread logs to both stages' scores."""
    from benchmarks.workload import plan_and_score
    from pseudosim.planners.loading import load_planner
    from pseudosim.starts.bank import build_bank
    from pseudosim.starts.library import MotionLibrary, harvest

    def run(dataset, every):
        library = MotionLibrary.merged(harvest(dataset.log(name)) for name in dataset.handles)
        for log in map(dataset.log, dataset.handles):
            for token in log.tokens()[::every]:
                if not (bank := build_bank(log, token, library)).reason:
                    plan_and_score(planner, log, token, bank)
        return library

    planner, dataset = load_planner("constant-velocity"), open_dataset(inputs / "logs")
    run(open_dataset(Inputs(inputs.folder, "small") / "filmed"), 3)
    libraries = []
    report("run", lambda: libraries.append(run(dataset, inputs.every)))
    _twice("harvest a log's motions", harvest, [dataset.log(next(iter(dataset.handles)))])
    _twice("make a bank", lambda token: build_bank(dataset.log_of(token), token, libraries[0]), sample(dataset))


def reconstructing(inputs):
    import cv2

    from pseudosim.reconstruction.bundles import render_bundle
    from pseudosim.reconstruction.pipeline import reconstruct
    from pseudosim.reconstruction.settings import Recipe
    from pseudosim.reconstruction.stretches import stretch_of
    from pseudosim.reconstruction.studio import Studio

    def made(inputs, **changes):
        dataset = open_dataset(inputs / "filmed")
        log, settings = dataset.log_of(token := dataset.tokens[1]), Recipe(**inputs.reconstruction | changes).settings()
        return Studio(reconstruct(log, stretch_of(log, token), settings), log), log.scene(token)

    made(Inputs(inputs.folder, "small"), steps=8, frames=6, held_out_every=3)
    results, images = [], list((inputs / "filmed").rglob("*.jpg"))
    report("reconstruct", lambda: results.append(made(inputs)))
    report("reconstruct", lambda: [cv2.imread(image) is None for image in images], door="decoding its images")
    with tempfile.TemporaryDirectory() as folder:
        _twice("render a start", lambda _: render_bundle(*results[0], None, Path(folder)), range(3))
        pictures = [cv2.imread(image) for image in Path(folder).iterdir()]
    report(
        "render a start", lambda: [cv2.imencode(".jpg", picture) for picture in pictures], door="encoding its images"
    )


GROUPS = {
    **{f"read-{name}": lambda inputs, name=name: reading(inputs, name) for name in FORMATS},
    **{group.__name__: group for group in (scoring, planning, method, reconstructing)},
}

if __name__ == "__main__":
    GROUPS[sys.argv[3]](Inputs(Path(sys.argv[1]), sys.argv[2]))
