"""A run's evaluation on the reference env: in this process, or on RLlib's evaluation runners."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import ray

from marl.players.manner import manners
from marl.players.seating import Seating
from marl.rllib.env_runner import StatelessRunner
from marl.rllib.remote_calls import RemoteCall
from marl.rllib.results import env_runner_results, episode_metrics
from marl.rollouts.episode_runner import (
    SEED_OFFSET,
    EpisodeRunner,
    EvaluationRequest,
    count_cut_short,
)
from marl.rollouts.episodes import CUT_SHORT, Episodes, concatenate
from marl.rollouts.score import score_of, scored_matches
from marl.run_spec import RunSpec

# A request's place in a list of them, and one of its rounds.
Round = tuple[int, int]


def request_for(config: Any, seating: Seating) -> EvaluationRequest:
    """Every evaluation of a run deals the same games, so that their scores can be compared."""
    settings = config.run_spec.config
    return EvaluationRequest(
        seating,
        config.evaluation_duration,
        settings.seed + SEED_OFFSET,
        settings.evaluation.max_episode_steps,
    )


class EvaluationRunner(StatelessRunner):
    """The remote runner that plays its share of an evaluation's rounds."""

    @cached_property
    def _runner(self) -> EpisodeRunner:
        return EpisodeRunner(self.config.run_spec.game)

    def sample(
        self, *, requests: Sequence[EvaluationRequest], rounds: Sequence[Round], **kwargs: Any
    ) -> dict[Round, Episodes]:
        own = rounds[self.worker_index - 1 :: self.num_workers]
        return {(place, index): self._runner.play(requests[place], [index]) for place, index in own}

    def stop(self) -> None:
        if "_runner" in vars(self):
            self._runner.close()


class Evaluation:
    """One evaluation of some learners: together, and each team against the fixed rivals.

    The remote runners of `group` start on it at once. `runner` plays whatever they do not, and as
    each round has its own seed, the result is the same wherever it is played.

    Attributes:
        together: The learners with each other and the frozen players.
    """

    def __init__(self, config: Any, learners: Seating, runner: EpisodeRunner, group: Any) -> None:
        self._run_spec: RunSpec = config.run_spec
        self._runner = runner
        frozen, rivals = config.players.frozen, config.players.rivals
        self.together: Seating = [*frozen, *learners]
        self._manners = list(manners(learners).values())
        self._matches = scored_matches(self._run_spec.game.spec, learners, frozen, rivals)
        first = request_for(config, self.together)
        # With nobody else to meet, the one match is that of the learners together.
        self._requests = [first, *(request_for(config, m.seating) for m in self._matches if rivals)]
        self._remote: RemoteCall | None = None
        if runners := config.evaluation_num_env_runners:
            rounds = [
                (place, index)
                for place, request in enumerate(self._requests)
                for index in runner.rounds(request)
            ]
            self._remote = RemoteCall(
                group, EvaluationRunner.sample, requests=ray.put(self._requests), rounds=rounds
            )
            longest = runner.batches(first) if runner.in_order(first) else 1
            timeout = self._run_spec.config.resources.runner_timeout_seconds
            self._timeout = timeout * math.ceil(len(rounds) / runners) * longest

    def done(self) -> bool:
        return self._remote is None or self._remote.done()

    def result(self) -> dict[str, Any]:
        """RLlib's keys for the learners together, and under "marl", marl's metrics."""
        spec = self._run_spec.game.spec
        shares = self._remote.answers(self._timeout).values() if self._remote else ()
        played = {key: episodes for share in shares for key, episodes in share.items()}
        together, *against = (self._finish(place, played) for place in range(len(self._requests)))
        scored = list(zip(self._matches, against or [together] * len(self._matches), strict=True))
        metrics = episode_metrics(spec, together, "evaluation/")
        for match, episodes in scored if against else ():
            metrics[f"evaluation/against/{match.side}"] = match.mean_return(spec, episodes)
        metrics["evaluation/greedy"] = self._manners.count("greedy") / len(self._manners)
        cut = [part.metrics[CUT_SHORT] for part in (together, *against)]
        metrics[f"evaluation/{CUT_SHORT}"] = float(np.mean(cut))
        counts = {
            "num_episodes": len(together),
            "num_env_steps_sampled": int(together.lengths.sum()),
        }
        return {
            "env_runners": env_runner_results(self._run_spec, together) | counts,
            "marl": metrics | {"evaluation/score": score_of(spec, scored)},
        }

    def _finish(self, place: int, played: Mapping[Round, Episodes]) -> Episodes:
        request = self._requests[place]
        parts = [
            played[place, index]
            if (place, index) in played
            else self._runner.play(request, [index])
            for index in self._runner.rounds(request)
        ]
        episodes = concatenate(parts, len(self._run_spec.game.spec.agents))
        count_cut_short(episodes)
        return episodes
