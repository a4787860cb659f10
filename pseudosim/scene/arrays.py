"""Array aliases and the ragged layout that the scene types share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Strings: TypeAlias = NDArray[np.str_]
Shapes: TypeAlias = NDArray[np.object_]  # Shapely geometries
Holder = TypeVar("Holder")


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

    @classmethod
    def spans(cls, offsets: Ints, rows: Ints) -> Self:
        """Where the values of these rows lie."""
        starts = offsets[rows]
        counts = offsets[rows + 1] - starts
        taken = offsets_of(counts)
        return cls(np.repeat(starts - taken[:-1], counts) + np.arange(taken[-1]), taken)

    def take(self, rows: Ints) -> Self:
        spans = self.spans(self.offsets, rows)
        return type(self)(self.values[spans.values], spans.offsets)


def read_only(holder: Holder) -> Holder:
    """Locks the arrays of a dataclass, and those of its ragged fields."""
    for value in vars(holder).values():
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
        elif isinstance(value, Ragged):
            read_only(value)
    return holder


def offsets_of(counts: Sequence[int] | Ints) -> Ints:
    offsets = np.zeros(len(counts) + 1, np.int64)
    offsets[1:] = np.cumsum(counts)
    return offsets
