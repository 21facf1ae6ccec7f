"""Solves two-player zero-sum games by a linear program."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult, linprog

from marl.errors import UserError
from marl.stats.certificate import certify


@dataclass(frozen=True)
class Equilibrium:
    """A certified solution of a zero-sum game.

    Attributes:
        row, column: Each player's optimal probabilities.
        value: What the row player earns.
        gap: What best replies to the two strategies would gain in sum. 0, but for rounding.
    """

    row: np.ndarray
    column: np.ndarray
    value: float
    gap: float


def solve_zero_sum(table: ArrayLike) -> Equilibrium:
    """An equilibrium of the game in which the column player pays the row player `table[r, c]`."""
    payoffs = _checked(table)
    # The solver's tolerances are absolute, so it gets payoffs from 0 to 1.
    least, span = payoffs.min(), np.ptp(payoffs) or 1.0
    program = maximin((payoffs - least) / span)
    # The column player's program is the dual of this one.
    row, column = _normalised(program.x[:-1]), _normalised(-program.ineqlin.marginals)
    value = float(least + span * program.x[-1])
    return Equilibrium(row, column, value, certify(payoffs, row, column, value))


def maximin(table: np.ndarray, limits: ArrayLike = ()) -> OptimizeResult:
    """Finds the row strategy p, with `limits @ p <= 0`, whose worst column pays the most, v.

    The unknowns are p and then v, which is not negative.
    """
    rows, columns = table.shape
    limits = np.reshape(limits, (-1, rows))
    program = linprog(
        c=np.append(np.zeros(rows), -1),
        A_ub=np.block([[limits, np.zeros((len(limits), 1))], [-table.T, np.ones((columns, 1))]]),
        b_ub=np.zeros(len(limits) + columns),
        A_eq=[np.append(np.ones(rows), 0)],
        b_eq=[1],
        options={"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9},
    )
    if not program.success:
        raise ArithmeticError(f"The linear program failed: {program.message}")
    return program


def _checked(table: ArrayLike) -> np.ndarray:
    try:
        payoffs = np.asarray(table, float)
    except (TypeError, ValueError):
        payoffs = np.zeros(0)
    if payoffs.ndim != 2 or not payoffs.size or not np.isfinite(payoffs).all():
        raise UserError("A payoff table must be rows of equal length that hold finite numbers.")
    return payoffs


def _normalised(weights: np.ndarray) -> np.ndarray:
    weights = np.where(weights > 0, weights, 0.0)
    return weights / weights.sum()
