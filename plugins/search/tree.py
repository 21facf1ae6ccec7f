"""Gumbel search's trees as arrays, and the compiled loops that grow them.

The search is that of Danihelka et al. (2022), "Policy improvement by planning with Gumbel". A move
is scored by its logit plus sigma(q) = (50 + the most visits of any move) * scale * q. The root
samples moves without replacement and halves them in rounds. Other nodes choose so that their visits
follow the softmax of the scores.

Results are also proved, as in MCTS-Solver (Winands et al. 2008). A simulation never enters a proved
position, so each adds a node, and a tree that is small enough ends as minimax.
"""

import math

import numpy as np
from numba import njit

VISIT_OFFSET = 50
# Values are what the mover will yet earn. A node's edges lie from `first` up to `end`.
NODE = np.dtype(
    [
        ("parent", "i4"),
        ("edge", "i4"),
        ("first", "i4"),
        ("end", "i4"),
        ("mover", "i4"),
        ("guess", "f8"),
        ("reward", "f8"),
        ("value", "f8"),
        ("proved", "?"),
    ],
    align=True,
)
# An edge with no visits has no child. `noise` and `candidate` are only for a root's.
EDGE = np.dtype(
    [
        ("q", "f8"),
        ("action", "i4"),
        ("child", "i4"),
        ("visits", "i4"),
        ("logit", "f4"),
        ("prior", "f4"),
        ("noise", "f4"),
        ("score", "f4"),
        ("proved", "?"),
        ("candidate", "?"),
    ],
    align=True,
)


@njit(cache=True)
def grow(
    nodes: np.ndarray,
    edges: np.ndarray,
    start: int,
    legal: np.ndarray,
    logits: np.ndarray,
    win: float,
) -> None:
    """Give edges to the new nodes from `start` on, and carry their values up to their roots."""
    free = nodes[start - 1].end if start else 0
    for row in range(len(legal)):
        node = nodes[start + row]
        node.first = free
        for action in range(0 if node.proved else legal.shape[1]):
            if legal[row, action]:
                edge = edges[free]
                edge.action, edge.logit = action, logits[row, action]
                edge.prior = math.exp(edge.logit) + 1e-30
                free += 1
        node.end, node.value = free, node.guess
        while node.parent >= 0:
            parent, edge = nodes[node.parent], edges[node.edge]
            if not edge.visits:
                edge.child = start + row
            edge.visits += 1
            edge.proved = node.proved
            edge.q = node.reward + (node.value if node.mover == parent.mover else -node.value)
            _revalue(parent, edges, win)
            node = parent


@njit(cache=True)
def descend(
    nodes: np.ndarray,
    edges: np.ndarray,
    quotas: np.ndarray,
    budgets: np.ndarray,
    start: int,
    actions: np.ndarray,
    scale: float,
    win: float,
) -> int:
    """Find a new move under each root that is not proved, and return how many there are.

    The nodes from `start` on get those moves' parents and edges. `budgets` has each root's visits
    for a round, and `quotas` the visits that each of its candidates is due by the end of this one.
    """
    count = 0
    for root in range(len(quotas)):
        if nodes[root].proved:
            continue
        here, chosen = root, _halving(nodes[root], edges, quotas, root, budgets[root], scale, win)
        while edges[chosen].visits:
            here = edges[chosen].child
            chosen = _most_owed(nodes[here], edges, scale, win)
        nodes[start + count].parent, nodes[start + count].edge = here, chosen
        actions[count] = edges[chosen].action
        count += 1
    return count


@njit(cache=True)
def complete(nodes: np.ndarray, edges: np.ndarray, roots: int, scale: float, win: float) -> None:
    """Bring the scores of the roots' moves up to date."""
    for root in range(roots):
        _score(nodes[root], edges, scale, win)


@njit(cache=True)
def _revalue(node: np.record, edges: np.ndarray, win: float) -> None:
    """The mean of the simulations through moves that are still open, or a better proved result."""
    total, visits, sure, all_proved = node.guess, 1, -math.inf, True
    for index in range(node.first, node.end):
        edge = edges[index]
        if not edge.proved:
            all_proved = False
            total += edge.visits * edge.q
            visits += edge.visits
        elif edge.q > sure:
            sure = edge.q
    node.proved = all_proved or sure >= win
    node.value = sure if node.proved or sure > total / visits else total / visits


@njit(cache=True)
def _score(node: np.record, edges: np.ndarray, scale: float, win: float) -> None:
    """logit + sigma(q), where a move with no visits has the paper's mixed value as its q."""
    most, visits, mass, mean = 0, 0, 1e-300, 0.0
    for index in range(node.first, node.end):
        edge = edges[index]
        if edge.visits > most:
            most = edge.visits
        if edge.visits and not edge.proved:
            visits += edge.visits
            mass += edge.prior
            mean += edge.prior * edge.q
    mixed = (node.guess + visits * mean / mass) / (1 + visits)
    for index in range(node.first, node.end):
        edge = edges[index]
        if not edge.visits:
            edge.q = mixed
        edge.score = edge.logit + (VISIT_OFFSET + most) * scale * (edge.q - mixed)
        if edge.proved and edge.q <= -win:
            edge.score = -math.inf


@njit(cache=True)
def _most_owed(node: np.record, edges: np.ndarray, scale: float, win: float) -> int:
    """The open move whose share of the visits is furthest below its improved probability."""
    _score(node, edges, scale, win)
    top, total, visits = -math.inf, 0.0, 1
    for index in range(node.first, node.end):
        if not edges[index].proved and edges[index].score > top:
            top = edges[index].score
    for index in range(node.first, node.end):
        edge = edges[index]
        if not edge.proved:
            edge.score = math.exp(edge.score - top)
            total += edge.score
            visits += edge.visits
    chosen, most = -1, -math.inf
    for index in range(node.first, node.end):
        edge = edges[index]
        owed = edge.score / total - edge.visits / visits
        if not edge.proved and owed > most:
            chosen, most = index, owed
    return chosen


@njit(cache=True)
def _halving(
    node: np.record,
    edges: np.ndarray,
    quotas: np.ndarray,
    root: int,
    budget: int,
    scale: float,
    win: float,
) -> int:
    """The candidate with the fewest visits. When a round is over, the worse half is dropped."""
    _score(node, edges, scale, win)
    while True:
        chosen, spare, candidates = -1, -1, 0
        for index in range(node.first, node.end):
            edge = edges[index]
            candidates += edge.candidate
            if edge.proved:
                continue
            if not edge.candidate:
                if spare < 0 or _merit(edge) > _merit(edges[spare]):
                    spare = index
            elif chosen < 0 or _comes_before(edge, edges[chosen]):
                chosen = index
        if chosen < 0:
            # Every candidate is proved, and the root is not: another move may be better.
            edges[spare].candidate = True
            return spare
        if edges[chosen].visits < quotas[root]:
            return chosen
        kept = min(candidates, max(2, candidates // 2))
        for _ in range(candidates - kept):
            worst = -1
            for index in range(node.first, node.end):
                edge = edges[index]
                if edge.candidate and (worst < 0 or _merit(edge) < _merit(edges[worst])):
                    worst = index
            edges[worst].candidate = False
        quotas[root] += max(1, budget // kept)


@njit(cache=True)
def _merit(edge: np.record) -> float:
    return edge.noise + edge.score


@njit(cache=True)
def _comes_before(edge: np.record, other: np.record) -> bool:
    if edge.visits == other.visits:
        return _merit(edge) > _merit(other)
    return edge.visits < other.visits
