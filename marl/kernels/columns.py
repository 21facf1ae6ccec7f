"""Passes over the columns of [N, D] values, for a normaliser. Results are float64."""

from typing import Any

from marl.kernels.compiling import kernel


@kernel
def widen(values: Any, extremes: Any) -> None:
    """Raise `extremes` [2, D] to each column's highest value, and to minus its lowest."""
    top, bottom = extremes[0], extremes[1]
    for row in values:
        for j in range(len(row)):
            top[j], bottom[j] = max(top[j], 1.0 * row[j]), max(bottom[j], -1.0 * row[j])


@kernel
def tally(values: Any, extremes: Any, sums: Any, inner_extremes: Any) -> None:
    """Add to `sums` [4, D]: how many are the highest, the lowest and in between, and the sum of
    those in between, by which `inner_extremes` is widened."""
    for row in values:
        for j in range(len(row)):
            value = 1.0 * row[j]
            if value >= extremes[0, j]:
                sums[0, j] += 1
            elif -value >= extremes[1, j]:
                sums[1, j] += 1
            else:
                sums[2, j] += 1
                sums[3, j] += value
                inner_extremes[0, j] = max(inner_extremes[0, j], value)
                inner_extremes[1, j] = max(inner_extremes[1, j], -value)


@kernel
def add_squares(values: Any, extremes: Any, mean: Any, squares: Any) -> None:
    """The squared distances from `mean` of the values in between the extremes."""
    for row in values:
        for j in range(len(row)):
            between = (row[j] < extremes[0, j]) & (-1.0 * row[j] < extremes[1, j])
            squares[j] += (row[j] - mean[j]) ** 2 if between else 0.0
