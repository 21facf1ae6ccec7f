"""Searches many positions at once: each simulation is one call of the rules and of the network."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from marl_plugins.search import tree
from marl_plugins.search.rules import Rules, View

# From K views to the log-probabilities of their moves [K, actions], and their movers' values [K].
Judge = Callable[[View], tuple[np.ndarray, np.ndarray]]
# Roots are searched in parts of about this many nodes: the second where a position is an object.
MOST_NODES = (2**19, 2**14)


class Found(NamedTuple):
    """For each of K positions: the move to play, the improved policy [K, actions] and its value."""

    actions: np.ndarray
    policies: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class Search:
    """Gumbel search, as `tree` describes it.

    Attributes:
        considered: How many of a root's moves are sampled, for the simulations to be shared among.
        scale: The paper's c_scale, for each unit of reward.
    """

    rules: Rules
    judge: Judge
    simulations: int
    considered: int
    scale: float

    def __call__(self, positions: np.ndarray, rng: np.random.Generator | None) -> Found:
        """With no `rng` there is no noise, and the moves are the likeliest."""
        size = max(1, MOST_NODES[positions.dtype.hasobject] // (self.simulations + 1))
        parts = [self._part(positions[i : i + size], rng) for i in range(0, len(positions), size)]
        return Found(*map(np.concatenate, zip(*parts, strict=True)))

    def _part(self, roots: np.ndarray, rng: np.random.Generator | None) -> Found:
        trees = _Trees(self.rules, self.judge, roots, self.simulations)
        legal, first = trees.legal, trees.edges[: trees.legal.sum()]
        if rng is not None:
            first["noise"] = rng.gumbel(size=len(first))
        sampled = np.minimum(legal.sum(axis=1), min(self.considered, self.simulations))
        ranks = (-_spread(first["logit"] + first["noise"], legal, -np.inf)).argsort(kind="stable")
        first["candidate"] = (ranks.argsort() < sampled[:, None])[legal]
        budgets = self.simulations // np.ceil(np.log2(np.maximum(sampled, 2))).astype(int)
        quotas = np.maximum(1, budgets // sampled)
        for _ in range(self.simulations):
            if not trees.simulate(quotas, budgets, self.scale):
                break
        return self._conclude(trees)

    def _conclude(self, trees: "_Trees") -> Found:
        legal, win = trees.legal, float(self.rules.win)
        tree.complete(trees.nodes, trees.edges, len(legal), self.scale, win)
        roots, edges = trees.nodes[: len(legal)], trees.edges[: legal.sum()]
        q, solved = _spread(edges["q"], legal, 0), roots["proved"][:, None]
        best = _spread(edges["proved"], legal, False) & (q == roots["value"][:, None])
        # In a lost position, the move that took longest to refute gives the most room for error.
        lost = np.repeat(roots["value"] <= -win, legal.sum(axis=1))
        tied = _spread(edges["logit"] + lost * np.log1p(edges["visits"]), legal, -np.inf)
        scores = _spread(edges["score"], legal, -np.inf)
        scores = np.where(solved, np.where(best, tied, -np.inf), scores)
        left = _spread(edges["candidate"], legal, False) & (scores > -np.inf)
        left |= solved | ~left.any(axis=1, keepdims=True)
        merits = np.where(left, scores + _spread(edges["noise"], legal, 0), -np.inf)
        policies = softmax(scores, axis=1)
        return Found(merits.argmax(axis=1), policies, (policies * q).sum(axis=1))


class _Trees:
    """The nodes of some trees, of which the roots come first, with a position for each."""

    def __init__(self, rules: Rules, judge: Judge, roots: np.ndarray, simulations: int) -> None:
        self._rules, self._judge, self._win = rules, judge, float(rules.win)
        view, most = rules.view(roots), len(roots) * (simulations + 1)
        self.legal = view.legal
        self.nodes = np.zeros(most, tree.NODE)
        self.edges = np.zeros(int(view.legal.sum()) * (simulations + 1), tree.EDGE)
        self._positions = np.empty((most, *roots.shape[1:]), roots.dtype)
        self._actions = np.zeros(len(roots), int)
        self._count = 0
        self.nodes["parent"][: len(roots)] = -1
        self._add(roots, view)

    def simulate(self, quotas: np.ndarray, budgets: np.ndarray, scale: float) -> bool:
        """Add a node to each tree. False if every root is proved."""
        nodes, start, actions = self.nodes, self._count, self._actions
        count = tree.descend(nodes, self.edges, quotas, budgets, start, actions, scale, self._win)
        if count:
            parents = nodes["parent"][start : start + count]
            after, paid = self._rules.play(self._positions[parents], actions[:count])
            nodes["reward"][start : start + count] = np.where(nodes["mover"][parents], -paid, paid)
            self._add(after, self._rules.view(after))
        return count > 0

    def _add(self, positions: np.ndarray, view: View) -> None:
        start, self._count = self._count, self._count + len(positions)
        new, (logits, values) = self.nodes[start : self._count], self._judge(view)
        self._positions[start : self._count] = positions
        new["mover"], new["proved"] = view.movers, view.over
        new["guess"] = np.where(view.over, 0, values.clip(-self._win, self._win))
        needed = self.nodes["end"][start - 1] + np.count_nonzero(view.legal)
        if needed > len(self.edges):
            self.edges = np.append(self.edges, np.zeros(needed, tree.EDGE))
        # One layout for each array, so that the loop is compiled once.
        legal, logits = np.ascontiguousarray(view.legal), np.ascontiguousarray(logits, np.float32)
        tree.grow(self.nodes, self.edges, start, legal, logits, self._win)


def _spread(values: np.ndarray, legal: np.ndarray, elsewhere: float) -> np.ndarray:
    """The roots' edges as [K, actions]."""
    table = np.full(legal.shape, elsewhere, values.dtype)
    table[legal] = values
    return table
