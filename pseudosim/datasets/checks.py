"""Turns what is wrong with a file into a message that names it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from pseudosim.errors import InputError
from pseudosim.scene.arrays import Floats, Ints

_MALFORMED = (ValueError, TypeError, IndexError, AttributeError, OverflowError)


@contextmanager
def reading(origin: object, *library_errors: type[Exception]) -> Iterator[None]:
    """Inside, a missing field or a malformed value is the file's fault."""
    malformed: tuple[type[Exception], ...] = _MALFORMED + library_errors
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"Cannot read {origin}: it lacks the field {error}.") from error
    except OSError as error:
        raise InputError(f"Cannot read {origin}: {error.strerror or error}.") from error
    except malformed as error:
        raise InputError(f"Cannot read {origin}: {str(error).rstrip('.')}.") from error


def numbers(values: Any, field: str, *shape: int) -> Floats:
    """Finite float64 of this shape, where -1 is any length."""
    try:
        array = np.asarray(values, np.float64)
    except (ValueError, TypeError):
        raise ValueError(f"{field} is not an array of numbers") from None
    if array.size == 0 and shape[0] <= 0:
        return array.reshape(0, *shape[1:])
    if array.ndim != len(shape) or any(want not in (-1, got) for want, got in zip(shape, array.shape, strict=True)):
        raise ValueError(f"{field} has the shape {array.shape}, not {str(shape).replace('-1', 'N')}")
    if not np.isfinite(array).all():
        raise ValueError(f"{field} holds NaN or infinity")
    return array


def ascending(times: Any, field: str) -> Ints:
    array = np.asarray(times, np.int64)
    if len(array) == 0:
        raise ValueError("it has no frames")
    late = np.flatnonzero(np.diff(array) <= 0)
    if len(late):
        raise ValueError(f"{field} does not increase at frame {late[0] + 1}")
    return array
