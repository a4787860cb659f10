"""The evidence of many planners in the same scenes, as arrays."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pyarrow as pa

from pseudosim.scene.arrays import Floats, Ints, Strings

_LABELS = ("log", "scene")


@dataclass(frozen=True, eq=False)
class Sample:
    """P planners, N scenes and M starts. The columns are those of `studies.evidence`."""

    planners: list[str]
    scenes: Strings  # (N,)
    log_names: Strings  # (N,)
    scene_of: Ints  # (M,) ascending
    first: dict[str, Floats]  # (P, N) each
    second: dict[str, Floats]  # (P, M) each

    @classmethod
    def of(cls, tables: Mapping[str, pa.Table]) -> Self:
        any_table = next(iter(tables.values()))
        is_first = any_table["start"].to_numpy() < 0
        first: dict[str, Floats] = {}
        second: dict[str, Any] = {}  # float32, since starts are many
        for name in any_table.schema.names:
            if name not in _LABELS:
                values = np.array([table[name].to_numpy() for table in tables.values()], np.float32)
                first[name], second[name] = values[:, is_first].astype(float), values[:, ~is_first]
        logs, scenes = (np.array(any_table[name].filter(is_first).to_pylist()) for name in _LABELS)
        return cls(list(tables), scenes, logs, np.cumsum(is_first)[~is_first] - 1, first, second)

    @cached_property
    def logs(self) -> Ints:
        """(N,) numbered from 0."""
        return np.unique(self.log_names, return_inverse=True)[1]

    @cached_property
    def _offsets(self) -> Ints:
        return np.searchsorted(self.scene_of, np.arange(len(self.scenes) + 1))

    def banks(self) -> Iterator[slice]:
        return (slice(*ends) for ends in pairwise(self._offsets.tolist()))

    def per_scene(self, values: Floats) -> Floats:
        """Sums over each scene's starts."""
        return np.add.reduceat(values, self._offsets[:-1], axis=-1)
