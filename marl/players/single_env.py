"""One seat in one PettingZoo env, in that env's own forms."""

from typing import Any

import numpy as np

from marl.envs.opponent import Seat, Turn
from marl.errors import UserError
from marl.players.decisions import Decision, States
from marl.players.seating import Pool
from marl.players.table import Table
from marl.players.trained import JointPolicyPlayer, PolicyPlayer

ONLY = np.zeros(1, int)


class Player:
    """One agent's player. Call `reset` before each episode, and `act` on each of its turns.

    Attributes:
        last: The `Decision` behind its last action, or None before its first in an episode.
    """

    def __init__(self, seat: Seat, pool: Pool, draws: np.random.Generator) -> None:
        self._seat, self._draws = seat, draws
        self._candidates = [option.seats[seat.agent].sit(seat) for option in pool]
        self._weights = np.array([option.weight for option in pool])
        self._drawn = np.zeros((len(pool), 1), bool)
        self.reset()

    def reset(self) -> None:
        """Clear the memory. A mixture draws who plays the episode."""
        drawn = self._draws.choice(len(self._weights), p=self._weights / self._weights.sum())
        self._playing = self._candidates[drawn]
        self._drawn[:, 0] = np.arange(len(self._drawn)) == drawn
        self._playing.reset(ONLY)
        self._begun = False
        self.last: Decision | None = None

    def act(self, observation: Any, reward: float = 0.0, info: Any = None) -> Any:
        """A legal action. `reward` is all that came since its last move; `info` may hold a mask."""
        turn = self.turn(observation, reward, info)
        self.before_step(None)
        return self.choose(turn)

    def before_step(self, states: States | None) -> None:
        """Show a central critic the state, if that is known."""
        if isinstance(self._playing, PolicyPlayer):
            self._playing.inspect(states, afresh=not self._begun)
        self._begun = True

    def join(self, table: Table) -> None:
        """Show a joint policy the other agents."""
        for candidate, playing in zip(self._candidates, self._drawn, strict=True):
            if isinstance(candidate, JointPolicyPlayer):
                candidate.join(table, playing)

    def turn(self, observation: Any, reward: float, info: Any) -> Turn:
        """What `act` is given, in the arrays that a seated player takes."""
        game, agent = self._seat.game, self._seat.agent
        seen, done = game.observation_codecs[agent], game.action_codecs[agent]
        legal = np.ones((1, sum(done.choices)), bool)
        try:
            encoded = np.asarray(seen.encode(observation), seen.dtype).reshape(1, *seen.shape)
            if (mask := done.legal(observation, info)) is not None:
                legal = np.asarray(mask, bool).reshape(legal.shape)
        except (ValueError, KeyError, TypeError, IndexError):
            raise UserError(
                f"That observation or its mask does not fit {agent}'s spaces. Give {agent}'s own "
                "observation, from the checkpoint's make_env()."
            ) from None
        return Turn(ONLY, encoded, np.array([reward if self.last else 0], float), legal)

    def choose(self, turn: Turn) -> Any:
        """The action for that turn."""
        codec, playing = self._seat.game.action_codecs[self._seat.agent], self._playing
        action = np.asarray(playing.act(turn), codec.dtype).reshape(codec.shape)
        found = playing.decided[1] if isinstance(playing, PolicyPlayer) and playing.decided else {}
        self.last = Decision(**{k: v[0] if v.ndim > 1 else v.item() for k, v in found.items()})
        return codec.decode(action)
