"""Products that pass over the zeros of their input, of which a board's planes mostly consist.

They add the other terms in the order of the dense product, and so give its very sums.
"""

from typing import Any

from numba.cpython.unsafe.numbers import trailing_zeros

from marl.kernels.compiling import LANES, inner, kernel
from marl.kernels.vectors import Matrix, at, fma, get, load, nonzero_lanes, store

# It pays in rows of at least so many numbers, of which at most this share are not 0.
LEAST_INPUTS, MOST_SHARE = 128, 0.125
# Whole vectors, and short of an integer's sign.
BITS = 48


@inner
def _nonzeros(x: Matrix, row: int, begin: int, inputs: int) -> int:
    """A bit for each of the row's next BITS numbers."""
    bits, count = 0, min(BITS, inputs - begin)
    whole = count - count % LANES
    for j in range(0, whole, LANES):
        bits |= nonzero_lanes(load(at(x, row, begin + j))) << j
    for j in range(whole, count):
        bits |= (get(at(x, row, begin + j)) != 0) << j
    return bits


@inner
def is_sparse(x: Matrix, rows: int, inputs: int) -> bool:
    """As its last row is. A wrong answer only costs time."""
    if inputs < LEAST_INPUTS or x[2] != 4:
        return False
    count = 0
    for j in range(inputs):
        count += get(at(x, rows - 1, j)) != 0
    return count <= MOST_SHARE * inputs


@inner
def add_product(x: Matrix, by_row: Matrix, by_input: Matrix, shape: Any, forward: bool) -> None:
    """`by_row += x @ by_input`, or if not `forward`, `by_input += x.T @ by_row`.

    `shape` is the rows and the inputs of `x`, and the others' width, a multiple of LANES.
    """
    rows, inputs, width = shape
    for row in range(rows):
        for begin in range(0, inputs, BITS):
            bits = _nonzeros(x, row, begin, inputs)
            while bits:
                j, bits = begin + trailing_zeros(bits), bits & (bits - 1)
                value, own, other = get(at(x, row, j)), at(by_row, row, 0), at(by_input, j, 0)
                total, term = (own, other) if forward else (other, own)
                for place in range(0, 4 * width, 4 * LANES):
                    store(total + place, fma(value, load(term + place), load(total + place)))


@kernel
def add_chosen_products(x: Any, chosen: Any, weights: Any, out: Any) -> None:
    """Add `x[row] @ weights[chosen[row]]` to each row of `out`."""
    for row in range(len(x)):
        own, total = weights[chosen[row]], out[row]
        for i in range(x.shape[1]):
            value = x[row, i]
            if value != 0:
                for j in range(len(total)):
                    total[j] += value * own[i, j]
