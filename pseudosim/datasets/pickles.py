"""Reads pickles from strangers. No name in a file is ever imported: each allowed one gets a harmless stand-in."""

import gc
import io
import math
import pickle
import re
import struct
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from pseudosim.errors import InputError

SIZE_LIMIT = 1 << 30  # bytes; the largest official log is a small fraction of it
_unpack_double = struct.Struct("<d").unpack
_PLAIN_DTYPE = re.compile(r"[biufUSO]\d{1,5}|bool|u?int\d\d?|float\d\d")


class _Dtype:
    """Keeps a file from reaching `numpy.dtype`, whose pickled state can make bytes pass for object pointers."""

    __slots__ = ("code", "order")

    def __init__(self, code: str, *_flags: object) -> None:
        self.code, self.order = code, "="

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.order = state[1]


@lru_cache
def _plain_dtype(code: str, order: str = "=") -> np.dtype:
    if not _PLAIN_DTYPE.fullmatch(code):
        raise pickle.UnpicklingError(f"it holds an array of the unsupported type {code!r}")
    dtype = np.dtype("O" if code[0] == "O" else code)
    return dtype.newbyteorder(">") if order == ">" else dtype


class _Array(np.ndarray):
    def __setstate__(self, state: Any) -> None:
        _version, shape, dtype, fortran, data = state
        dtype = _plain_dtype(dtype.code, dtype.order)
        if len(data) != math.prod(shape) * (1 if dtype.hasobject else dtype.itemsize):
            raise pickle.UnpicklingError("an array's data does not fit its shape")
        super().__setstate__((1, shape, dtype, fortran, data))


def _reconstruct(*_ignored: object) -> _Array:
    return _Array(0)


def _from_buffer(data: bytes, dtype: _Dtype, shape: tuple[int, ...], order: Any, axes: Any = None) -> np.ndarray:
    flat = np.frombuffer(bytes(memoryview(data)), _plain_dtype(dtype.code, dtype.order))
    return flat.reshape(shape, order=order) if axes is None else flat.reshape(shape).transpose(axes)


def _scalar(dtype: _Dtype, data: bytes) -> object:
    if dtype.code == "f8" and dtype.order == "<":  # a Stage-2 scene has thousands
        return _unpack_double(data)[0]
    return np.frombuffer(data, _plain_dtype(dtype.code, dtype.order))[0].item() if data else ""


def _from_lists(size: int, values: Any, dtype: str) -> np.ndarray:
    count, inner = 1, values
    for _ in range(8):  # a list that repeats another takes no room in the file
        if type(inner) not in (list, tuple) or not inner:
            return np.array(values, _plain_dtype(dtype))
        if (count := count * len(inner)) > size:
            break
        inner = inner[0]
    raise pickle.UnpicklingError("it describes an array larger than itself")


def _path(*parts: str) -> str:
    return str(PurePosixPath(*parts))


_FUNCTIONS: dict[str, Callable[..., object]] = {
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _reconstruct,
    **{f"numpy.{core}.multiarray._reconstruct": _reconstruct for core in ("core", "_core")},
    **{f"numpy.{core}.multiarray.scalar": _scalar for core in ("core", "_core")},
    **{f"numpy.{core}.numeric._frombuffer": _from_buffer for core in ("core", "_core")},
    **{f"{module}.{name}": _path for module in ("pathlib", "pathlib._local") for name in ("PosixPath", "WindowsPath")},
    "_codecs.encode": lambda text, _codec: str.encode(text, "latin-1"),
    "__builtin__.bytes": lambda: b"",
}


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, stand_ins: Mapping[str, object]) -> None:
        super().__init__(io.BytesIO(data))
        self._functions: dict[str, Any] = {**_FUNCTIONS, "numpy.array": partial(_from_lists, len(data))}
        self._stand_ins = stand_ins

    def find_class(self, module: str, name: str) -> Any:
        wanted = f"{module}.{name}"
        if wanted in self._stand_ins:
            return self._stand_ins[wanted]
        if wanted in self._functions:
            return partial(self._functions[wanted])  # a throwaway, as a file may set attributes on it
        raise pickle.UnpicklingError(f"it names {wanted}, which is forbidden in this kind of file")


def unpickle(data: bytes, origin: object, stand_ins: Mapping[str, object] | None = None) -> Any:
    """Built-in values, arrays and paths (as text). `stand_ins` maps further names to immutable built-in types."""
    collecting = gc.isenabled()
    gc.disable()  # it would scan the growing result again and again, which doubles the time
    try:
        return _Unpickler(data, stand_ins or {}).load()
    except Exception as error:  # a damaged pickle can raise anything
        cause = "it is truncated" if isinstance(error, EOFError) else str(error) or type(error).__name__
        raise InputError(f"Cannot read {origin} as a pickle: {cause}.") from None
    finally:
        if collecting:
            gc.enable()


def load_pickle(path: Path, stand_ins: Mapping[str, object] | None = None) -> Any:
    try:
        size = path.stat().st_size
        if size > SIZE_LIMIT:
            raise InputError(f"{path} has {size:,} bytes; the limit for a pickle is {SIZE_LIMIT:,}.")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    return unpickle(data, path, stand_ins)
