"""One person's games: the env, their seat in it, and the score."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from marl import seeds
from marl.envs.adapters.base import Adapter
from marl.envs.game_code import GameCode
from marl.evaluation.match import Match
from marl.players.seating import describe
from marl.playing.controls import Controls
from marl.rollouts.episodes import Episodes
from marl.rollouts.stepper import GameStepper

ONLY = np.zeros(1, int)
VERDICTS = {1: "won", 0: "drew", -1: "lost"}


@dataclass(frozen=True)
class Step:
    """What has just been played.

    Attributes:
        moves: By name, for each agent that acted, unless the person may not know of its move.
        expected: How likely each opponent that models the person thought each of their moves.
            It is about the move in `moves`, and is empty in a step in which they made none.
    """

    moves: dict[str, str]
    expected: dict[str, np.ndarray]


class HumanSession:
    """The games that one person plays, in the seat that the seating leaves empty.

    Attributes:
        returns: Each agent's, so far in this episode.
        finished: The episodes that were played to their end.
        under_way: The person has moved in an episode that has not ended.
    """

    def __init__(self, match: Match, agent: str, seed: int, render_mode: str | None) -> None:
        self.game, self.agent, self.spec = match.game, agent, match.game.spec
        self.players = describe(self.spec, match.seating)
        self.controls = {one: Controls(self.game, one) for one in self.spec.agents}
        dealing, drawing = seeds.generator(seed, seeds.Stream.EVALUATION).spawn(2)
        extra = {"render_mode": render_mode} if render_mode else {}
        batch = self.game.reference(1, dealing, **extra)
        assert isinstance(batch, Adapter), "`play` refuses a game that is written only as arrays"
        self._batch, self.env = batch, batch.envs[0]
        self._stepper = GameStepper(self._batch, match.seating, drawing)
        self._column = self.spec.agents.index(agent)
        self.returns = dict.fromkeys(self.spec.agents, 0.0)
        self.finished: list[Episodes] = []
        self.under_way = False

    @property
    def live(self) -> bool:
        return bool(self._stepper.live[0])

    @property
    def my_turn(self) -> bool:
        return bool(self._batch.acting[0, self._column])

    @property
    def legal(self) -> np.ndarray:
        return self._batch.legal[self._column][0]

    @property
    def observation(self) -> np.ndarray:
        return self._batch.observations[self._column][0]

    @property
    def move_names(self) -> list[str]:
        """What each of the person's discrete actions is called on this turn."""
        controls = self.controls[self.agent]
        if controls.move_name is None:
            return controls.names
        legal = self._names_before_a_move(self._column)
        return [legal.get(action) or "" for action in range(len(controls.names))]

    def start(self) -> None:
        self._stepper.start(ONLY)
        self.returns = dict.fromkeys(self.spec.agents, 0.0)

    def step(self, action: np.ndarray | None) -> Step:
        """`action` is the person's, or None when it is not their turn."""
        stepper, acting = self._stepper, self._batch.acting[0].copy()
        if action is not None:
            stepper.actions[self._column][0] = action
        names = {
            column: self._names_before_a_move(column) for column in np.flatnonzero(acting).tolist()
        }
        _, outcome = stepper.step()
        if outcome is not None:
            self.finished.append(outcome)
        self.under_way = self.live and (self.under_way or action is not None)
        moves = {}
        for column, agent in enumerate(self.spec.agents):
            self.returns[agent] += float(self._batch.rewards[0, column])
            controls, made = self.controls[agent], stepper.actions[column][0]
            if acting[column]:
                name = names[column][int(made)] if names[column] else controls.describe(made)
                if name is not None:
                    moves[agent] = name
        # A forecast tells what its maker will play, so it is read only once the person has moved.
        forecasts = {a: one.expectation() for a, one in stepper.opponents(0).items()}
        expected = {
            agent: forecast[0]
            for agent, forecast in forecasts.items()
            if action is not None and forecast is not None and forecast[0].shape == self.legal.shape
        }
        return Step(moves, expected)

    def render(self) -> Any:
        with GameCode(self.game.name):
            return self.env.render()

    def score(self) -> str:
        """This episode's returns, the person's first."""
        others = [(agent, total) for agent, total in self.returns.items() if agent != self.agent]
        shown = [("you", self.returns[self.agent]), *others[:3]]
        return ", ".join(f"{name} {_signed(total)}" for name, total in shown)

    def verdicts(self) -> list[str]:
        """Whether the person's team won each episode, where the game has a winner."""
        teams = self.spec.teams.values()
        if not self.game.plugin.has_winner or len(teams) < 2:
            return []
        team = next(team for team in teams if self.agent in team)
        return [VERDICTS[int(np.sign(one.lead(self.spec, team)[0]))] for one in self.finished]

    def standing(self) -> str:
        """How all the finished episodes went."""
        count = len(self.finished)
        played = f"{count} episode{'s' * (count != 1)}"
        if tally := Counter(self.verdicts()):
            return f"{played}: you " + ", ".join(f"{v} {tally[v]}" for v in VERDICTS.values())
        total = sum(one.returns[0, self._column] for one in self.finished)
        return f"{played}: your total is {_signed(total)}"

    def introduction(self) -> str:
        others = "".join(f" {agent} is {who}." for agent, who in self.players.items())
        return f"{self.game.name}: you are {self.agent}.{others} Leave with q."

    def ending(self) -> str:
        verdict = "".join(f"You {verdict}. " for verdict in self.verdicts()[-1:])
        return f"{verdict}Final score: {self.score()}\nAfter {self.standing()}."

    def close(self) -> None:
        self._batch.close()

    def _names_before_a_move(self, column: int) -> dict[int, str | None]:
        """The plugin's `move_name` for each of a mover's legal actions, if it has one."""
        mover = self.spec.agents[column]
        if (name := self.controls[mover].move_name) is None:
            return {}
        legal = np.flatnonzero(self._batch.legal[column][0]).tolist()
        with GameCode(self.game.name):
            return {action: name(self.env, mover, action, self.agent) for action in legal}


def _signed(total: float) -> str:
    return f"{round(total, 2):+g}" if round(total, 2) else "0"
