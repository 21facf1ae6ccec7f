"""How AlphaZero's learners choose their moves: by one search over all the copies."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from marl import Policy, Turn
from marl_plugins.search.board import board_of
from marl_plugins.search.gumbel import Search
from marl_plugins.search.network import Network
from marl_plugins.search.rules import View, random_moves


class SelfPlay:
    """Records for each move what search made of the policy and the value, to be learned from."""

    def __init__(
        self, run_spec: Any, policies: Mapping[str, Policy], rng: np.random.Generator
    ) -> None:
        game = run_spec.game.spec
        self._settings, self._board, self._rng = run_spec.settings, board_of(game), rng
        seats = {a: (one, a) for one in policies.values() for a in one.policy_spec.agents}
        self._network, self._policies = Network(game, seats), list(policies.values())
        options = game.action_codecs[game.agents[0]].choices
        self.columns = {"search_policy": options, "search_value": (), "opening": ()}

    def __call__(self, turns: Mapping[str, Turn]) -> dict[str, np.ndarray]:
        settings, board, rng = self._settings, self._board, self._rng
        scale = settings.value_scale / self._network.unit
        search = Search(board.rules, self._judge, settings.simulations, settings.considered, scale)
        found = search(np.concatenate([board.positions(*one) for one in turns.items()]), rng)
        legal = np.concatenate([turn.legal for turn in turns.values()])
        history: Any = np.concatenate([turn.history for turn in turns.values()])
        opening = (history >= 0).sum(axis=1) < settings.opening_moves
        random = opening & (rng.random(len(legal)) < settings.opening_chance)
        found.actions[random] = random_moves(legal[random], rng)
        return {
            "action": found.actions[:, None],
            "search_policy": found.policies,
            "search_value": found.values,
            "opening": opening,
        }

    def _judge(self, view: View) -> tuple[np.ndarray, np.ndarray]:
        """Until a reward has shown their unit, values are noise that could dwarf every result."""
        logits, values = self._network(view)
        return logits, values * all(one.value_normalizer.count for one in self._policies)
