"""The decorators that every numba function in the project goes through."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import cgutils, types
from numba.extending import intrinsic, register_jitable
from numba.np.arrayobj import populate_array

from pseudosim.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, cached on disk and free of the GIL."""

    def decorate(function: Function) -> Function:
        dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
        if dispatcher is not function:  # NUMBA_DISABLE_JIT leaves it as it is
            KernelCache.install(dispatcher)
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
