"""Plays some of an evaluation's episodes again, this time drawing them and looking inside."""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from PIL import Image

from marl.envs.game import Game
from marl.errors import GameError, UserError, notice
from marl.evaluation import video
from marl.evaluation.replay.legend import legend
from marl.evaluation.replay.tape import Tape
from marl.models.spec import ModelConfig, PolicySpec
from marl.players.trained import PolicyPlayer
from marl.rollouts.episode_runner import EpisodeRunner, EvaluationRequest
from marl.rollouts.stepper import GameStepper


@dataclass
class Episode:
    """`keys` and `policies` say who played each agent."""

    number: int
    tape: Tape
    keys: dict[str, str]
    policies: dict[str, PolicySpec]
    cut_short: bool = False


class _Enough(Exception):
    """The last episode that is wanted has ended."""


class Capture:
    """The episodes with some numbers. Each is kept as far as `room` bytes hold it.

    Attributes:
        episodes: In the order of play.
        legends: One for each agent.
    """

    def __init__(
        self,
        game: Game,
        request: EvaluationRequest,
        reference: bool,
        numbers: Collection[int],
        room: int,
    ) -> None:
        self._game, self._numbers, self._room = game, numbers, room
        self._cap = request.max_steps or game.plugin.max_episode_steps
        self.episodes: list[Episode] = []
        self.legends: list[dict[str, Any]] = []
        self._open: dict[int, Episode] = {}
        self._stepper: GameStepper | None = None
        self._draws = True
        with contextlib.closing(EpisodeRunner(game, reference)) as runner:
            runner.watch, runner.make_reference = self._watch, partial(video.drawing_batch, game)
            size = 1 if runner.in_order(request) else runner.round_size
            # Episodes that depend on earlier ones are reached only by playing those too.
            rounds = sorted({number // size for number in numbers})
            played = range(request.episodes) if runner.in_order(request) else rounds
            self._firsts: Iterator[int] = (index * size for index in played)
            with contextlib.suppress(_Enough):
                runner.play(request, rounds)

    def _watch(self, stepper: GameStepper) -> bool:
        if stepper is not self._stepper:
            self._stepper = stepper
            self._begin(stepper, next(self._firsts))
        elif self._open:
            decisions = stepper.decisions()
            for episode in self._open.values():
                episode.tape.after_step(stepper, decisions)
        for row, episode in list(self._open.items()):
            tape = episode.tape
            tape.before_step(stepper, None if tape.full else self._picture(stepper, row))
            if not stepper.live[row] or tape.length == self._cap:
                episode.cut_short = bool(stepper.live[row])
                tape.finish()
                self.episodes.append(self._open.pop(row))
        if len(self.episodes) == len(self._numbers):
            self.episodes.sort(key=lambda episode: episode.number)
            raise _Enough
        if self._open:
            stepper.inspect()
        return True

    def _begin(self, stepper: GameStepper, first: int) -> None:
        game = self._game
        for row in (n - first for n in self._numbers if 0 <= n - first < stepper.env.size):
            players = stepper.opponents(row).items()
            policies = {a: p.policy.policy_spec for a, p in players if isinstance(p, PolicyPlayer)}
            tape = Tape(game.spec, row, self._room)
            self._open[row] = Episode(first + row, tape, stepper.keys(row), policies)
            for agent in game.spec.agents[len(self.legends) :]:
                model = policies[agent].model if agent in policies else ModelConfig("auto")
                self.legends.append(legend(game, stepper.env, agent, model))

    def _picture(self, stepper: GameStepper, row: int) -> Image.Image | None:
        try:
            return video.picture(self._game, stepper.env, row) if self._draws else None
        except UserError:
            pass
        except GameError as error:
            # Many games cannot draw once their agents are gone.
            if not stepper.live[row]:
                return None
            notice(f"The replay lacks pictures, as render() raised: {video.cause(error)}")
        self._draws = False
        return None
