"""A CPU training step beside the same step with a pure-torch rasteriser, and on two threads beside one.

python -m benchmarks.rasteriser LOG [--preset standard]

The pure-torch rasteriser is the tests' reference: gsplat's projection, then each 16 × 16 tile as one tensor of
pixels × Gaussians, with autograd. Both get the same Gaussians, photos, loss and Adam, after a short training.
"""

import argparse
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import pseudosim
from pseudosim.reconstruction.footage import read_footage
from pseudosim.reconstruction.poses import posed
from pseudosim.reconstruction.rasterisers.cpu import CpuRasteriser
from pseudosim.reconstruction.rasterisers.cuda import GsplatRasteriser
from pseudosim.reconstruction.seeds import seeds
from pseudosim.reconstruction.settings import PRESETS
from pseudosim.reconstruction.sightings import coloured
from pseudosim.reconstruction.stretches import stretch_of
from pseudosim.reconstruction.threads import own_threads
from pseudosim.reconstruction.training import VIEWS, Trainer
from tests.reconstruction.reference import rasterization


@own_threads()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("--preset", choices=PRESETS, default="standard")
    arguments = parser.parse_args()
    dataset = pseudosim.open_dataset(arguments.log)
    log = dataset.log(next(iter(dataset.handles)))
    settings = replace(PRESETS[arguments.preset], held_out_every=2, steps=400, register=False, adjust=False)
    footage = read_footage(log, stretch_of(log, log.tokens()[0]), settings)
    graph, one, two = posed(log, footage, settings), CpuRasteriser(1), CpuRasteriser(2)
    start = coloured(seeds(footage, graph, settings.gaussians)[0], footage, graph, two)
    trainer = Trainer(footage, graph, start, settings, two)
    trainer.run(None, lambda *_: None)
    batches = np.random.default_rng(0).integers(len(trainer.photos), size=(25, VIEWS)).tolist()

    def step_ms(rasteriser: CpuRasteriser | GsplatRasteriser, count: int) -> np.ndarray:
        """On the wall clock, and in CPU time."""
        trainer.rasteriser, began = rasteriser, np.array([time.perf_counter(), time.process_time()])
        for views in batches[:count]:
            trainer.step(views, 1.0)
        return ([time.perf_counter(), time.process_time()] - began) / (count * VIEWS) * 1e3

    print(f"{len(trainer.result()[0].node):,} Gaussians at {footage.lenses[0].pinhole[4:]}")
    single, double = np.min([[step_ms(rasteriser, len(batches)) for rasteriser in (one, two)] for _ in range(3)], 0)
    print(f"one thread {single[0]:.1f} ms a step, two {double[0]:.1f} ms: {single[0] / double[0]:.2f}×")
    plain = GsplatRasteriser(partial(rasterization, count_pulls=False), "cpu")
    ours, theirs = step_ms(one, 2)[1], step_ms(plain, 2)[1]
    print(f"CPU time on one core: {ours:.1f} ms a step, pure torch {theirs:.0f} ms: {theirs / ours:.0f}×")


if __name__ == "__main__":
    main()
