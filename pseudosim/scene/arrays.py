"""Array aliases and the ragged layout that the scene types share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Strings: TypeAlias = NDArray[np.str_]
Shapes: TypeAlias = NDArray[np.object_]  # Shapely geometries


@dataclass(frozen=True, eq=False)
class Ragged:
    """Rows of unequal length: row i is `values[offsets[i]:offsets[i + 1]]`."""

    values: NDArray[Any]
    offsets: Ints

    @classmethod
    def of(cls, rows: Sequence[NDArray[Any]], empty: NDArray[Any]) -> Self:
        """`empty` gives the dtype and the trailing shape, which no rows could."""
        return cls(np.concatenate([empty, *rows]).astype(empty.dtype), offsets_of([len(row) for row in rows]))

    @classmethod
    def grouped(cls, keys: Ints, values: NDArray[Any], rows: int) -> Self:
        """Row i holds the values whose key is i, in their given order."""
        return cls(values[np.argsort(keys, kind="stable")], offsets_of(np.bincount(keys, minlength=rows)))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int | np.integer[Any]) -> NDArray[Any]:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    def take(self, rows: Ints) -> Self:
        starts = self.offsets[rows]
        counts = self.offsets[rows + 1] - starts
        offsets = offsets_of(counts)
        return type(self)(self.values[np.repeat(starts - offsets[:-1], counts) + np.arange(offsets[-1])], offsets)


def offsets_of(counts: Sequence[int] | Ints) -> Ints:
    offsets = np.zeros(len(counts) + 1, np.int64)
    offsets[1:] = np.cumsum(counts)
    return offsets
