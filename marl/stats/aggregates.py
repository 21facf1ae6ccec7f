"""Summaries over the seeds of several runs, with 95% intervals.

Scores come as one sequence for each task, with one number for each seed. Tasks may have different
numbers of seeds, but each needs one. Put different tasks' scores on one scale first.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import ndtri, stdtrit

from marl.stats.intervals import TAILS, mean_interval

RESAMPLES = 2000
# Fewer seeds get no interval: where each either solves a task or fails, they too often all agree.
FEWEST_SEEDS = 5
# Up to this many, each seed's score is shown.
MOST_SEEDS_SHOWN = 10
Bounds = tuple[float, float]
UNBOUNDED = (-math.inf, math.inf)


@dataclass(frozen=True)
class Band:
    """The mean of several learning curves at each of `steps`. Too few have NaN bounds."""

    steps: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


def seed_mean(scores: ArrayLike, bounds: Bounds = UNBOUNDED) -> tuple[float, float, float]:
    """(mean, low, high) over one task's seeds: Student's interval, cut to the metric's `bounds`."""
    mean, *ends = mean_interval(scores)
    low, high = np.clip(ends, *bounds).tolist()
    return (mean, low, high) if np.size(scores) >= FEWEST_SEEDS else (mean, math.nan, math.nan)


def interquartile_mean(
    scores: Sequence[ArrayLike], seed: int = 0, bounds: Bounds = UNBOUNDED
) -> tuple[float, float, float]:
    """(estimate, low, high) for the mean of the middle half of all the runs.

    The bootstrap redraws the seeds within each task. With too few, the interval is NaN.
    """
    tasks = [np.asarray(task, float).ravel() for task in scores]
    runs = np.concatenate(tasks)
    estimate, freedom = float(_middle_mean(runs)), len(runs) - len(tasks)
    if freedom < FEWEST_SEEDS - 1:
        return estimate, math.nan, math.nan
    rng = np.random.default_rng(seed)
    redrawn = np.hstack([rng.choice(task, (RESAMPLES, len(task))) for task in tasks])
    ends = np.quantile(_middle_mean(redrawn), TAILS)
    # A plain bootstrap of a few seeds is far too narrow. Stretch it as Student's t does the normal.
    stretch = math.sqrt(len(runs) / freedom) * stdtrit(freedom, TAILS[1]) / ndtri(TAILS[1])
    low, high = np.clip(estimate + stretch * (ends - estimate), *bounds)
    return estimate, float(low), float(high)


def probability_of_improvement(
    first: Sequence[ArrayLike], second: Sequence[ArrayLike]
) -> tuple[float, float, float]:
    """(estimate, low, high) for the chance that a run of `first` beats one of `second`.

    It is averaged over the tasks, and a tie counts half. The interval is a score interval for the
    Mann-Whitney statistic: a bootstrap would call three wins out of three a certainty.
    """
    leads = [
        np.sign(np.subtract.outer(np.ravel(ours), np.ravel(theirs)))
        for ours, theirs in zip(first, second, strict=True)
    ]
    estimate = float(np.mean([(lead.mean() + 1) / 2 for lead in leads]))
    ours, theirs = np.array([lead.shape for lead in leads]).T

    def excess(chance: float) -> float:
        overlap = (1 - chance) / (2 - chance) + chance / (1 + chance)
        each = chance * (1 - chance) * (1 + ((ours + theirs) / 2 - 1) * overlap) / (ours * theirs)
        return abs(chance - estimate) - ndtri(TAILS[1]) * math.sqrt(each.sum()) / len(leads)

    inside = min(max(estimate, 1e-12), 1 - 1e-12)
    low = brentq(excess, 0, inside) if estimate > 0 else 0.0
    high = brentq(excess, inside, 1) if estimate < 1 else 1.0
    return estimate, low, high


def seed_band(
    curves: Sequence[tuple[ArrayLike, ArrayLike]], points: int = 200, bounds: Bounds = UNBOUNDED
) -> Band:
    """A band from each seed's (rising steps, values), at no more than `points` steps.

    It spans only the steps that every seed reached, or the mean would jump where one ends. Values
    that are not finite are skipped.
    """
    tables = [np.array(curve, float) for curve in curves]
    tables = [table[:, np.isfinite(table[1])] for table in tables]
    tables = [table for table in tables if table.size]
    steps = np.unique(np.concatenate([[], *(table[0] for table in tables)]))
    for table in tables:
        steps = steps[(table[0, 0] <= steps) & (steps <= table[0, -1])]
    if len(steps) > points:
        steps = np.linspace(steps[0], steps[-1], points)
    values = np.array([np.interp(steps, table[0], table[1]) for table in tables])
    return Band(steps, *np.reshape([seed_mean(column, bounds) for column in values.T], (-1, 3)).T)


def _middle_mean(runs: np.ndarray) -> np.ndarray:
    """Along the last axis, without the lowest and the highest quarter, rounded down."""
    count = runs.shape[-1]
    return np.sort(runs)[..., count // 4 : count - count // 4].mean(axis=-1)
