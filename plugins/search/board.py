"""Which games can be searched, and the way from a seat's turn to its positions."""

import functools
import math
from typing import Any

import numpy as np

from marl import GameSpec, Turn, UserError
from marl_plugins.search.copies import CopiedRules
from marl_plugins.search.examining import examine
from marl_plugins.search.reference import not_as_declared
from marl_plugins.search.rules import Rules, Symmetry


def refusal(game: GameSpec) -> str | None:
    """Why a game cannot be searched, as far as its description shows."""
    if len(game.agents) != 2 or not (game.turn_based or game.may_wait):
        return "search needs two agents that take turns"
    if game.source.config.wrappers:
        return "search cannot know what env.wrappers do to the rules"
    if not game.source.plugin.perfect_information:
        return (
            "search needs a game with no chance and nothing hidden, and this one does not declare "
            "that (EnvPlugin's perfect_information)"
        )
    seen = {(one.shape, one.dtype) for one in game.observation_codecs.values()}
    actions = {(one.choices, one.shape) for one in game.action_codecs.values()}
    if len(seen) > 1 or len(actions) > 1 or actions.pop()[1]:
        return "search needs the same spaces for both agents, with Discrete actions"
    if game.teams_known and len(game.teams) == 1:
        return "search needs two rivals, and these agents are one team"
    return None


class Board:
    """A game that can be searched: its `rules`, and its `symmetries` other than the identity."""

    def __init__(self, game: GameSpec) -> None:
        self._game, plugin, arguments = game, game.source.plugin, game.source.arguments()
        named = plugin.symmetries(**arguments) if plugin.symmetries else ()
        self.symmetries = [self._checked(*pair) for pair in named]
        self.rules: Rules = plugin.rules(**arguments) if plugin.rules else CopiedRules(game)
        # An installed game's own rules may know better: OpenSpiel's tensors do not show every move.
        if not (plugin.rules and game.source.is_packaged):
            examine(game, self.rules, self.symmetries)

    def positions(self, agent: str, turn: Turn) -> np.ndarray:
        """Those of an agent's turn, which must show just what the real game has shown it."""
        mover = self._game.agents.index(agent)
        view = self.rules.view(positions := self.rules.find(turn, mover))
        same = np.array_equal(view.observations, turn.observations) and not view.over.any()
        if not (same and np.array_equal(view.legal, turn.legal) and (view.movers == mover).all()):
            raise not_as_declared(self._game, f"{agent} is shown what its rules do not lead to")
        return positions

    def _checked(self, cells: Any, actions: Any) -> Symmetry:
        game, agent = self._game, self._game.agents[0]
        sizes = (
            math.prod(game.observation_codecs[agent].shape),
            game.action_codecs[agent].choices[0],
        )
        for order, size in zip((cells, actions), sizes, strict=True):
            if not np.array_equal(np.sort(order, axis=None), np.arange(size)):
                raise UserError(
                    f"A symmetry of {game.name} is two orders: of its observation's {sizes[0]} "
                    f"numbers, and of its {sizes[1]} actions. List each index once in each."
                )
        return np.ravel(cells).astype(int), np.ravel(actions).astype(int)


def board_of(game: GameSpec) -> Board:
    """Each process tests a game once. Raises `UserError` if it cannot be searched."""
    if reason := refusal(game):
        raise UserError(f"{game.name} cannot be searched: {reason}.\nLeave out the option search.")
    return _board(game.source)


@functools.lru_cache(maxsize=4)
def _board(source: Any) -> Board:
    return Board(source.spec)
