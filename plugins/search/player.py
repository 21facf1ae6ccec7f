"""`{who:RUN,search:N}`: a trained player that thinks ahead."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from marl import Opponent, Policy, Seat, Turn, UserError
from marl_plugins.search.board import board_of
from marl_plugins.search.gumbel import Search
from marl_plugins.search.network import Network
from marl_plugins.search.settings import MOST_SIMULATIONS, AlphaZeroSettings

CONSIDERED = 16


class SearchPlayer(Opponent):
    """Searches each move, with a checkpoint's policy and value for both sides of the board."""

    def __init__(
        self, seat: Seat, policies: Mapping[str, tuple[Policy, str]], greedy: bool, simulations: Any
    ) -> None:
        super().__init__(seat)
        if type(simulations) is not int or not 1 <= simulations <= MOST_SIMULATIONS:
            raise UserError(
                f"A player's search is a number of simulations from 1 to {MOST_SIMULATIONS:,}, "
                f"not {simulations!r}. Leave it out to play with none."
            )
        self._board, self._rng = board_of(seat.game), None if greedy else seat.rng
        for policy, _ in policies.values():
            spec = policy.policy_spec
            if spec.head != "stochastic" or spec.critic != "own" or policy.memory_size:
                raise UserError(
                    "Search needs a policy and a value that read one position alone, and this "
                    "checkpoint has none. Train with alphazero, ippo or mmd, and with no memory."
                )
        network = Network(seat.game, policies, self._board.symmetries)
        scale = AlphaZeroSettings.value_scale / network.unit
        self._search = Search(self._board.rules, network, simulations, CONSIDERED, scale)

    def act(self, turn: Turn) -> np.ndarray:
        return self._search(self._board.positions(self.seat.agent, turn), self._rng).actions
