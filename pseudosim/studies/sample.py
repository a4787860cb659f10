"""The evidence of many planners in the same scenes, as arrays."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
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
    def of(cls, planners: Sequence[str], scenes: Iterable[Sequence[pa.Table]]) -> Self:
        """From each scene's table of each planner."""
        labels, blocks = [], defaultdict(list)
        for tables in scenes:
            joined = pa.concat_tables(tables)
            labels.append([joined[name][0].as_py() for name in _LABELS])
            for name in joined.schema.names:
                if name not in _LABELS:
                    blocks[name].append(joined[name].to_numpy().astype(np.float32).reshape(len(planners), -1))
        scene_of = np.repeat(np.arange(len(labels)), [block.shape[1] - 1 for block in blocks["start"]])
        first = {name: np.column_stack([block[:, 0] for block in own]).astype(float) for name, own in blocks.items()}
        second: dict[str, Any] = {  # float32, since starts are many
            name: np.hstack([block[:, 1:] for block in blocks.pop(name)]) for name in first
        }
        logs, tokens = np.array(labels).T
        return cls(list(planners), tokens, logs, scene_of, first, second)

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
