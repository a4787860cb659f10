"""Columns of text in which few values repeat many times, as track ids and classes do."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from pseudosim.scene.arrays import Ints, Strings


class Labels(NamedTuple):
    names: Strings  # distinct and ascending; some may be unused
    codes: Ints  # for each row, an index into `names`

    @classmethod
    def of(cls, values: ArrayLike) -> Self:
        return cls(*np.unique(np.asarray(values, str), return_inverse=True))

    @classmethod
    def of_arrow(cls, column: Any, spell: Callable[[Any], str] = str) -> Self:
        """`spell` is called once for each distinct value of a chunked array."""
        if hasattr(column.type, "index_type"):  # a data frame's categories
            column = column.cast(column.type.value_type)
        encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
        return cls.of(list(map(spell, encoded.dictionary.to_pylist()))).rows(encoded.indices.to_numpy())

    def rows(self, rows: Any) -> Self:
        return type(self)(self.names, self.codes[rows])

    def mapped(self, value_of: Callable[[str], Any], dtype: type) -> np.ndarray:
        """A value for each row."""
        return np.array(list(map(value_of, self.names.tolist())), dtype)[self.codes]

    def without_unused(self) -> Self:
        used = np.bincount(self.codes, minlength=len(self.names)) > 0
        return type(self)(self.names[used], (np.cumsum(used) - 1)[self.codes])
