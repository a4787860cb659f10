"""`Lanes`: sixteen float32 values that compiled code treats as one number.

LLVM maps them to whatever vectors the processor has. Its own vectoriser cannot be relied on for loops this short.
Arrays are addressed by flat offset, without bounds checks.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
Lanes: TypeAlias = Any

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTS = ir.VectorType(ir.IntType(32), WIDTH)
_BITS = ir.VectorType(ir.IntType(1), WIDTH)
_FLAGS = ("contract", "nnan", "ninf", "nsz")


class _Vector(types.Type):
    pass


_LANES, _MASK = _Vector("Lanes"), _Vector("LaneMask")


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, _FLOATS if kind == _LANES else _BITS)


def _shuffle(builder: Any, first: Any, second: Any, order: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(_INTS, list(order)))


def _operands(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments, with each plain number repeated across the lanes."""

    def widen(value: Any, kind: Any) -> Any:
        if not isinstance(kind, types.Number):
            return value
        number = context.cast(builder, value, kind, types.float32)
        vector = builder.insert_element(ir.Constant(_FLOATS, ir.Undefined), number, ir.IntType(32)(0))
        return _shuffle(builder, vector, vector, [0] * WIDTH)

    return [widen(value, kind) for value, kind in zip(values, signature.args, strict=True)]


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, values: emit(builder, *_operands(context, builder, signature, values))


def _operator(function: Any, result: _Vector, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda a, b: result if _LANES in (a, b) else None)
    for operands in (_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector):
        lower_builtin(function, *operands)(_lowering(emit))


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FLAGS)


for _name, _instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    _operator(getattr(operator, _name), _LANES, _arithmetic(_instruction))
    _operator(getattr(operator, "i" + _name), _LANES, _arithmetic(_instruction))
_operator(operator.lt, _MASK, lambda builder, a, b: builder.fcmp_ordered("<", a, b))
_operator(operator.gt, _MASK, lambda builder, a, b: builder.fcmp_ordered(">", a, b))
type_callable(operator.and_)(lambda _: lambda a, b: _MASK if a == b == _MASK else None)
lower_builtin(operator.and_, _Vector, _Vector)(_lowering(lambda builder, a, b: builder.and_(a, b)))


def _llvm(builder: Any, name: str, value: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32"), [value])


def _operation(typer: Callable[..., Any]) -> Any:
    """Callers leave out the typer's first argument, which a type checker cannot know."""
    return intrinsic(typer)


def _unary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, value: (_LANES(value), _lowering(emit)))


def _choice(comparison: str) -> Any:
    emit = _lowering(lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b))
    return intrinsic(lambda _, a, b: (_LANES(a, b), emit))


def _exp(builder: Any, power: Any) -> Any:
    """Relative error under 4e-6 for powers within ±87; beyond them the result is meaningless."""
    power = builder.fmul(power, _FLOATS(1.4426950408889634))
    whole = _llvm(builder, "rint", power)
    rest, series = builder.fsub(power, whole), _FLOATS(0.00958285)
    for coefficient in 0.05590642, 0.24024099, 0.69312419, 1.0:
        series = builder.fadd(builder.fmul(series, rest, flags=_FLAGS), _FLOATS(coefficient), flags=_FLAGS)
    exponent = builder.shl(builder.fptosi(whole, _INTS), _INTS(23))
    return builder.bitcast(builder.add(builder.bitcast(series, _INTS), exponent), _FLOATS)


def _log_bound(builder: Any, value: Any) -> Any:
    """At most 0.06 above the natural logarithm, read from the float's bits."""
    bits = builder.sitofp(builder.bitcast(value, _INTS), _FLOATS)
    return builder.fsub(builder.fmul(bits, _FLOATS(0.6931471805599453 / 2**23)), _FLOATS(87.9699))


lanes = _unary(lambda builder, value: value)
sqrt = _unary(lambda builder, value: _llvm(builder, "sqrt", value))
absolute = _unary(lambda builder, value: _llvm(builder, "fabs", value))
floor = _unary(lambda builder, value: _llvm(builder, "floor", value))
exp, log_bound = _unary(_exp), _unary(_log_bound)
least, most = _choice("<"), _choice(">")


@_operation
def where(_: Any, mask: Any, yes: Any, no: Any) -> Any:
    return _LANES(mask, yes, no), _lowering(lambda builder, *operands: builder.select(*operands))


@_operation
def some(_: Any, mask: Any) -> Any:
    bits = ir.IntType(WIDTH)
    return types.boolean(mask), _lowering(lambda b, value: b.icmp_unsigned("!=", b.bitcast(value, bits), bits(0)))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _FLOATS.as_pointer())


@_operation
def load(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return _LANES(array, types.intp), emit


@_operation
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.void(array, types.intp, _LANES), emit


@_operation
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, word = _address(context, builder, signature, values), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])

    return types.void(array, types.intp), emit


@_operation
def claim(_: Any, counter: Any) -> Any:
    """The number in a one-element int64 array, which goes up by one. No two threads get the same."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        return builder.atomic_rmw("add", data, ir.IntType(64)(1), "monotonic")

    return types.int64(counter), emit


@_operation
def transpose(_: Any, array: Any, offset: Any) -> Any:
    """Mirror, in place, the 16 × 16 values that start at `offset`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, half = _address(context, builder, signature, values), WIDTH // 2
        addresses = [builder.gep(first, [ir.IntType(32)(row)]) for row in range(WIDTH)]
        rows = [builder.load(address, align=4) for address in addresses]
        zips = [[start + lane // 2 + lane % 2 * WIDTH for lane in range(WIDTH)] for start in (0, half)]
        for _ in range(4):
            rows = [_shuffle(builder, rows[row], rows[row + half], order) for row in range(half) for order in zips]
        for row, address in zip(rows, addresses, strict=True):
            builder.store(row, address, align=4)

    return types.void(array, types.intp), emit


@_operation
def totals(_: Any, vectors: Any) -> Any:
    """Lane i of the result is the sum over the tuple's i-th member."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = cgutils.unpack_tuple(builder, values[0])
        for _ in range(4):
            rows += [_FLOATS(0.0)] * (len(rows) % 2)
            rows = [
                builder.fadd(*(_shuffle(builder, a, b, range(odd, 2 * WIDTH, 2)) for odd in (0, 1)))
                for a, b in zip(rows[::2], rows[1::2], strict=True)
            ]
        return rows[0]

    return _LANES(vectors), emit
