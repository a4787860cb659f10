"""Size and speed of the scene cache and of batch scoring, on one core, beside scoring from the raw logs.

python benchmarks/training.py DATA VOCABULARY.npy
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import pseudosim
from pseudosim.training import SceneCache, score_scenes

OFFICIAL_KB = 175  # NAVSIM's metric cache, the median over scenes of the sample logs


def milliseconds(work: Callable[[str], object], tokens: list[str]) -> float:
    work(tokens[0])
    start = time.process_time()
    for token in tokens:
        work(token)
    return (time.process_time() - start) / len(tokens) * 1e3


def main(data: str, vocabulary: str) -> None:
    plans, dataset = np.load(vocabulary), pseudosim.open_dataset(data)
    with tempfile.TemporaryDirectory() as folder:
        cache = SceneCache.build(folder, data)
        size_kb = sum(path.stat().st_size for path in Path(folder).rglob("*.*")) / len(cache) / 1000
        print(f"{len(cache)} scenes, {size_kb:.0f} kB each with their maps; NAVSIM's take {OFFICIAL_KB} kB")
        tokens = np.random.default_rng(0).permutation(cache.tokens).tolist()
        handle_of = {token: dataset.handles[dataset.log_of(token).name] for token in tokens}
        print(
            f"scene from its log   {milliseconds(lambda token: handle_of[token].read().scene(token), tokens):7.2f} ms"
        )
        print(f"scene from the cache {milliseconds(cache.scene, tokens):7.2f} ms")
        for count, some in ((16, tokens), (len(plans), tokens[:24])):
            batch = plans[:: len(plans) // count]
            took = milliseconds(lambda token, batch=batch: score_scenes([cache.scene(token)], batch, threads=1), some)
            print(f"{count:5} plans a scene  {took:7.2f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
