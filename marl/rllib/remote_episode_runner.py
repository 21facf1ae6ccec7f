"""Plays requests on remote runners, with the results that one process would give."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from marl.config.capacity import require_cores
from marl.envs.game import Game
from marl.errors import notice
from marl.rllib import capacity, ray_start
from marl.rllib.remote_calls import reporting_errors
from marl.rollouts.episode_runner import EpisodeRunner, EvaluationRequest
from marl.rollouts.episodes import Episodes, concatenate


class RemoteEpisodeRunner(EpisodeRunner):
    """Hands each round to whichever runner is free."""

    def __init__(self, game: Game, reference: bool, runners: int, address: str | None) -> None:
        super().__init__(game, reference)
        require_cores(runners, 0, address)
        ray_start.start(address)
        import ray

        capacity.require_cluster(runners, 0)
        self._actors = [
            ray.remote(num_cpus=1)(_Runner).remote(game, reference) for _ in range(runners)
        ]

    def play(self, request: EvaluationRequest, rounds: Sequence[int] | None = None) -> Episodes:
        if self.in_order(request):
            notice(
                f"The episodes of {self.game.name} may depend on earlier ones, so one runner plays "
                "them in order. If its seed alone decides each, say EnvPlugin(seeded=True)."
            )
        return next(self._share([(request, self.rounds(request) if rounds is None else rounds)]))

    def play_all(self, requests: Sequence[EvaluationRequest]) -> Iterator[Episodes]:
        """All their rounds are queued together, so that no runner waits for a request to end."""
        return self._share([(request, self.rounds(request)) for request in requests])

    def _share(self, work: Sequence[tuple[EvaluationRequest, Sequence[int]]]) -> Iterator[Episodes]:
        import ray

        shared = [(ray.put(request), rounds) for request, rounds in work]
        played = ray.util.ActorPool(self._actors).map(
            lambda actor, task: actor.play.remote(*task),
            [(request, index) for request, rounds in shared for index in rounds],
        )
        for _, rounds in work:
            parts = []
            for part in itertools.islice(played, len(rounds)):
                if isinstance(part, Exception):
                    raise part
                parts.append(part)
            yield concatenate(parts, len(self.game.spec.agents))

    def close(self) -> None:
        import ray

        for actor in self._actors:
            ray.kill(actor)


class _Runner:
    def __init__(self, game: Game, reference: bool) -> None:
        self._game, self._reference = game, reference
        self._runner: EpisodeRunner | None = None

    def play(self, request: EvaluationRequest, index: int) -> Any:
        return reporting_errors(lambda: self._play(request, index))

    def _play(self, request: EvaluationRequest, index: int) -> Episodes:
        self._runner = self._runner or EpisodeRunner(self._game, self._reference)
        return self._runner.play(request, [index])


def episode_runner_for(
    game: Game, reference: bool, runners: int, address: str | None
) -> EpisodeRunner:
    return (
        RemoteEpisodeRunner(game, reference, runners, address)
        if runners
        else EpisodeRunner(game, reference)
    )
