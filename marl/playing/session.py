"""One person's games: the env, their seat in it, and the score."""

import secrets
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from marl import seeds
from marl.envs.adapters.base import Adapter
from marl.envs.board import Board
from marl.envs.game_code import GameCode
from marl.envs.wrapped import WrappedBatch
from marl.errors import UserError
from marl.players.seating import describe
from marl.playing.controls import Controls, Hand
from marl.playing.seats import take_seat
from marl.playing.settings import PlaySettings
from marl.playing.ui import choose_ui
from marl.rollouts.episodes import Episodes
from marl.rollouts.stepper import GameStepper

ONLY = np.zeros(1, int)
VERDICTS = {1: "won", 0: "drew", -1: "lost"}
MOST_NUMBERS_SHOWN = 200
MOST_PAYOFF_ROWS = 10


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
    """The games that one person plays. `start` an episode, and `step` it while it is `live`.

    Attributes:
        agent: The person's.
        players: Who plays each of the others.
        ui: Where it is shown. Never auto.
        pictured: That shows the game's `picture`.
        returns: Each agent's, so far in this episode.
        finished: The episodes that were played to their end.
        under_way: The person has moved in an episode that has not ended.
    """

    def __init__(self, settings: PlaySettings) -> None:
        match, agent = take_seat(settings)
        self.game, self.agent, self.spec = match.game, agent, match.game.spec
        self.seed = secrets.randbits(31) if settings.seed is None else settings.seed
        self.ui, render_mode = choose_ui(self.game, settings.ui)
        self.players = describe(self.spec, match.seating)
        self.controls = {one: Controls(self.game, one) for one in self.spec.agents}
        self.hand = Hand(self.controls[agent], self.spec.turn_based)
        dealing, drawing = seeds.generator(self.seed, seeds.Stream.EVALUATION).spawn(2)
        extra = {"render_mode": render_mode} if render_mode else {}
        try:
            batch = self.game.reference(1, dealing, **extra)
        except UserError:
            # The factory takes no mode, and may have chosen one itself.
            batch, extra = self.game.reference(1, dealing), {}
        assert isinstance(batch, Adapter | WrappedBatch)
        self._batch, self.fps = batch, batch.render_fps
        self.env: Any = batch.envs[0] if isinstance(batch, Adapter) else batch.inner
        mode = render_mode if extra else getattr(self.env, "render_mode", None)
        self.pictured = mode == render_mode == "rgb_array"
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

    def picture(self) -> np.ndarray:
        """Uint8 [height, width, 3]."""
        if (frame := self._batch.render(0)) is None:
            raise UserError(f"{self.game.name} draws no picture. Add ui=terminal.")
        in_shares = frame.dtype.kind in "fb" and frame.max() <= 1
        colours = np.atleast_3d(frame * 255 if in_shares else frame)[..., :3]
        return np.broadcast_to(colours, (*frame.shape[:2], 3)).astype(np.uint8)

    def board(self) -> Board | None:
        board = self.controls[self.agent].board
        with GameCode(self.game.name):
            return None if board is None else board(self.env, self.agent)

    def text(self) -> str | None:
        """The position, if the game can write it."""
        with GameCode(self.game.name):
            if (text := self.controls[self.agent].text) is not None:
                return text(self.env, self.agent)
            ansi = getattr(self.env, "render_mode", None) == "ansi"
            return str(self.env.render()) if ansi else None

    def seen(self) -> str:
        """What a policy would see on this turn. A matrix game has nothing to see."""
        seen = self._batch.observations[self._column][0]
        if self.game.plugin.payoffs is not None:
            return ""
        if seen.size > MOST_NUMBERS_SHOWN:
            return f"The game has no board as text, and you would see {seen.size:,} numbers."
        return f"You see {np.array2string(seen.ravel(), precision=2, suppress_small=True)}"

    def payoffs(self) -> list[list[str]]:
        """A matrix game's table with the person as its rows, unless the moves' names say it all."""
        plugin = self.game.plugin
        if plugin.payoffs is None or plugin.action_names is not None:
            return []
        tables = plugin.payoffs(**self.game.arguments())
        if self._column:
            tables = tables[::-1].transpose(0, 2, 1)
        if max(tables.shape) > MOST_PAYOFF_ROWS:
            return []
        rows = [["", *map(str, range(tables.shape[2]))]]
        for move, (mine, theirs) in enumerate(zip(*tables, strict=True)):
            rows.append([str(move), *(f"{a:g}, {b:g}" for a, b in zip(mine, theirs, strict=True))])
        return rows

    def told(self, step: Step) -> str:
        """A step's moves in words, the person's first."""
        return "  ".join(
            f"You play {move}." if agent == self.agent else f"{agent} plays {move}."
            for agent, move in sorted(step.moves.items(), key=lambda one: one[0] != self.agent)
        )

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
