"""From raw logs to the two-stage CSV: `pseudosim score` beside NAVSIM's metric caching plus scoring, on one core.

    python benchmarks/navsim_score.py PEER_PYTHON DATA SPLIT.yaml SUBMISSION.pkl [--stage-two DIR] [--protocol NAME]

PEER_PYTHON must import navsim and nuplan. The devkit writes lock files, so DATA/maps must be writable. Both times are
CPU seconds and include reading logs and maps; imports, Hydra's configuration and loading kernels are left out.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def official(overrides: list[str]) -> None:
    """Runs in the peer's interpreter."""
    from hydra import compose, initialize_config_dir
    from navsim.planning.script import run_metric_caching, run_pdm_score_from_submission

    seconds = []
    for script in (run_metric_caching, run_pdm_score_from_submission):
        own = [entry for entry in overrides if script is not run_metric_caching or not entry.startswith("submission_")]
        with initialize_config_dir(str(Path(script.__file__).parent / script.CONFIG_PATH), version_base=None):
            config = compose(script.CONFIG_NAME, own)
        start = time.process_time()
        script.main.__wrapped__(config)
        seconds.append(time.process_time() - start)
    print(json.dumps(seconds))


def run_official(arguments: argparse.Namespace, folder: Path) -> tuple[list[float], Path]:
    data, split = arguments.data.absolute(), arguments.split.absolute()
    pickles = (arguments.stage_two or data / split.stem).absolute() / "synthetic_scene_pickles"
    overrides = [
        f"hydra.searchpath=[pkg://navsim.planning.script.config.common,file://{split.parents[1]}]",
        *(f"train_test_split={split.stem}", "worker=sequential", f"synthetic_scenes_path={pickles}"),
        *(f"output_dir={folder}", f"submission_file_path={arguments.submission.absolute()}"),
    ]
    places = {"OPENSCENE_DATA_ROOT": data, "NUPLAN_MAPS_ROOT": data / "maps", "NAVSIM_EXP_ROOT": folder}
    environment = os.environ | {name: str(path) for name, path in places.items()} | {"OMP_NUM_THREADS": "1"}
    command = [arguments.peer, __file__, "--official", *overrides]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr[-3000:])
    return json.loads(done.stdout.splitlines()[-1]), next(folder.glob("*.csv"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("peer")
    for name in ("data", "split", "submission", "--stage-two"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--protocol", default="navsim-v2", help="the one that the peer's version implements")
    arguments = parser.parse_args()

    os.environ["OMP_NUM_THREADS"] = "1"
    import pandas as pd

    from pseudosim.datasets.nuplan import maps
    from pseudosim.navsim.evaluate import evaluate

    with tempfile.TemporaryDirectory() as temporary:
        ours = Path(temporary, "ours.txt")
        for _ in range(2):  # the first run loads the kernels
            maps._read.cache_clear()
            start = time.process_time()
            inputs = arguments.submission, arguments.data, arguments.split, [arguments.protocol]
            table = evaluate(*inputs, stage_two=arguments.stage_two, workers=1).tables[0]
            ours.write_text(table.to_csv())
            seconds = time.process_time() - start
        (caching, scoring), theirs = run_official(arguments, Path(temporary))
        a, b = (pd.read_csv(path, dtype={"token": str}, index_col="token").iloc[:, 2:] for path in (ours, theirs))
    print(f"{len(table.rows)} observations, {arguments.protocol}; largest difference {(a - b).abs().max().max():.1e}")
    print(f"official  {caching + scoring:7.2f} s (caching {caching:.2f} s, scoring {scoring:.2f} s)")
    print(f"pseudosim {seconds:7.2f} s: {(caching + scoring) / seconds:.0f} times the speed")


if __name__ == "__main__":
    official(sys.argv[2:]) if sys.argv[1:2] == ["--official"] else main()
