"""The rules of any game that can be copied."""

import copy
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.utils import EzPickle

from marl import BatchedEnv, GameSpec, Turn, UserError
from marl_plugins.search.reference import make_move, mover_in, not_as_declared, started
from marl_plugins.search.rules import Rules, View, moves_of, objects


class CopiedRules(Rules):
    """A position is a batch of one copy of the game, and a move is made in a deep copy of that.

    Every position comes from a new env that has replayed the moves. So even a game that wrongly
    declares perfect information cannot show search its cards or its dice.
    """

    def __init__(self, game: GameSpec) -> None:
        self._game, self._start = game, started(game, 0)
        # The games in play are inspected for faults, and their copies need not be.
        vars(self._start)["early"] = 0
        # What never changes is shared, which makes a copy several times as fast.
        self._shared: dict[int, Any] = {id(one): one for one in (game, game.source.faults)}
        copied: dict[int, Any] = {}
        self._copy(self._start, copied)
        fixed: list[object] = [one for one in copied[id(copied)] if isinstance(one, Space)]
        fixed += [*game.observation_codecs.values(), *game.action_codecs.values()]
        self._shared |= {id(one): one for one in fixed}

    def find(self, turn: Turn, mover: int) -> np.ndarray:
        found: list[object] = []
        for moves in moves_of(turn):
            found.append(position := self._copy(self._start))
            for move in moves:
                if position.done[0] or not position.legal[mover_in(position)][0, move]:
                    raise not_as_declared(self._game, "the same moves gave two different games")
                make_move(position, move)
        return objects(found)

    def play(self, positions: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        after = [self._after(*pair) for pair in zip(positions, actions.tolist(), strict=True)]
        return objects(list(after)), np.array([one.training_rewards[0, 0] for one in after])

    def view(self, positions: np.ndarray) -> View:
        pairs = [(one, mover_in(one)) for one in positions]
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
            raise not_copied(self._game, f"copy.deepcopy raises {error!r:.80}") from None

    def _after(self, position: BatchedEnv, move: int) -> BatchedEnv:
        make_move(after := self._copy(position), move)
        return after


def not_copied(game: GameSpec, reason: str) -> UserError:
    return UserError(
        f"Search must copy {game.name}, and {reason}.\nDraw no random numbers, and keep all of a "
        "game's state in its own attributes or give it a __deepcopy__."
    )
