"""The CPU rasteriser. Its results do not depend on the number of threads."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from pseudosim.compiled import kernel
from pseudosim.reconstruction.rasterisers.base import (
    CHANNELS,
    EPSILON,
    LOG_SCALE,
    MOMENTUM,
    PACK,
    ROWS,
    SMOOTHING,
    Adam,
    Drawing,
    Gradient,
    Packs,
    Shot,
)
from pseudosim.reconstruction.rasterisers.lanes import least, load, most, some, sqrt, store, where
from pseudosim.reconstruction.rasterisers.projection import cull, project, project_backward
from pseudosim.reconstruction.rasterisers.tiles import (
    PLANES,
    SIDE,
    TILE,
    composite,
    composite_backward,
    deal,
    exchange,
    survey,
)
from pseudosim.threads import available, spread


class _Scratch:
    """Aligned arrays that outlive a step, since fresh pages cost more than the work done on them."""

    def __init__(self) -> None:
        self._buffers: dict[str, np.ndarray] = {}

    def __call__(self, name: str, *shape: int, dtype: type = np.float32) -> np.ndarray:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if name not in self._buffers or len(self._buffers[name]) < size:
            self._buffers[name] = torch.empty(size * 3 // 2 + 64, dtype=torch.uint8).numpy()
        return self._buffers[name][:size].view(dtype).reshape(shape)


class CpuRasteriser:
    device = "cpu"

    def __init__(self, threads: int | None = None) -> None:
        self.threads = self._tile_threads = threads or available()
        self._scratch: dict[int, _Scratch] = defaultdict(_Scratch)
        self._pool = ThreadPoolExecutor(self.threads)  # kept, as fresh threads for every step cost 4% of it

    def each(self, work: Callable[[int], object], count: int) -> None:
        """Whole views share out better than tiles, which get the threads that are left."""
        self._tile_threads = max(1, self.threads // max(count, 1))
        try:
            self._share(work, range(count))
        finally:
            self._tile_threads = self.threads

    def _share(self, work: Callable[[int], object], jobs: range) -> None:
        list(self._pool.map(work, jobs) if self.threads > 1 else map(work, jobs))

    def draw(self, packs: Packs, shot: Shot, slot: int = 0) -> Drawing:
        room, (width, height) = self._scratch[slot], shot.pinhole[4:]
        across, down = -(-width // TILE), -(-height // TILE)
        scene = packs.values.numpy(), packs.node.numpy(), shot.to_camera.astype(np.float32)
        lens = np.array(shot.pinhole, np.float32)

        kept = room("kept", len(packs.node), dtype=np.int64)
        kept = kept[: cull(*scene, shot.shown, lens, kept)]
        count = len(kept) * PACK
        splats = room("splats", count, PACK)
        project(*scene, lens, kept, splats)

        keys, spans = room("keys", count, dtype=np.int64), room("spans", count, 4, dtype=np.int16)
        first_share = room("first share", count + 1, dtype=np.int32)
        keys = keys[: survey(splats, keys, spans, first_share)]
        keys.sort()
        starts, entries = (
            np.zeros(across * down + 2, np.int64),
            room("entries", int(first_share[-1]), 2, dtype=np.int32),
        )
        deal(keys, spans, first_share, across, starts, entries)

        def over_tiles(function: Callable[..., None], *arrays: np.ndarray) -> None:
            tiles = splats, starts, entries, across
            spread(lambda first, stop: function(*tiles, first, stop, *arrays), across * down, 4, self._tile_threads)

        drawn = room("drawn", across * down * SIDE * SIDE * PLANES * PACK)
        over_tiles(composite, drawn)
        image = room("image", CHANNELS, down * TILE, across * TILE)
        exchange(drawn, image, True)

        def backward(d_image: Tensor) -> Gradient:
            padded, canvas = room("padded", *image.shape), room("canvas", len(drawn))
            padded[:, height:], padded[:, :, width:] = 0, 0
            padded[:, :height, :width] = d_image.numpy()
            exchange(canvas, padded, False)
            shares = room("shares", len(entries), PACK)
            over_tiles(composite_backward, drawn, canvas, shares)
            values, twists = room("gradient", len(kept), ROWS + 1, PACK), np.zeros((len(shot.shown), PACK), np.float32)
            project_backward(*scene, lens, kept, first_share, shares, room("sums", PACK, PACK), values, twists)
            return Gradient(torch.from_numpy(kept), torch.from_numpy(values), twists[:, :6].astype(float))

        return Drawing(torch.from_numpy(image[:, :height, :width]), backward)

    def update(self, packs: Packs, adam: Adam, gradients: Sequence[Gradient]) -> None:
        values, nodes, moments, pulls, rules, pace = (tensor.numpy() for tensor in (*packs, *adam))
        views = [(gradient.packs.numpy(), gradient.values.numpy()) for gradient in gradients]

        chunk = len(packs.node) // (4 * self.threads) + 1

        def step(first: int) -> None:
            for kept, slopes in views:
                mine = slice(*kept.searchsorted([first, first + chunk]))
                _adam(values, nodes, moments, pulls, rules, pace, kept[mine], slopes[mine])

        self._share(step, range(0, len(packs.node), chunk))


@kernel
def _adam(
    values: np.ndarray,
    nodes: np.ndarray,
    moments: np.ndarray,
    pulls: np.ndarray,
    rules: np.ndarray,
    pace: np.ndarray,
    kept: np.ndarray,
    gradient: np.ndarray,
) -> None:
    for index in range(len(kept)):
        pack, source = kept[index], index * (ROWS + 1) * PACK
        pull = load(gradient, source + ROWS * PACK)
        pulled = pull > 0
        if not some(pulled):
            continue
        store(pulls, 2 * pack * PACK, load(pulls, 2 * pack * PACK) + pull)
        store(pulls, (2 * pack + 1) * PACK, load(pulls, (2 * pack + 1) * PACK) + where(pulled, 1, 0))
        rule = rules[nodes[pack]]
        for row in range(ROWS):
            at, first = (pack * ROWS + row) * PACK, (2 * pack * ROWS + row) * PACK
            slope, value = load(gradient, source + row * PACK), load(values, at)
            mean, square = load(moments, first), load(moments, first + ROWS * PACK)
            mean += where(pulled, (slope - mean) * (1 - MOMENTUM), 0)
            square += where(pulled, (slope * slope + 1e-20 - square) * (1 - SMOOTHING), 0)  # never subnormal
            rate = rule[0, row] * pace[pack] if row < LOG_SCALE else rule[0, row]
            moved = least(most(value - mean * rate / (sqrt(square) + EPSILON), rule[1, row]), rule[2, row])
            store(values, at, where(pulled, moved, value))
            store(moments, first, mean)
            store(moments, first + ROWS * PACK, square)
