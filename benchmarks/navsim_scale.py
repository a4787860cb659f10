"""Time and peak memory of `pseudosim score` on a split of navhard's size, made by repeating a small one.

python benchmarks/navsim_scale.py DATA SPLIT.yaml SUBMISSION.pkl [--stage-two DIR] [--workers N]
"""

import argparse
import hashlib
import json
import resource
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

from pseudosim.navsim.benchmark import PICKLES, open_benchmark
from pseudosim.navsim.submission import plan_of, read_trajectories, write_submission

GROUPS, PAIRS = 225, 2731  # navhard's


def renamed(source: Path, target: Path, tokens: list[str], salt: object) -> list[str]:
    """A copy of a pickle with other tokens of the same length."""
    content, names = source.read_bytes(), []
    for token in tokens:
        names.append(hashlib.sha256(f"{token}{salt}".encode()).hexdigest()[: len(token)])
        content = content.replace(token.encode(), names[-1].encode())
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(content)
    return names


def enlarge(arguments: argparse.Namespace, root: Path) -> None:
    benchmark = open_benchmark(arguments.data, arguments.split, stage_two=arguments.stage_two)
    plans = {token: plan_of(plan) for token, plan in read_trajectories(arguments.submission).items()}
    stage_one, stage_two, mapping = {}, {}, []
    for group, scene in zip(range(GROUPS), cycle(benchmark.scenes[1::2])):
        real, log = [scene.token, scene.partner], benchmark.dataset.handles[scene.log].path
        names = renamed(log, root / "navsim_logs" / "test" / f"{group}.pkl", real, group)
        stage_one |= {name: plans[token] for name, token in zip(names, real, strict=True)}
        pairs = []
        for number, pair in zip(range(group, PAIRS, GROUPS), cycle(scene.starts)):
            targets = (root / "large" / PICKLES / f"{number}-{side}.pkl" for side in range(2))
            pairs.append([renamed(s.path, to, [s.token], number)[0] for s, to in zip(pair, targets, strict=True)])
            stage_two |= {name: plans[start.token] for name, start in zip(pairs[-1], pair, strict=True)}
        mapping.append([*names, pairs])
    scene_filter = {"num_future_frames": 8, "frame_interval": 1}
    (root / "large.yaml").write_text(json.dumps({"scene_filter": scene_filter, "reactive_all_mapping": mapping}))
    write_submission(root / "submission.pkl", stage_one, stage_two)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("data", "split", "submission", "--stage-two"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--workers", default="1")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        enlarge(arguments, root)
        options = {"data": root, "maps": arguments.data / "maps", "split": root / "large.yaml", "out": root / "out.csv"}
        command = [sys.executable, "-m", "pseudosim_assets", "score", str(root / "submission.pkl")]
        command += [f"--{name}={value}" for name, value in (options | {"workers": arguments.workers}).items()]
        start = time.perf_counter()
        subprocess.run(command, check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{time.perf_counter() - start:.0f} s, {used.ru_utime + used.ru_stime:.0f} s of CPU")
    print(f"{used.ru_maxrss / 1024:.0f} MB in the largest process")


if __name__ == "__main__":
    main()
