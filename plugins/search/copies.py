"""The rules of any game that can be copied, and the test that it is what it declares."""

import copy
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.utils import EzPickle

from marl import BatchedEnv, GameSpec, Turn, UserError
from marl_plugins.search.rules import Rules, Symmetry, View, moves_of, objects

TESTED_MOVES = 60


class CopiedRules(Rules):
    """A position is a batch of one copy of the game, and a move is made in a deep copy of that.

    Every position comes from a new env that has replayed the moves. So even a game that wrongly
    declares perfect information cannot show search its cards or its dice.
    """

    def __init__(self, game: GameSpec, symmetries: list[Symmetry]) -> None:
        self._game, self._start = game, _new(game, 0)
        # The games in play are inspected for faults, and their copies need not be.
        vars(self._start)["early"] = 0
        # What never changes is shared, which makes a copy several times as fast.
        self._shared: dict[int, Any] = {id(one): one for one in (game, game.source.faults)}
        copied: dict[int, Any] = {}
        self._copy(self._start, copied)
        fixed: list[object] = [one for one in copied[id(copied)] if isinstance(one, Space)]
        fixed += [*game.observation_codecs.values(), *game.action_codecs.values()]
        self._shared |= {id(one): one for one in fixed}
        self._test(symmetries)

    def find(self, turn: Turn, mover: int) -> np.ndarray:
        found: list[object] = []
        for moves in moves_of(turn):
            found.append(position := self._copy(self._start))
            for move in moves:
                if position.done[0] or not position.legal[_mover(position)][0, move]:
                    raise not_as_declared(self._game, "the same moves gave two different games")
                self._step(position, move)
        return objects(found)

    def play(self, positions: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        after = [self._after(*pair) for pair in zip(positions, actions.tolist(), strict=True)]
        return objects(list(after)), np.array([one.training_rewards[0, 0] for one in after])

    def view(self, positions: np.ndarray) -> View:
        pairs = [(one, _mover(one)) for one in positions]
        return View(
            np.concatenate([one.observations[mover] for one, mover in pairs]),
            np.concatenate([one.legal[mover] for one, mover in pairs]),
            np.array([mover for _, mover in pairs]),
            np.concatenate([one.done for one in positions]),
        )

    def _copy(self, position: BatchedEnv, memo: dict[int, Any] | None = None) -> BatchedEnv:
        memo = {} if memo is None else memo
        memo |= self._shared
        try:
            for env in (one.unwrapped for one in getattr(position, "envs", ())):
                # A deep copy of such an env would be a new game, made from its arguments.
                if isinstance(env, EzPickle) and not hasattr(env, "__deepcopy__"):
                    memo[id(env)] = twin = object.__new__(type(env))
                    vars(twin).update(copy.deepcopy(vars(env), memo))
            return copy.deepcopy(position, memo)
        except Exception as error:  # Whatever a foreign object raises when it cannot be copied.
            raise self._not_copied(f"copy.deepcopy raises {error!r:.80}") from None

    def _after(self, position: BatchedEnv, move: int) -> BatchedEnv:
        self._step(after := self._copy(position), move)
        return after

    def _step(self, position: BatchedEnv, move: int) -> None:
        name = self._game.name
        if position.acting[0].sum() != 1:
            raise UserError(f"Search needs turns, and the agents of {name} move at once.")
        position.step([np.array([move])] * 2)
        first, second = position.training_rewards[0]
        if not np.isclose(first, -second, atol=0):
            raise UserError(
                f"Search needs rewards that cancel, and a move of {name} pays {first:g} and "
                f"{second:g}. Pay one agent what the other loses, or play it without search."
            )
        if not (position.done[0] or position.legal[_mover(position)].any()):
            raise UserError(f"{name} has a turn with no legal action. Allow a pass, or end it.")

    def _test(self, symmetries: list[Symmetry]) -> None:
        """Play at random in envs with different seeds, and in copies. All must show the same."""
        rng, moves = np.random.default_rng(0), 0
        while moves < TESTED_MOVES:
            one, other = _new(self._game, 0), _new(self._game, 1 + moves)
            copied = self._copy(self._start)
            # Where another move looked the same to the rival, the game in which that was made.
            disguised: BatchedEnv | None = None
            mirrors = [(s, self._copy(one)) for s in symmetries if _shown(one, s) == _shown(one)]
            mirrors = [mirrors[rng.integers(len(mirrors))]] if mirrors else []
            while True:
                if _shown(one) != _shown(other):
                    raise not_as_declared(self._game, "the same moves gave two different games")
                if _shown(one) != _shown(copied):
                    raise self._not_copied("a deep copy of it plays differently")
                if any(_shown(one, symmetry) != _shown(mirror) for symmetry, mirror in mirrors):
                    raise UserError(
                        f"One of the symmetries of {self._game.name} turns a game into one that "
                        "plays differently. Correct it, or leave it out."
                    )
                if one.done[0] or (moves := moves + 1) > TESTED_MOVES:
                    break
                mover = _mover(one)
                move, *rest = rng.permutation(np.flatnonzero(one.legal[mover][0])).tolist()
                sibling = self._after(copied, rest[0]) if rest and disguised is None else None
                copied = self._after(copied, move)
                for position in filter(None, (one, other, disguised)):
                    self._step(position, move)
                for (_, actions), mirror in mirrors:
                    self._step(mirror, int(np.flatnonzero(actions == move)[0]))
                if disguised is not None and _shown(disguised) != _shown(one):
                    raise not_as_declared(self._game, "an agent is not shown its rival's move")
                if sibling and _mover(one) != mover and _shown(sibling) == _shown(one):
                    disguised = sibling

    def _not_copied(self, reason: str) -> UserError:
        return UserError(
            f"Search must copy {self._game.name}, and {reason}.\nDraw no random numbers, and keep "
            "all of a game's state in its own attributes or give it a __deepcopy__."
        )


def not_as_declared(game: GameSpec, evidence: str) -> UserError:
    return UserError(
        f"{game.name} declares perfect information, but {evidence}. Search cannot play a game "
        "with chance or secrets: play it without search, and train it with ippo or mmd."
    )


def _new(game: GameSpec, seed: int) -> BatchedEnv:
    batch = game.source.reference(1, np.random.default_rng(seed))
    batch.reset(np.arange(1))
    return batch


def _mover(position: BatchedEnv) -> int:
    return int(position.acting[0].argmax())


def _shown(position: BatchedEnv, symmetry: Symmetry | None = None) -> tuple[object, ...]:
    """All that a position shows its mover, with what the last move paid."""
    paid, mover = position.training_rewards[0].tolist(), _mover(position)
    if position.done[0]:
        return (paid,)
    cells, actions = symmetry or (slice(None), slice(None))
    seen, legal = position.observations[mover].ravel()[cells], position.legal[mover][0, actions]
    return paid, mover, seen.tolist(), legal.tolist()
