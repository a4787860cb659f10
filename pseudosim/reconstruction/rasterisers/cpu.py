"""The CPU rasteriser. Its results do not depend on the number of threads."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pseudosim.compiled import inline, kernel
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
from pseudosim.reconstruction.rasterisers.lanes import claim, least, load, most, some, sqrt, store, where
from pseudosim.reconstruction.rasterisers.projection import RUN, View, add_by_node, cull, project, project_backward
from pseudosim.reconstruction.rasterisers.tiles import (
    PLANES,
    SIDE,
    TILE,
    Bins,
    composite,
    composite_backward,
    deal,
    exchange,
    survey,
)
from pseudosim.threads import available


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
        self.threads = threads or available()
        self._scratch: dict[int, _Scratch] = defaultdict(_Scratch)
        self._pool = ThreadPoolExecutor(self.threads)  # kept, as fresh threads for every step cost 4% of it

    def each(self, work: Callable[[int], object], count: int) -> None:
        """A thread takes whole views while there are any, and then helps with the others' tiles."""
        list(self._pool.map(work, range(count)) if self.threads > 1 else map(work, range(count)))

    def _with_help(self, work: Callable[..., object], *arguments: object) -> None:
        """Call `work` here, and on any thread that falls idle meanwhile. It must claim its pieces one by one."""
        helpers = [self._pool.submit(work, *arguments) for _ in range(self.threads - 1)]
        work(*arguments)
        for started in [helper for helper in helpers if not helper.cancel()]:
            started.result()

    def draw(self, packs: Packs, shot: Shot, slot: int = 0) -> Drawing:
        room, (width, height) = self._scratch[slot], shot.pinhole[4:]
        across, down = -(-width // TILE), -(-height // TILE)
        to_camera, lens = shot.to_camera.astype(np.float32), np.array(shot.pinhole, np.float32)
        kept = room("kept", len(packs.node), dtype=np.int64)
        view = View(packs.values.numpy(), packs.node.numpy(), to_camera, lens, kept)
        view = view._replace(kept=kept[: cull(view, shot.shown)])
        count = len(view.kept) * PACK
        splats = room("splats", count, PACK)
        project(view, splats)

        keys, spans = room("keys", count, dtype=np.int64), room("spans", count, 4, dtype=np.int16)
        first_share = room("first share", count + 1, dtype=np.int32)
        keys = keys[: survey(splats, keys, spans, first_share)]
        keys.sort()
        entries = room("entries", int(first_share[-1]), 2, dtype=np.int32)
        bins = Bins(splats, np.zeros(across * down + 2, np.int64), entries, across)
        deal(keys, spans, first_share, bins)

        drawn = room("drawn", across * down * SIDE * SIDE * PLANES * PACK)
        self._with_help(composite, bins, drawn, _counter())
        image = room("image", CHANNELS, down * TILE, across * TILE)
        exchange(drawn, image, True)

        def backward(d_image: Tensor) -> Gradient:
            padded, canvas = room("padded", *image.shape), room("canvas", len(drawn))
            padded[:, height:], padded[:, :, width:] = 0, 0
            padded[:, :height, :width] = d_image.numpy()
            exchange(canvas, padded, False)
            shares = room("shares", len(entries), PACK)
            self._with_help(composite_backward, bins, drawn, canvas, shares, _counter())
            values, by_pack = room("gradient", len(view.kept), ROWS + 1, PACK), room("twists", len(view.kept), PACK)
            self._with_help(project_backward, view, first_share, shares, values, by_pack, _counter())
            twists = np.zeros((len(shot.shown), PACK), np.float32)
            add_by_node(view, by_pack, twists)
            return Gradient(torch.from_numpy(view.kept), torch.from_numpy(values), twists[:, :6].astype(float))

        return Drawing(torch.from_numpy(image[:, :height, :width]), backward)

    def update(self, packs: Packs, adam: Adam, gradients: Sequence[Gradient]) -> None:
        arrays = [tuple(tensor.numpy() for tensor in tensors) for tensors in (packs, adam)]
        views = tuple((gradient.packs.numpy(), gradient.values.numpy()) for gradient in gradients)
        self._with_help(_update, *arrays, views, _counter())


def _counter() -> np.ndarray:
    return np.zeros(1, np.int64)


@kernel
def _update(packs: Any, adam: Any, views: Any, runs: np.ndarray) -> None:
    """A run of packs stays in the cache from one view to the next."""
    while True:
        first = claim(runs) * RUN
        if first >= len(packs[0]):
            return
        for kept, gradient in views:
            start, stop = np.searchsorted(kept, first), np.searchsorted(kept, first + RUN)
            _adam(packs, adam, kept[start:stop], gradient[start:stop])


@inline
def _adam(packs: Any, adam: Any, kept: np.ndarray, gradient: np.ndarray) -> None:
    (values, nodes), (moments, pulls, rules, pace) = packs, adam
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
