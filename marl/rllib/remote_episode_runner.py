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

# Requests, each with the rounds that are wanted of it.
Work = Sequence[tuple[EvaluationRequest, Sequence[int]]]
# A long list of requests goes out in parts of so many for each runner, so that its progress shows.
REQUESTS_EACH = 8


class SharedPlay:
    """Some rounds, on which the `EvaluationRunner`s of an EnvRunnerGroup start at once.

    `runner` plays whatever they do not, and as each round has its own seed, the result is the same
    wherever it is played. `seconds` is how long a remote runner may take over a full round.
    """

    def __init__(self, runner: EpisodeRunner, work: Work, group: Any, seconds: float) -> None:
        self._runner, self._work = runner, work
        self._remote: RemoteCall | None = None
        if group is not None and (runners := group.num_remote_env_runners()):
            import ray

            group.probe_unhealthy_env_runners()
            shared = ray.put((runner.game, runner.reference, runner.carry_overs, work))
            self._remote = RemoteCall(group, lambda one, task: one.sample(task=task), task=shared)
            longest = max(runner.batches(one) if runner.in_order(one) else 1 for one, _ in work)
            rounds = sum(len(rounds) for _, rounds in work)
            self._timeout = seconds * math.ceil(rounds / runners) * longest

    def done(self) -> bool:
        return self._remote is None or self._remote.done()

    def result(self) -> list[Episodes]:
        """The episodes of each request."""
        shares = self._remote.answers(self._timeout).values() if self._remote else ()
        played = {key: episodes for share in shares for key, episodes in share.items()}
        results = []
        for place, (request, rounds) in enumerate(self._work):
            parts = [
                played[place, index]
                if (place, index) in played
                else EpisodeRunner.play(self._runner, request, [index])
                for index in rounds
            ]
            results.append(concatenate(parts, len(self._runner.game.spec.agents)))
            count_cut_short(results[-1])
        return results


class RemoteEpisodeRunner(EpisodeRunner):
    """Has evaluation runners of its own, for a command that trains nothing."""

    def __init__(self, game: Game, reference: bool, runners: int, address: str | None) -> None:
        super().__init__(game, reference)
        require_cores(runners, 0, address)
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
        work = [(request, self.rounds(request) if rounds is None else rounds)]
        return SharedPlay(self, work, self._group, math.inf).result()[0]

    def play_all(self, requests: Sequence[EvaluationRequest]) -> Iterator[Episodes]:
        stride = REQUESTS_EACH * self._group.num_remote_env_runners()
        for start in range(0, len(requests), stride):
            work = [(one, self.rounds(one)) for one in requests[start : start + stride]]
            yield from SharedPlay(self, work, self._group, math.inf).result()

    def close(self) -> None:
        stop_runners(self._group)
        super().close()


def episode_runner_for(
    game: Game, reference: bool, runners: int, address: str | None
) -> EpisodeRunner:
    if runners:
        return RemoteEpisodeRunner(game, reference, runners, address)
    return EpisodeRunner(game, reference)
