"""From a cross-play table to ratings, and to whether one rating a player can be trusted.

Every table is [N, N] over the same players, and `table[i, j]` is about i against j.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import null_space
from scipy.optimize import LinearConstraint, minimize
from scipy.sparse.csgraph import laplacian, shortest_path
from scipy.special import expit, log_expit, ndtri

from marl.stats.certificate import certify
from marl.stats.equilibria import maximin
from marl.stats.intervals import TAILS

# A lead of 400 points is odds of ten to one.
ELO = 400 / math.log(10)


@dataclass(frozen=True)
class Ratings:
    """Each player's rating on the Elo scale, around a mean of 0, with its 95% interval."""

    elo: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True)
class NashAverage:
    """A rating that copies of a player cannot change.

    Attributes:
        weights: The maximum-entropy equilibrium of the game of choosing a player.
        ratings: Each player's margin against that mixture: 0 for those in it, and at most 0.
    """

    weights: np.ndarray
    ratings: np.ndarray


@dataclass(frozen=True)
class Cycles:
    """How far the results go round in circles.

    Attributes:
        share: The part of the squared margins, from 0 to 1, in wins that lie on a cycle.
        shortest: Players of whom each beats the next, and the last the first. Empty if none do.
    """

    share: float
    shortest: tuple[int, ...]


def bradley_terry(wins: ArrayLike, draws: ArrayLike = 0) -> Ratings:
    """Ratings from how often i beat j, and how often they drew (symmetric; half a win each).

    Every pair that met gets half a win more each way, so that a player who never lost has a
    finite rating. The diagonal is ignored, and games must link all the players.
    """
    won = np.array(wins, float)
    drawn = np.array(np.broadcast_to(draws, won.shape), float)
    np.fill_diagonal(won, 0)
    np.fill_diagonal(drawn, 0)
    won += 0.5 * (won + won.T + drawn > 0)
    points, games = won + drawn / 2, won + won.T + drawn

    def loss(skill: np.ndarray) -> float:
        return -(points * log_expit(skill[:, None] - skill)).sum()

    skill = np.zeros(len(won))
    for _ in range(100):
        expected = expit(skill[:, None] - skill)
        inverse = np.linalg.pinv(laplacian(games * expected * expected.T), 1e-12, hermitian=True)
        step = inverse @ (points - games * expected).sum(axis=1)
        # Newton's step can overshoot on a lopsided table.
        while loss(skill + step) > loss(skill):
            step /= 2
        skill += step
        if np.abs(step).max() < 1e-9:
            break
    # The spread comes from the results and not from the model, which knows no draws or cycles.
    spread = won + drawn / 4 - points**2 / np.maximum(games, 1)
    half = ndtri(TAILS[1]) * np.sqrt(np.diag(inverse @ laplacian(spread) @ inverse))
    return Ratings(ELO * skill, ELO * (skill - half), ELO * (skill + half))


def nash_average(table: ArrayLike) -> NashAverage:
    """Nash averaging of mean returns, margins or win rates, as the game `(table - table.T) / 2`."""
    margins = _margins(table)
    scaled = margins / (np.abs(margins).max() or 1)
    # Maximising each player's weight plus its loss to the mixture gives the widest equilibrium: it
    # uses every player that any equilibrium uses, and beats all the rest.
    weights = maximin(np.eye(len(scaled)) - scaled.T, limits=scaled).x[:-1].clip(0)
    used = weights > -scaled @ weights
    weights[~used] = 0
    # Every equilibrium ties with each used player, so these are the only ways to move.
    ties = np.vstack([scaled[np.ix_(used, used)], np.ones(used.sum())])
    basis = null_space(ties, rcond=1e-9)
    if basis.size:
        weights[used] = _most_even(weights[used], basis, scaled[np.ix_(~used, used)])
    weights /= weights.sum()
    certify(margins, weights, weights, 0)
    return NashAverage(weights, np.where(used, 0, np.minimum(margins @ weights, 0)))


def find_cycles(margins: ArrayLike, errors: ArrayLike) -> Cycles:
    """Cycles in antisymmetric mean `margins`, given the standard error of each.

    A win counts only if it is beyond noise at 95% over all the pairs together, so a table
    with no true cycle shows one less than 5% of the time, however uneven its margins are.
    """
    leads = _margins(margins)
    pairs = max(len(leads) * (len(leads) - 1) // 2, 1)
    beats = leads > ndtri(1 - TAILS[0] / pairs) * np.asarray(errors, float)
    distance, previous = shortest_path(beats, unweighted=True, return_predecessors=True)
    # A win of i over j is on a cycle if a chain of wins leads back from j to i.
    way_back = np.where(beats, distance.T, np.inf)
    on_cycle = np.isfinite(way_back)
    if not on_cycle.any():
        return Cycles(0.0, ())
    first, second = np.unravel_index(way_back.argmin(), way_back.shape)
    backwards = [int(first)]
    while backwards[-1] != second:
        backwards.append(int(previous[second, backwards[-1]]))
    share = (leads[on_cycle] ** 2).sum() / (leads[leads > 0] ** 2).sum()
    return Cycles(float(share), (backwards[0], *backwards[:0:-1]))


def _margins(table: ArrayLike) -> np.ndarray:
    square = np.array(table, float)
    np.fill_diagonal(square, 0)
    return (square - square.T) / 2


def _most_even(start: np.ndarray, basis: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """The weights `start + basis @ move` of most entropy that none of `rivals` beats."""

    def negative_entropy(move: np.ndarray) -> tuple[float, np.ndarray]:
        weights = (start + basis @ move).clip(1e-15)
        return weights @ np.log(weights), basis.T @ np.log(weights)

    limits = np.vstack([rivals, -np.eye(len(start))])
    found = minimize(
        negative_entropy,
        np.zeros(basis.shape[1]),
        jac=True,
        method="SLSQP",
        constraints=LinearConstraint(limits @ basis, ub=-limits @ start),
        options={"ftol": 1e-14, "maxiter": 1000},
    )
    return (start + basis @ found.x).clip(0)
