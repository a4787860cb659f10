"""The decorators that every numba function in the project goes through."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import cgutils, types
from numba.core.caching import FunctionCache
from numba.extending import intrinsic, register_jitable
from numba.np.arrayobj import populate_array

Function = TypeVar("Function", bound=Callable[..., Any])

_PROJECT = Path(__file__).parent.parent
_IMPORT = re.compile(rb"^from (pseudosim[\w.]*) import (.*)", re.MULTILINE)


@cache
def _digest(source: Path) -> bytes:
    """Hash of a module and, transitively, of the project's modules that it imports from."""
    text = source.read_bytes()
    digest = hashlib.sha256(text)
    for package, names in _IMPORT.findall(text):
        imported = _PROJECT.joinpath(*package.decode().split("."))
        for module in (imported, *(imported / name.strip() for name in names.decode().split(","))):
            if module.with_suffix(".py").is_file():
                digest.update(_digest(module.with_suffix(".py")))
    return digest.digest()


def compiled(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, cached on disk and free of the GIL.

    numba checks only a function's own file before it reuses machine code, though that code holds its callees too.
    Here the check covers the modules that the file imports, so an upgrade cannot leave an old rule in force.
    """

    def decorate(function: Function) -> Function:
        dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
        if dispatcher is not function:  # NUMBA_DISABLE_JIT leaves it as it is
            dispatcher._cache = FunctionCache(function)
            dispatcher._cache._cache_file._source_stamp = _digest(Path(function.__code__.co_filename))
        return cast(Function, dispatcher)

    return decorate


def builder(function: Function) -> Function:
    """A compiled function that may allocate and return arrays."""
    return compiled()(function)


def kernel(function: Function) -> Function:
    """A compiled function that allocates nothing, so it skips reference counts, which threads would fight over."""
    return compiled(_nrt=False, no_cfunc_wrapper=True)(function)


def inline(function: Function) -> Function:
    """A small `kernel`, merged into its compiled callers. Called from Python, it runs as plain Python."""
    return cast(Function, register_jitable(_nrt=False, forceinline=True, error_model="numpy")(function))


def _stack_array(_: Any, rows: Any, columns: Any) -> Any:
    if not (isinstance(rows, types.IntegerLiteral) and isinstance(columns, types.IntegerLiteral)):
        return None
    shape = (rows.literal_value, columns.literal_value)
    array_type = types.Array(types.float64, 2, "C")

    def generate(context: Any, code: Any, *_: Any) -> Any:
        array = context.make_array(array_type)(context, code)
        data = cgutils.alloca_once(code, context.get_data_type(types.float64), size=shape[0] * shape[1])
        size, strides = ([context.get_constant(types.intp, n) for n in pair] for pair in (shape, (8 * shape[1], 8)))
        populate_array(array, data=data, shape=size, strides=strides, itemsize=8, meminfo=None)
        return array._getvalue()

    return array_type(rows, columns), generate


# `scratch(rows, columns)`, with constant sizes: an uninitialised float array on the calling kernel's stack.
scratch = cast(Callable[[int, int], Any], intrinsic(prefer_literal=True)(_stack_array))
