"""All the seats of one parallel PettingZoo env, for policies whose agents talk to each other."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from marl.envs.spec import GameSpec
from marl.errors import unknown
from marl.players.decisions import Decision, states_of
from marl.players.single_env import Player
from marl.players.table import Table


class JointPlayer:
    """Plays every agent that has an observation. Call `reset` before each episode.

    Attributes:
        last: The `Decision` of each agent that moved in the last `act`.
    """

    def __init__(self, game: GameSpec, players: Mapping[str, Player]) -> None:
        self.spec, self.size, self._players = game, 1, players
        self.last: dict[Any, Decision | None] = {}
        seen, done = game.observation_codecs.values(), game.action_codecs.values()
        # One copy of a `BatchedEnv`, as far as a player looks at it.
        self.observations = [np.zeros((1, *codec.shape), codec.dtype) for codec in seen]
        self.legal = [np.ones((1, sum(codec.choices)), bool) for codec in done]
        self.alive = self.acting = np.zeros((1, len(game.agents)), bool)
        self.truncated = np.zeros_like(self.acting)
        self._table = Table(self)
        for player in players.values():
            player.join(self._table)

    def reset(self) -> None:
        """Clear the memories."""
        self.last = {}
        for player in self._players.values():
            player.reset()

    def act(
        self,
        observations: Mapping[Any, Any],
        rewards: Mapping[Any, float] | None = None,
        infos: Mapping[Any, Any] | None = None,
    ) -> dict[Any, Any]:
        """An action for each agent in `observations`, which holds the living ones."""
        agents, turns = self.spec.agents, {}
        self.acting[:] = False
        self._table.plans.clear()
        for key, observation in observations.items():
            if str(key) not in agents:
                raise unknown(f"agent of {self.spec.name}", key, agents)
            seat, reward = agents.index(str(key)), (rewards or {}).get(key, 0)
            turn = self._players[str(key)].turn(observation, reward, (infos or {}).get(key))
            self.observations[seat], self.legal[seat] = turn.observations, turn.legal
            self.acting[0, seat], turns[seat] = True, (key, turn)
        # The observations are all that a critic reads of a game that has no state and no turns.
        states = None if self.spec.turn_based else states_of(self, has_state=False)
        for player in self._players.values():
            player.before_step(states)
        in_order = (turns[seat] for seat in sorted(turns))
        actions = {key: self._players[str(key)].choose(turn) for key, turn in in_order}
        self.last = {key: self._players[str(key)].last for key in actions}
        return actions
