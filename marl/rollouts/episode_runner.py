"""Plays an exact number of whole episodes, with every seat filled."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from marl import host, seeds
from marl.envs.batched import BatchedEnv
from marl.envs.game import Game
from marl.envs.spaces import is_picture
from marl.errors import GameError, notice
from marl.players.seating import Seating
from marl.rollouts.carry_over import CarryOver, examine
from marl.rollouts.episodes import CUT_SHORT, Episodes, concatenate
from marl.rollouts.stepper import GameStepper

# Added to a run's seed, so that `marl evaluate` with its default seed plays fresh episodes.
SEED_OFFSET = 1_000_000
# Is called at the start of a round and after every step. It ends the round by returning False, and
# all the rounds by raising.
StepWatcher = Callable[[GameStepper], bool]


@dataclass(frozen=True)
class EvaluationRequest:
    """Episodes to be played. The same seed deals the same games to any seating.

    An episode is cut short after `max_steps`, by default the game's own cap, and counts with the
    return and the metrics that it has by then.
    """

    seating: Seating
    episodes: int
    seed: int
    max_steps: int | None = None


class EpisodeRunner:
    """Plays evaluations in rounds, in which each copy of the game plays one episode to its end.

    So short episodes are not favoured, and as each round has its own seed, the result does not
    depend on which process plays it. That needs episodes that their seeds decide. Unless a game is
    known to have those, a request is one round, in which a new env plays them one after another.

    Attributes:
        watch: Sees every step that is played in this process.
        carry_overs: What was found, for each cap on the steps. Remote runners are told it.
        make_reference: From a size and a generator to a batch of reference envs.
        round_size: The most episodes of a round, unless they are played in order.
    """

    def __init__(self, game: Game, reference: bool = True) -> None:
        self.game, self.reference = game, reference
        self.watch: StepWatcher | None = None
        self.make_reference: Callable[[int, np.random.Generator], BatchedEnv] = game.reference
        self._batched = (not reference or game.plugin.make is None) and game.vectorized
        self._env: BatchedEnv | None = None
        self.carry_overs: dict[int, CarryOver] = {}
        shapes = [codec.shape for codec in game.spec.observation_codecs.values()]
        pictures = any(map(is_picture, shapes))
        self.round_size = 4096 if self._batched else 2 if pictures else 16

    def in_order(self, request: EvaluationRequest) -> bool:
        """Whether an episode may depend on those that its env has played before."""
        if request.episodes == 1:
            return False
        if (cap := self._cap(request)) not in self.carry_overs:
            self.carry_overs[cap] = examine(self.game, cap, request.seating)
            if self.carry_overs[cap].found:
                notice(
                    f"{self.game.name} keeps something from one episode to the next, so each "
                    "evaluation plays the first episodes of one new env, in order. If it walks "
                    "through recorded data, play enough episodes to cover that."
                )
        return self.carry_overs[cap].found or self.carry_overs[cap].unreadable

    def rounds(self, request: EvaluationRequest) -> range:
        return range(1 if self.in_order(request) else self.batches(request))

    def batches(self, request: EvaluationRequest) -> int:
        """How much work a request is, in full rounds."""
        return math.ceil(request.episodes / self.round_size)

    def play(self, request: EvaluationRequest, rounds: Sequence[int] | None = None) -> Episodes:
        """Play some of a request's rounds, by default all."""
        request = replace(request, max_steps=self._cap(request))
        if self.in_order(request):
            played = self._play_in_order(request)
        else:
            played = self._play_rounds(request, self.rounds(request) if rounds is None else rounds)
        episodes = concatenate(played, len(self.game.spec.agents))
        count_cut_short(episodes)
        return episodes

    def play_all(self, requests: Sequence[EvaluationRequest]) -> Iterator[Episodes]:
        return map(self.play, requests)

    def close(self) -> None:
        if self._env is not None:
            self._env.close()
            self._env = None

    def _cap(self, request: EvaluationRequest) -> int:
        return request.max_steps or self.game.plugin.max_episode_steps

    def _play_in_order(self, request: EvaluationRequest) -> list[Episodes]:
        rng = seeds.generator(request.seed, seeds.Stream.EVALUATION)
        with closing(self.make_reference(1, rng)) as env:
            return [play_round(env, request, i, 1, self.watch) for i in range(request.episodes)]

    def _play_rounds(self, request: EvaluationRequest, rounds: Sequence[int]) -> list[Episodes]:
        size = min(self.round_size, request.episodes)
        if self._env is None or self._env.size != size:
            self.close()
            fastest = self._batched and not self.reference
            make = self.game.batch if fastest else self.make_reference
            self._env = make(size, np.random.default_rng(0))
        env, total = self._env, request.episodes
        return [
            play_round(env, request, i, min(size, total - i * size), self.watch) for i in rounds
        ]


def count_cut_short(episodes: Episodes) -> int:
    """How many episodes reached the cap. The user is told if any did."""
    cut = episodes.metrics[CUT_SHORT] > 0 if len(episodes) else np.zeros(0, bool)
    if cut.any():
        notice(
            f"Episodes that had not ended after {episodes.lengths[cut].max():,} steps were cut "
            "short, and count with their return so far. Give the game a time limit, or raise "
            "max_episode_steps (in training, evaluation.max_episode_steps)."
        )
    return int(cut.sum())


def play_round(
    env: BatchedEnv,
    request: EvaluationRequest,
    index: int,
    count: int,
    watch: StepWatcher | None = None,
) -> Episodes:
    """One episode in each of the first `count` copies, less those that `watch` did not wait for."""
    # The number of threads can change a sum's rounding, and with it an action.
    host.use_threads(1)
    env.rng, rng = seeds.generator(request.seed, seeds.Stream.EVALUATION, index).spawn(2)
    stepper = GameStepper(env, request.seating, rng)
    stepper.start(np.arange(env.size))
    assert not stepper.learning.any(), "an evaluation fills every seat"
    # Spare copies are played too, and not counted: left alone, they would get illegal actions.
    rows = [np.zeros(0, int)]
    finished: list[Episodes] = []
    steps = 0
    while (watch is None or watch(stepper)) and stepper.live[:count].any():
        if steps == request.max_steps:
            rows.append(left := np.flatnonzero(stepper.live[:count]))
            finished.append(_cut_short(stepper, left))
            break
        ended, outcome = stepper.step()
        steps += 1
        if outcome is not None:
            rows.append(ended[ended < count])
            outcome = outcome.with_metrics({CUT_SHORT: np.zeros(len(ended))})
            finished.append(outcome.take(ended < count))
    return concatenate(finished, len(env.spec.agents)).take(np.concatenate(rows).argsort())


def _cut_short(stepper: GameStepper, rows: np.ndarray) -> Episodes:
    episodes = stepper.so_far(rows)
    try:
        episodes = episodes.with_metrics(stepper.env.metrics(rows))
    except GameError:
        notice(
            f"The metrics of {stepper.env.spec.name} raise an error in an episode that has not "
            "ended, so those that were cut short have none."
        )
    return episodes.with_metrics({CUT_SHORT: np.ones(len(rows))})
