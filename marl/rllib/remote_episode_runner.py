"""Plays requests on remote runners, with the results that one process would give."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from marl.config.capacity import require_cores
from marl.envs.game import Game
from marl.errors import notice
from marl.rllib import compat, ray_start
from marl.rllib.remote_calls import RemoteCall, stop_runners
from marl.rollouts.episode_runner import EpisodeRunner, EvaluationRequest, count_cut_short
from marl.rollouts.episodes import Episodes, concatenate

# Requests, each between the runner of its game and the rounds that are wanted of it.
Work = Sequence[tuple[EpisodeRunner, EvaluationRequest, Sequence[int]]]
# A long list of requests goes out in parts of so many for each runner, so that its progress shows.
REQUESTS_EACH = 8


class SharedPlay:
    """Some rounds, on which the `EvaluationRunner`s of an EnvRunnerGroup start at once.

    This process plays whatever they do not. As each round has its own seed, the result is the same
    wherever it is played. `seconds` is how long a remote runner may take over a full round.
    """

    def __init__(self, work: Work, group: Any, seconds: float) -> None:
        self._work = work
        self._remote: RemoteCall | None = None
        if group is not None and (runners := group.num_remote_env_runners()):
            import ray

            group.probe_unhealthy_env_runners()
            own = list(dict.fromkeys(runner for runner, _, _ in work))
            games = [(runner.game, runner.reference, runner.carry_overs) for runner in own]
            shared = ray.put((games, [(own.index(runner), *rest) for runner, *rest in work]))
            self._remote = RemoteCall(group, lambda one, task: one.sample(task=task), task=shared)
            longest = max(by.batches(one) if by.in_order(one) else 1 for by, one, _ in work)
            rounds = sum(len(rounds) for _, _, rounds in work)
            self._timeout = seconds * math.ceil(rounds / runners) * longest

    def done(self) -> bool:
        return self._remote is None or self._remote.done()

    def result(self) -> list[Episodes]:
        """The episodes of each request."""
        shares = self._remote.answers(self._timeout).values() if self._remote else ()
        played = {key: episodes for share in shares for key, episodes in share.items()}
        results = []
        for place, (runner, request, rounds) in enumerate(self._work):
            parts = [
                played[place, index]
                if (place, index) in played
                else EpisodeRunner.play(runner, request, [index])
                for index in rounds
            ]
            results.append(concatenate(parts, len(runner.game.spec.agents)))
            count_cut_short(results[-1])
        return results


class RemoteEpisodeRunner(EpisodeRunner):
    """Has evaluation runners of its own, for a command that trains nothing."""

    def __init__(self, game: Game, reference: bool, runners: int, address: str | None) -> None:
        super().__init__(game, reference)
        require_cores(address, runners=runners)
        ray_start.start(address)
        ray_start.require_room(runners, 0)
        compat.import_rllib()
        from marl.rllib.env_runner import EvaluationRunner

        self._group = EvaluationRunner.group(runners)

    def play(self, request: EvaluationRequest, rounds: Sequence[int] | None = None) -> Episodes:
        if self.in_order(request):
            notice(
                f"The episodes of {self.game.name} may depend on earlier ones, so one runner plays "
                "them in order. If its seed alone decides each, say EnvPlugin(seeded=True)."
            )
        work = [(self, request, self.rounds(request) if rounds is None else rounds)]
        return SharedPlay(work, self._group, math.inf).result()[0]

    def play_all(self, requests: Sequence[EvaluationRequest]) -> Iterator[Episodes]:
        stride = REQUESTS_EACH * self._group.num_remote_env_runners()
        for start in range(0, len(requests), stride):
            work = [(self, one, self.rounds(one)) for one in requests[start : start + stride]]
            yield from SharedPlay(work, self._group, math.inf).result()

    def close(self) -> None:
        stop_runners(self._group)
        super().close()


def episode_runner_for(
    game: Game, reference: bool, runners: int, address: str | None
) -> EpisodeRunner:
    if runners:
        return RemoteEpisodeRunner(game, reference, runners, address)
    return EpisodeRunner(game, reference)
