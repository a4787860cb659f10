"""Times every feature through every interface, on a small and a large input made from a seed.

    python -m benchmarks.everything FOLDER [--official-python PYTHON --shared SHARED] [--only GROUP ...]

FOLDER keeps the inputs and the results. With --beside, the table also shows those of an earlier run.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.everything import calls, commands
from benchmarks.everything.inputs import Inputs

SIZES = ("small", "large")
DOORS = ("Python", "CLI", "Dagster", "Dask")
ROOT = Path(__file__).parents[2]
# What a row stands beside, where that was measured under another name: (feature, door), and how many of it.
FLOORS = {
    **dict.fromkeys(("add", "run"), ("read Parquet", "Python", 1)),
    "harvest a log's motions": ("read Parquet", "parsing the files", 1),
    "make a bank": ("prepare a scene", "Python", 1),
    "score 64, reactive": ("score 1, reactive", "NAVSIM", 64),
    "score 8,192, reactive": ("score 1, reactive", "NAVSIM", 8192),
    "run --cameras": ("reconstruct", "Python", 1),
    **dict.fromkeys(("run, your planner", "first run, compiling"), ("run", "Python", 1)),
    **dict.fromkeys(("status", "run, nothing stale", "run, another variance", "town"), ("start-up", "CLI", 1)),
    **dict.fromkeys(("explain", "report", "label"), ("first score", "Python", 1)),
    **dict.fromkeys(("run --closed-loop", "materialize one scene"), ("first score", "Python", 1)),
}


def _printed_by(command, **options):
    output = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True, **options).stdout
    return [json.loads(line) for line in output.splitlines() if line.startswith("[")]


def measure(group, inputs, arguments):
    """Rows of feature, door and cost. A door that is none of `DOORS` is a peer or a floor."""
    if group in commands.GROUPS:
        return commands.GROUPS[group](inputs)
    if group in calls.GROUPS:
        return _printed_by([sys.executable, "-m", calls.__name__, inputs.folder, inputs.size, group])
    script, one_core = Path(__file__).with_name("official.py"), os.environ | {"OMP_NUM_THREADS": "1"}
    return _printed_by([arguments.official_python, "-P", script, inputs / "", arguments.shared], env=one_core)


def floor_of(costs, feature, door):
    """The same work through the door below, else the official code, else a floor: its name and its CPU time."""
    below = {"CLI": ["Python"], "Dagster": ["importing dagster", "CLI"], "Dask": ["CLI"]}.get(door, [])
    others = [name for name in costs.get(feature, {}) if name not in DOORS]
    for name in (*below, *others):
        if name in costs.get(feature, {}):
            return name, costs[feature][name][0]
    name, through, count = FLOORS.get(feature, ("", "", 0))
    if through not in costs.get(name, {}):
        return "", None
    label = name if through in DOORS else through
    return f"{count:,} × {label}" if count > 1 else label, count * costs[name][through][0]


def _figure(value):
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def _time(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{_figure(seconds * scale)} {unit}"


def table(results, earlier):
    lines = ["| Feature | Through | Beside | " + " | ".join(f"{s}: CPU | wall | MB | ratio" for s in SIZES) + " |"]
    lines.append("|---|---|---|" + "--:|" * 4 * len(SIZES))
    rows = [
        (feature, door)
        for door in DOORS
        for size in SIZES
        for feature in results[size]
        if door in results[size][feature]
    ]
    for feature, door in dict.fromkeys(rows):
        cells, names = [], []
        for size in SIZES:
            if not (cost := results[size].get(feature, {}).get(door)):
                cells += [""] * 4
                continue
            (cpu, wall, megabytes), (name, floor) = cost, floor_of(results[size], feature, door)
            before = earlier.get(size, {}).get(feature, {}).get(door)
            ratio = "" if not floor else f"{_figure(cpu / floor)}×" if cpu >= floor / 2 else f"1/{_figure(floor / cpu)}"
            cells += [f"{_time(before[0])} → " + _time(cpu) if before else _time(cpu), _time(wall)]
            cells += [f"{megabytes:,.0f}", ratio]
            names.append(name)
        lines.append("| " + " | ".join([feature, door, max(names), *cells]) + " |")
    return "\n".join(lines)


def main() -> None:
    groups = [*calls.GROUPS, "official", *commands.GROUPS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=20270104, help="of a new folder's inputs")
    parser.add_argument("--only", nargs="*", choices=groups, default=groups, help="the other results are kept")
    parser.add_argument("--size", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--name", default="results", help="the results go to FOLDER/NAME.json")
    parser.add_argument("--beside", metavar="NAME", help="an earlier run's")
    parser.add_argument("--official-python", help="one that imports navsim and nuplan")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared", help="has the official code's harness")
    arguments = parser.parse_args()
    folder = arguments.folder.absolute()
    path = folder / f"{arguments.name}.json"
    results = json.loads(path.read_text()) if path.exists() else {size: {} for size in SIZES}
    for size in dict.fromkeys(["small", *arguments.size]):  # the small ones load the kernels for both
        Inputs(folder, size).make(arguments.seed)
    for size in arguments.size:
        for group in (group for group in arguments.only if group != "official" or arguments.official_python):
            print(f"{size}: {group}", file=sys.stderr)
            for feature, door, cost in measure(group, Inputs(folder, size), arguments):
                results[size].setdefault(feature, {})[door] = list(cost)
                path.write_text(json.dumps(results))
    print(table(results, json.loads((folder / f"{arguments.beside}.json").read_text()) if arguments.beside else {}))


if __name__ == "__main__":
    main()
