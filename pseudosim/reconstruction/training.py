"""Fit the Gaussians to the training photos, with either rasteriser."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import xxhash

from pseudosim.errors import InputError
from pseudosim.reconstruction.exposure import Exposure
from pseudosim.reconstruction.footage import Footage
from pseudosim.reconstruction.gaussians import Gaussians, packed, to_lanes, to_rows, unpacked
from pseudosim.reconstruction.graph import FIRST_ACTOR, GROUND, SKY, SceneGraph
from pseudosim.reconstruction.growth import FAINT, regrown
from pseudosim.reconstruction.losses import slopes, targets
from pseudosim.reconstruction.rasterisers.base import (
    COLOUR,
    LOG_SCALE,
    MEAN,
    OPACITY,
    PACK,
    QUATERNION,
    ROWS,
    SHEEN,
    Adam,
    Packs,
    Rasteriser,
)
from pseudosim.reconstruction.refinement import Refinement
from pseudosim.reconstruction.seeds import CLOSE_M, SKY_M, DrivenPath
from pseudosim.reconstruction.settings import Settings
from pseudosim.reconstruction.storage import read_arrays, write_arrays

VIEWS = 4  # drawn side by side from the same Gaussians, whatever the number of threads
ROUNDS, GROWING_ROUNDS = 20, 13  # Gaussians are regrown, and a checkpoint is written, between rounds
MEAN_RATE, SCALE_RATE, TURN_RATE, OPACITY_RATE, COLOUR_RATE, SHEEN_RATE = 8e-4, 3e-2, 1e-2, 5e-2, 1.5e-2, 5e-4
LAST_MEAN_RATE, LAST_RATE = 0.05, 0.2  # as shares of the first


def rules(graph: SceneGraph, progress: float) -> np.ndarray:
    """`Adam.rules` at this share of the training. The rate of the means is per metre from the path."""
    table = np.zeros((FIRST_ACTOR + len(graph.actors.ids), 3, ROWS), np.float32)
    rate, lowest, highest = table.swapaxes(0, 1)
    sizes = np.diff([MEAN, LOG_SCALE, QUATERNION, OPACITY, COLOUR, SHEEN, ROWS])
    rate[:] = np.repeat([MEAN_RATE, SCALE_RATE, TURN_RATE, OPACITY_RATE, COLOUR_RATE, SHEEN_RATE], sizes)
    rate[:, :LOG_SCALE] *= LAST_MEAN_RATE**progress
    rate[:, LOG_SCALE:] *= LAST_RATE ** (progress**2)
    lowest[:] = np.repeat([-1e6, np.log(0.002), -10, -8, 0, -0.5], sizes)
    highest[:] = np.repeat([1e6, np.log(5), 10, 7, 3, 0.5], sizes)
    # The road keeps its height, tilt and thickness and stays solid, so it looks right from beside the path too.
    rate[GROUND, [MEAN + 2, LOG_SCALE + 2, QUATERNION + 1, QUATERNION + 2]] = 0
    lowest[GROUND, OPACITY] = lowest[SKY, OPACITY] = 0
    highest[SKY, LOG_SCALE:QUATERNION], rate[SKY, SHEEN:] = np.log(SKY_M / 8), 0
    reach = graph.actors.size / 2 + [0.3, 0.2, 0.15]
    lowest[FIRST_ACTOR:, :LOG_SCALE], highest[FIRST_ACTOR:, :LOG_SCALE] = -reach, reach
    highest[FIRST_ACTOR:, LOG_SCALE:QUATERNION] = np.log(reach.max(1, keepdims=True) / 8)
    return table


class Trainer:
    def __init__(
        self, footage: Footage, graph: SceneGraph, seeds: Gaussians, settings: Settings, rasteriser: Rasteriser
    ) -> None:
        self.footage, self.graph, self.settings, self.rasteriser = footage, graph, settings, rasteriser
        self.photos, self.targets = footage.training, targets(footage, graph, rasteriser.device)
        self.path, self.seeds = DrivenPath(graph.ego), len(seeds.node)
        self.refinement = Refinement(graph, Exposure.neutral(len(graph.ego), len(graph.mounts)), settings.refine)
        self._key = xxhash.xxh3_64(repr(settings).encode() + seeds.values.tobytes() + graph.ego.tobytes()).hexdigest()
        self._cost_s = np.zeros(len(self.photos))
        self._hold(seeds, np.zeros_like(seeds.values))

    def run(self, checkpoint: Path | None, progress: Callable[[int, int], object]) -> None:
        """A checkpoint of other inputs or settings is ignored, and replaced."""
        steps, random = self.settings.steps // VIEWS * VIEWS, np.random.default_rng(0)
        order = np.concatenate([random.permutation(len(self.photos)) for _ in range(steps // len(self.photos) + 1)])
        rounds = np.array_split(np.arange(0, steps, VIEWS), int(np.clip(steps // len(self.photos), 1, ROUNDS)))
        growing = len(rounds) * GROWING_ROUNDS // ROUNDS
        done = self._resume(checkpoint)
        if not done:
            self._meter()
        for index, firsts in list(enumerate(rounds))[done:]:
            for first in firsts:
                self.step(order[first : first + VIEWS].tolist(), first / steps)
                progress(first + VIEWS, steps)
            if index < growing:
                self._regrow(self.seeds + (self.settings.gaussians - self.seeds) * (index + 1) // growing)
            if checkpoint:
                self._save(checkpoint, index + 1)

    def step(self, views: list[int], progress: float) -> None:
        """One update for each of these training photos."""
        rasteriser, refinement, found = self.rasteriser, self.refinement, {}

        def differentiate(slot: int) -> None:
            photo, began = self.photos[views[slot]], time.thread_time()
            shot = refinement.shot(photo, self.footage.lenses[photo.camera].pinhole)
            drawing = rasteriser.draw(self.packs, shot, slot)
            grid = refinement.exposure.grid(photo.frame, photo.camera, rasteriser.device)
            d_image, d_grid = slopes(drawing.image, grid, self.targets[views[slot]])
            gradient = drawing.backward(d_image)
            found[slot] = gradient, refinement.slopes(photo, shot, gradient.twists, d_grid.cpu().numpy())
            self._cost_s[views[slot]] = time.thread_time() - began

        slowest_first = np.argsort(-self._cost_s[views]).tolist()  # so that the threads finish together
        rasteriser.each(lambda turn: differentiate(slowest_first[turn]), len(views))
        self.adam.rules.copy_(torch.from_numpy(rules(self.graph, progress)))
        rasteriser.update(self.packs, self.adam, [found[slot][0] for slot in range(len(views))])
        for slot in range(len(views)):
            refinement.update(found[slot][1], 0.1**progress)

    def result(self) -> tuple[Gaussians, SceneGraph, Exposure]:
        gaussians = unpacked(self.packs)
        return gaussians.take(gaussians.values[:, OPACITY] > FAINT - 1.5), *self.refinement.result(self.footage)

    def _meter(self) -> None:
        """Start each photo's gains where they match its brightness, as it gets too few steps to find them."""
        for photo, target in zip(self.photos, self.targets, strict=True):
            drawn = self.rasteriser.draw(
                self.packs, self.graph.shot(photo, self.footage.lenses[photo.camera].pinhole)
            ).image
            weight = target.usable * (target.picture.amax(0) < 250)
            wanted, have = ((planes * weight).sum((1, 2)) + 10 for planes in (target.picture / 255, drawn[:3]))
            self.refinement.exposure.by_frame[photo.frame, photo.camera, :3] = (wanted / have).log().cpu().numpy()

    def _distance(self, means: np.ndarray, node: np.ndarray) -> np.ndarray:
        return np.where(node >= FIRST_ACTOR, CLOSE_M, self.path.distance(means)).astype(np.float32)

    def _hold(self, gaussians: Gaussians, squares: np.ndarray) -> None:
        device = self.rasteriser.device
        self.packs, order = packed(gaussians, device)
        moments = torch.zeros(len(self.packs.node), 2, ROWS, PACK, device=device)
        moments[:, 1] = to_lanes(squares[order], device)
        pace = self._distance(gaussians.means[order[::PACK]], gaussians.node[order[::PACK]])
        table = torch.from_numpy(rules(self.graph, 0)).to(device)
        self.adam = Adam(moments, moments.new_zeros(len(moments), 2, PACK), table, torch.from_numpy(pace).to(device))

    def _regrow(self, count: int) -> None:
        pixel_m = self.adam.pace.cpu().numpy().repeat(PACK) / max(lens.pinhole.fx for lens in self.footage.lenses)
        gaussians, parents = regrown(unpacked(self.packs), to_rows(self.adam.pull), pixel_m, count)
        self._hold(gaussians, to_rows(self.adam.moments[:, 1])[parents])

    def _save(self, path: Path, rounds: int) -> None:
        tensors = self.packs._asdict() | self.adam._asdict()
        arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()} | self.refinement.state
        write_arrays(path, arrays, {"key": self._key, "rounds": rounds})

    def _resume(self, path: Path | None) -> int:
        if path is None:
            return 0
        try:
            arrays, facts = read_arrays(path)
        except InputError:
            return 0
        if facts.get("key") != self._key:
            return 0
        self.packs = Packs(*(torch.tensor(arrays[name], device=self.rasteriser.device) for name in Packs._fields))
        self.adam = Adam(*(torch.tensor(arrays[name], device=self.rasteriser.device) for name in Adam._fields))
        self.refinement.state = {name: arrays[name] for name in self.refinement.state}
        return facts["rounds"]
