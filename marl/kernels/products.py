"""The one matrix product, with a layer's bias and activation done while it is in the registers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from marl.kernels.compiling import LANES, VECTORS, inner, named
from marl.kernels.vectors import FLOAT, Matrix, at, from_row, llvm, load, spread, store, tanh

# What becomes of a sum: nothing, an activation, or a product with that activation's slope.
LINEAR, RELU, TANH = 0, 1, 2
SLOPE = 3
WIDE = LANES * VECTORS


def _block(height: int, width: int) -> Any:
    """The product for as many rows and columns as stay in the registers, unrolled as LLVM code."""
    vector, fma = ir.VectorType(FLOAT, width), llvm("fmuladd")
    zero = ir.Constant(vector, None)

    def emit(context: Any, build: Any, signature: Any, values: Any) -> None:
        c, start, a, b, y = (cgutils.unpack_tuple(build, one) for one in values[:5])
        depth, ending = values[5:]

        def place(matrix: Any, row: Any, kind: Any = vector, column: Any = 0) -> Any:
            address = matrix[0]
            for index, step in ((row, matrix[1]), (column, matrix[2])):
                index = depth.type(index) if isinstance(index, int) else index
                address = build.add(address, build.mul(index, step))
            return build.inttoptr(address, kind.as_pointer())

        def read(*where: Any) -> Any:
            return build.load(place(*where), align=4)

        sums = [cgutils.alloca_once_value(build, read(start, row)) for row in range(height)]
        with cgutils.for_range(build, depth) as loop:
            right = read(b, loop.index)
            for row, total in enumerate(sums):
                left = spread(build, read(a, row, FLOAT, loop.index), width)
                build.store(fma(build, left, right, build.load(total)), total)
        endings = {
            RELU: lambda x, row: build.select(build.fcmp_ordered("<", x, zero), zero, x),
            SLOPE + RELU: lambda x, row: build.select(
                build.fcmp_ordered(">", read(y, row), zero), x, zero
            ),
            SLOPE + TANH: lambda x, row: build.fsub(
                x, build.fmul(x, build.fmul(read(y, row), read(y, row)))
            ),
        }
        for kind, end in endings.items():
            with build.if_then(build.icmp_signed("==", ending, ending.type(kind))):
                for row, total in enumerate(sums):
                    build.store(end(build.load(total), row), total)
        for row, total in enumerate(sums):
            build.store(build.load(total), place(c, row), align=4)

    @intrinsic
    def block(_: Any, c: Any, start: Any, a: Any, b: Any, y: Any, depth: Any, ending: Any) -> Any:
        return types.void(c, start, a, b, y, types.int64, types.int64), emit

    return block


def _panel(width: int, *heights: int) -> Any:
    """The product for `width` columns, in the highest blocks that fit."""
    high, middle = heights
    blocks = _block(high, width), _block(middle, width), _block(1, width)
    high_block, middle_block, one_row = blocks

    def panel(
        c: Matrix, start: Matrix, a: Matrix, b: Matrix, y: Matrix, shape: Any, ending: int
    ) -> None:
        rows, depth = shape
        while rows:
            if rows >= high:
                done = high
                high_block(c, start, a, b, y, depth, ending)
            elif rows >= middle:
                done = middle
                middle_block(c, start, a, b, y, depth, ending)
            else:
                done = 1
                one_row(c, start, a, b, y, depth, ending)
            c, start, a = from_row(c, done), from_row(start, done), from_row(a, done)
            y, rows = from_row(y, done), rows - done

    return inner(named(panel, f"panel_{width}"))


_wide, _narrow = _panel(WIDE, 6, 4), _panel(LANES, 8, 2)


@inner
def product(
    c: Matrix, start: Matrix, a: Matrix, b: Matrix, y: Matrix, shape: Any, ending: int
) -> None:
    """c = ending(start + a @ b), for the `shape` (rows, columns, depth).

    The columns are a multiple of LANES, and lie side by side in all but `a`. `start` may be `c`
    itself, or one row with a step of 0. A slope is taken where the activation gave `y`.
    """
    rows, columns, depth = shape
    column = 0
    while column < columns:
        parts = _right(c, column), _right(start, column), a, _right(b, column), _right(y, column)
        if columns - column >= WIDE:
            _wide(*parts, (rows, depth), ending)
            column += WIDE
        else:
            _narrow(*parts, (rows, depth), ending)
            column += LANES
    if ending == TANH:
        for row in range(rows):
            for column in range(0, columns, LANES):
                store(at(c, row, column), tanh(load(at(c, row, column))))


@inner
def _right(matrix: Matrix, columns: int) -> Matrix:
    return at(matrix, 0, columns), matrix[1], matrix[2]
