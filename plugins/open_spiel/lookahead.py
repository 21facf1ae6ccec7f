"""OpenSpiel's games as search takes them."""

import math
from typing import Any

import numpy as np

from marl import Turn, UserError
from marl_plugins.open_spiel.rules import Rules
from marl_plugins.search import rules as search


def has_perfect_information(game: Any) -> bool:
    """OpenSpiel says that the game has turns, no chance and nothing hidden."""
    kind = game.get_type()
    found = kind.dynamics.name, kind.chance_mode.name, kind.information.name
    return found == ("SEQUENTIAL", "DETERMINISTIC", "PERFECT_INFORMATION")


class OpenSpielLookahead(search.Rules):
    """A position is a `pyspiel.State`, which has replayed the episode's moves."""

    def __init__(self, rules: Rules) -> None:
        self._rules, kind = rules, rules.game.get_type()
        if kind.utility.name != "ZERO_SUM":
            raise UserError(
                f"Search needs rewards that cancel, and those of {rules.name} do not. "
                "Play it without search."
            )
        self.win = rules.game.max_utility() if kind.reward_model.name == "TERMINAL" else math.inf

    def find(self, turn: Turn, mover: int) -> np.ndarray:
        states = []
        for moves in search.moves_of(turn):
            states.append(state := self._rules.game.new_initial_state())
            for move in moves:
                state.apply_action(move)
        return search.objects(states)

    def play(self, positions: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        after = [one.child(move) for one, move in zip(positions, actions.tolist(), strict=True)]
        now, before = (np.array([one.returns()[0] for one in part]) for part in (after, positions))
        return search.objects(after), now - before

    def view(self, positions: np.ndarray) -> search.View:
        rules, movers = self._rules, np.array([one.current_player() for one in positions])
        seen = np.zeros((len(positions), rules.size), np.float32)
        legal = np.zeros((len(positions), rules.actions), bool)
        # OpenSpiel numbers the end of a game as a player below 0.
        for row in np.flatnonzero(movers >= 0).tolist():
            seen[row] = rules.tensor(positions[row], int(movers[row]))
            legal[row, positions[row].legal_actions()] = True
        return search.View(seen, legal, movers.clip(0), movers < 0)
