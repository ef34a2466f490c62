"""Vectors of eight floats for Numba, which LLVM maps onto whatever registers the processor has.

The automatic vectoriser spends more on set-up than on work in loops as short as ours.
Vectors support + − * /, also with a scalar. Indices are flat and unchecked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from gpm.compiled.jit import inlined

LANES = 8
_LANE_NUMBERS = np.arange(float(LANES))
type Vector = Any

_FLOATS = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("gpm.Vector")


_vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _as_vector(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == _vector:
        return value
    scalar = context.cast(builder, value, numba_type, types.float64)
    first = builder.insert_element(_FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _generator(emit: Callable[..., Any]) -> Callable[..., Any]:
    """The code of an operation whose arguments are vectors, or scalars to broadcast."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

    return generate


def _lanewise(emit: Callable[..., Any], result: Any = _vector) -> Callable[..., Any]:
    """The typing of such an operation, as an intrinsic."""
    return lambda *arguments: (result(*arguments), _generator(emit))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(array.data, [index]), _FLOATS.as_pointer())


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """array.flat[index : index + LANES] of a contiguous float64 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8)

    return _vector(array, index), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """The inverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values), align=8)
        return context.get_dummy_value()

    return types.none(array, index, _vector), generate


@intrinsic
def splat(typing: Any, scalar: Any) -> Any:
    """The scalar in every lane."""
    return _lanewise(lambda builder, vector: vector)(scalar)


@intrinsic
def if_less(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where left < right, and else `otherwise`."""

    def emit(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)

    return _lanewise(emit)(left, right, then, otherwise)


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(builder: Any, vector: Any) -> Any:
        signature = ir.FunctionType(ir.DoubleType(), [ir.DoubleType(), _FLOATS])
        name = f"llvm.vector.reduce.fadd.v{LANES}f64"
        reduce = cgutils.get_or_insert_function(builder.module, signature, name)
        return builder.call(reduce, [ir.DoubleType()(-0.0), vector], fastmath=("reassoc",))

    return _lanewise(emit, types.float64)(vector)


@intrinsic
def smallest(typing: Any, vector: Any) -> Any:
    """The least of the lanes, none of which is NaN."""

    def emit(builder: Any, vector: Any) -> Any:
        signature = ir.FunctionType(ir.DoubleType(), [_FLOATS])
        name = f"llvm.vector.reduce.fmin.v{LANES}f64"
        reduce = cgutils.get_or_insert_function(builder.module, signature, name)
        return builder.call(reduce, [vector], fastmath=("nnan",))

    return _lanewise(emit, types.float64)(vector)


@intrinsic
def split_float(typing: Any, vector: Any) -> Any:
    """The e and the m in [1, 2) for which a positive x is m 2^e."""

    def emit(builder: Any, vector: Any) -> Any:
        bits = builder.bitcast(vector, _INTEGERS)
        exponent = builder.sub(
            builder.lshr(bits, _INTEGERS([52] * LANES)), _INTEGERS([1023] * LANES)
        )
        fraction = builder.and_(bits, _INTEGERS([(1 << 52) - 1] * LANES))
        mantissa = builder.or_(fraction, _INTEGERS([1023 << 52] * LANES))
        parts = builder.sitofp(exponent, _FLOATS), builder.bitcast(mantissa, _FLOATS)
        return cgutils.pack_array(builder, parts)

    return _lanewise(emit, types.UniTuple(_vector, 2))(vector)


@intrinsic
def low_bits_as_exponent(typing: Any, vector: Any) -> Any:
    """The floats whose sign and exponent are the lowest 12 bits of these, with no fraction."""

    def emit(builder: Any, vector: Any) -> Any:
        shifted = builder.shl(builder.bitcast(vector, _INTEGERS), _INTEGERS([52] * LANES))
        return builder.bitcast(shifted, _FLOATS)

    return _lanewise(emit)(vector)


@intrinsic
def float_bits(typing: Any, value: Any) -> Any:
    """The bits of one float64, as an int64."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], ir.IntType(64))

    return types.int64(types.float64), generate


@intrinsic
def bits_float(typing: Any, value: Any) -> Any:
    """The inverse of `float_bits`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], ir.DoubleType())

    return types.float64(types.int64), generate


def _define_arithmetic(instruction: str, *operators: Any) -> None:
    """As one instruction in the caller: an overload would be a function to compile and call."""

    def emit(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=("contract",))

    def typer(left: Any, right: Any) -> Any:
        return _vector if _vector in (left, right) else None

    for each in operators:
        type_callable(each)(lambda context: typer)
        for operands in [(_vector, _vector), (_vector, types.Number), (types.Number, _vector)]:
            lower_builtin(each, *operands)(_generator(emit))


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub, operator.isub)
_define_arithmetic("fmul", operator.mul, operator.imul)
_define_arithmetic("fdiv", operator.truediv, operator.itruediv)


@inlined
def larger(a: Vector, b: Vector) -> Vector:
    """Lane by lane. It is `b` where either is NaN."""
    return if_less(b, a, a, b)


@inlined
def largest(vector: Vector) -> float:
    """The greatest of the lanes, none of which is NaN."""
    return -smallest(0.0 - vector)


@inlined
def first_lanes(vector: Vector, count: int) -> Vector:
    """Zero in the other lanes."""
    return if_less(load(_LANE_NUMBERS, 0), count, vector, 0.0)


@inlined
def dot(rows: Any, one: int, other: int, length: int) -> float:
    """The inner product of the first `length` entries of two rows of a contiguous matrix."""
    first, second, whole = one * rows.shape[1], other * rows.shape[1], length // LANES * LANES
    even, odd = splat(0.0), splat(0.0)
    for i in range(0, whole, LANES):
        even, odd = odd, even + load(rows, first + i) * load(rows, second + i)
    if whole < length and whole:
        last = load(rows, first + length - LANES) * load(rows, second + length - LANES)
        even += if_less(load(_LANE_NUMBERS, 0), LANES + whole - length, 0.0, last)
    result = total(even + odd)
    for i in range(0 if whole else length):
        result += rows[one, i] * rows[other, i]
    return result


@inlined
def four_dots(rows: Any, one: int, others: tuple[int, int, int, int]) -> tuple[float, ...]:
    """The inner products of one row with four, in half the time that `dot` would take for them."""
    length = rows.shape[1]
    if length < LANES:
        return (
            dot(rows, one, others[0], length),
            dot(rows, one, others[1], length),
            dot(rows, one, others[2], length),
            dot(rows, one, others[3], length),
        )
    i, j, k, m = others[0] * length, others[1] * length, others[2] * length, others[3] * length
    last = length - LANES  # The last vector may overlap the others, so part of it is masked.
    own = if_less(load(_LANE_NUMBERS, 0), -length % LANES, 0.0, load(rows, one * length + last))
    a, b = own * load(rows, i + last), own * load(rows, j + last)
    c, d = own * load(rows, k + last), own * load(rows, m + last)
    for at in range(0, last, LANES):
        own = load(rows, one * length + at)
        a, b = a + own * load(rows, i + at), b + own * load(rows, j + at)
        c, d = c + own * load(rows, k + at), d + own * load(rows, m + at)
    return total(a), total(b), total(c), total(d)
