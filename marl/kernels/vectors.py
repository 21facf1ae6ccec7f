"""Vectors of float32 as values in Numba code, and matrices as plain addresses.

A vector has the usual operators, with another vector or with a number.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from marl.kernels.compiling import LANES, inner, named

# The address of the first float, and the steps in bytes to the next row and the next column.
Matrix = tuple[int, int, int]
FLOAT, INDEX = ir.FloatType(), ir.IntType(32)


class Vector(types.Type):
    """Numba's type for LANES floats."""


VECTOR = Vector("Vector")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(FLOAT, LANES))


@inner
def at(matrix: Matrix, row: int, column: int) -> int:
    return matrix[0] + row * matrix[1] + column * matrix[2]


@inner
def dense(address: int, width: int) -> Matrix:
    # A plain 4 would be a type of its own, for which Numba compiles every user again.
    return address, 4 * width, np.int64(4)  # type: ignore[return-value]


@inner
def from_row(matrix: Matrix, row: int) -> Matrix:
    return at(matrix, row, 0), matrix[1], matrix[2]


@inner
def transposed(matrix: Matrix) -> Matrix:
    return matrix[0], matrix[2], matrix[1]


def _loader(kind: Any) -> Any:
    """The function from an address to the number or vector of that kind there."""

    @intrinsic
    def load(_: Any, address: Any) -> Any:
        def emit(context: Any, build: Any, signature: Any, values: Any) -> Any:
            pointer = build.inttoptr(values[0], context.get_value_type(kind).as_pointer())
            return build.load(pointer, align=4)

        return kind(types.int64), emit

    return load


get, load = _loader(types.float32), _loader(VECTOR)


@intrinsic
def store(_: Any, address: Any, value: Any) -> Any:
    """Write a vector, or a number as a float32."""

    def emit(context: Any, build: Any, signature: Any, values: Any) -> Any:
        build.store(values[1], build.inttoptr(values[0], values[1].type.as_pointer()), align=4)

    return types.void(types.int64, value if isinstance(value, Vector) else types.float32), emit


def spread(build: Any, number: Any, size: int) -> Any:
    """LLVM code for a vector that has one number in every lane."""
    blank, zeros = (ir.Constant(ir.VectorType(kind, size), None) for kind in (FLOAT, INDEX))
    return build.shuffle_vector(build.insert_element(blank, number, INDEX(0)), blank, zeros)


def _by_lane(instructions: Callable[..., Any], *kinds: Any) -> Any:
    """The signature and code of an operation on vectors, in which a number fills every lane."""
    kinds = tuple(kind if isinstance(kind, Vector) else types.float32 for kind in kinds)

    def emit(context: Any, build: Any, signature: Any, values: Any) -> Any:
        vectors = [spread(build, one, LANES) if one.type == FLOAT else one for one in values]
        return instructions(build, *vectors)

    return VECTOR(*kinds), emit


def llvm(name: str) -> Callable[..., Any]:
    """The writer of a call to one of LLVM's own functions of vectors."""

    def call(build: Any, *values: Any) -> Any:
        kind = values[0].type
        signature = ir.FunctionType(kind, [kind] * len(values))
        full_name = f"llvm.{name}.v{kind.count}f32"
        return build.call(
            cgutils.get_or_insert_function(build.module, signature, full_name), values
        )

    return call


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _by_lane(lambda build, *values: getattr(build, instruction)(*values), a, b)

    @overload(operation)
    def _(a, b):  # type: ignore[no-untyped-def]  # Numba wants the same signature as the lambda's.
        if isinstance(a, Vector) or isinstance(b, Vector):
            return named(lambda a, b: apply(a, b), instruction)
        return None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@intrinsic
def filled(_: Any, number: Any) -> Any:
    return _by_lane(lambda build, vector: vector, number)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""
    return _by_lane(llvm("fmuladd"), a, b, c)


@intrinsic
def log(_: Any, x: Any) -> Any:
    return _by_lane(llvm("log"), x)


@intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` where a < b, and `otherwise` elsewhere, as where either is NaN."""

    def instructions(build: Any, a: Any, b: Any, *choices: Any) -> Any:
        return build.select(build.fcmp_ordered("<", a, b), *choices)

    return _by_lane(instructions, a, b, then, otherwise)


@intrinsic
def nonzero_lanes(_: Any, x: Any) -> Any:
    """A bit for each lane, the first lowest, that is set unless the lane is 0."""

    def emit(context: Any, build: Any, signature: Any, values: Any) -> Any:
        flags = build.fcmp_unordered("!=", values[0], ir.Constant(values[0].type, None))
        return build.zext(build.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(VECTOR), emit


@intrinsic
def _as_exponent(_: Any, x: Any) -> Any:
    """The float whose exponent is the lowest bits of x."""

    def instructions(build: Any, x: Any) -> Any:
        whole = ir.VectorType(INDEX, x.type.count)
        shifted = build.shl(build.bitcast(x, whole), ir.Constant(whole, [23] * whole.count))
        return build.bitcast(shifted, x.type)

    return _by_lane(instructions, x)


@inner
def clamp(x: Any, low: float, high: float) -> Any:
    """NaN stays NaN, so that a run which diverges is noticed."""
    x = if_less(x, low, low, x)
    return if_less(high, x, high, x)


# Adding this leaves a float's nearest integer in its lowest bits, with an exponent's bias of 127.
ROUNDER = 1.5 * 2**23 + 127
# ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
LN2_HIGH = 355 / 512
LN2_LOW, LOG2_E = math.log(2) - LN2_HIGH, 1 / math.log(2)


@inner
def _exp_parts(x: Any) -> tuple[Any, Any]:
    """s and p such that exp(x) = s * (1 + p): a power of 2, and Taylor's series of the rest."""
    rounded = fma(x, LOG2_E, ROUNDER)
    power = rounded - ROUNDER
    r = fma(power, -LN2_LOW, fma(power, -LN2_HIGH, x))
    series = fma(fma(fma(fma(fma(r, 1 / 5040, 1 / 720), r, 1 / 120), r, 1 / 24), r, 1 / 6), r, 0.5)
    return _as_exponent(rounded), fma(series * r, r, r)


@inner
def exp(x: Any) -> Any:
    """Exactly 0 below -60, as numbers near float32's least are very slow to multiply."""
    scale, rest = _exp_parts(clamp(x, -60.0, 88.0))
    return if_less(x, -60.0, 0.0, fma(scale, rest, scale))


@inner
def tanh(x: Any) -> Any:
    scale, rest = _exp_parts(clamp(x + x, -20.0, 20.0))
    less_one = fma(scale, rest, scale - 1.0)
    return less_one / (less_one + 2.0)


@inner
def sigmoid(x: Any) -> Any:
    return 1.0 / (exp(0.0 - x) + 1.0)
