"""Random games that test whether a game is what it declares, and search's rules are its own."""

from typing import NamedTuple

import numpy as np

from marl import BatchedEnv, GameSpec, Turn, UserError
from marl_plugins.search.copies import not_copied
from marl_plugins.search.reference import make_move, mover_in, not_as_declared, started
from marl_plugins.search.rules import Rules, Symmetry

# It plays so many games and moves at the least, and never more moves than the last.
GAMES, LEAST_MOVES, MOST_MOVES = 8, 60, 600
UNTURNED = (slice(None), slice(None))


class Shown(NamedTuple):
    """What the last move paid the first agent, and then the mover, its observation and its mask."""

    paid: float
    turn: tuple[int, list[float], list[bool]] | None

    def matches(self, other: "Shown") -> bool:
        return self.turn == other.turn and bool(np.isclose(self.paid, other.paid, atol=0))


# A position in search's rules, and what they show of it.
Followed = tuple[np.ndarray, Shown]


def examine(game: GameSpec, rules: Rules, symmetries: list[Symmetry]) -> None:
    """Each game has another seed. Raises `UserError` with the evidence."""
    rng, games, moves = np.random.default_rng(0), 0, 0
    while moves < MOST_MOVES and (games < GAMES or moves < LEAST_MOVES):
        games += 1
        moves += _play(game, rules, symmetries, games, rng, MOST_MOVES - moves)


def _play(
    game: GameSpec,
    rules: Rules,
    symmetries: list[Symmetry],
    seed: int,
    rng: np.random.Generator,
    most: int,
) -> int:
    env, played = started(game, seed), list[int]()
    first = mover_in(env)
    seen, legal = env.observations[first].copy(), env.legal[first].copy()
    position = rules.find(
        Turn(np.arange(1), seen, np.zeros(1), legal, np.zeros((1, 0), int)), first
    )
    ruled, shown = _viewed(rules, position, 0.0), _shown(env)
    mirrors = [(one, started(game, seed)) for one in symmetries if _shown(env, one) == shown]
    # The game in which a mover chose otherwise: until its turn ends, and if the rival saw the same.
    sibling: Followed | None = None
    disguised: Followed | None = None
    while True:
        if not ruled.matches(shown):
            raise _mismatch(game, played, shown)
        if not all(_shown(env, one).matches(_shown(mirror)) for one, mirror in mirrors):
            raise UserError(
                f"One of the symmetries of {game.name} turns a game into one that plays "
                "differently. Correct it, or leave it out."
            )
        if shown.turn is None or len(played) == most:
            return len(played)
        mover = shown.turn[0]
        move, *rest = rng.permutation(np.flatnonzero(shown.turn[2])).tolist()
        if sibling and (turn := sibling[1].turn) and turn[0] == mover and turn[2][move]:
            sibling = _after(rules, sibling[0], move)
        else:
            sibling = _after(rules, position, rest[0]) if rest and not disguised else None
        make_move(env, move)
        for (_, actions), mirror in mirrors:
            make_move(mirror, int(np.flatnonzero(actions == move)[0]))
        played.append(move)
        (position, ruled), shown = _after(rules, position, move), _shown(env)
        disguised = _after(rules, disguised[0], move) if disguised else None
        if disguised and not disguised[1].matches(ruled):
            raise not_as_declared(game, "an agent is not shown its rival's move")
        if sibling and shown.turn and shown.turn[0] != mover:
            disguised = sibling if sibling[1].matches(shown) else None
            sibling = None


def _mismatch(game: GameSpec, moves: list[int], shown: Shown) -> UserError:
    """Why search's position is not the game's after these moves."""
    if game.source.plugin.rules:
        return UserError(
            f"The rules= of {game.name} and the game itself differ after the moves {moves}. They "
            "must give the same mover, observation, mask and end, and `play` what the first agent "
            "is paid. If the game has chance, play it without search."
        )
    env = started(game, 0)
    for move in moves:
        make_move(env, move)
    if _shown(env).matches(shown):
        return not_copied(game, "a deep copy of it plays differently")
    return not_as_declared(game, "the same moves gave two different games")


def _shown(env: BatchedEnv, symmetry: Symmetry | tuple[slice, slice] = UNTURNED) -> Shown:
    paid, mover = float(env.training_rewards[0, 0]), mover_in(env)
    if env.done[0]:
        return Shown(paid, None)
    seen, legal = env.observations[mover].ravel()[symmetry[0]], env.legal[mover][0, symmetry[1]]
    return Shown(paid, (mover, seen.tolist(), legal.tolist()))


def _after(rules: Rules, position: np.ndarray, move: int) -> Followed:
    after, paid = rules.play(position, np.array([move]))
    return after, _viewed(rules, after, float(paid[0]))


def _viewed(rules: Rules, position: np.ndarray, paid: float) -> Shown:
    seen, legal, movers, over = rules.view(position)
    return Shown(
        paid, None if over[0] else (int(movers[0]), seen.ravel().tolist(), legal[0].tolist())
    )
