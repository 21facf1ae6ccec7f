"""A run's evaluation on the reference env: in this process, or on RLlib's evaluation runners."""

from typing import Any

import numpy as np

from marl.players.manner import manners
from marl.players.seating import Seating
from marl.rllib.remote_episode_runner import SharedPlay
from marl.rllib.results import env_runner_results, episode_metrics
from marl.rollouts.episode_runner import SEED_OFFSET, EpisodeRunner, EvaluationRequest
from marl.rollouts.episodes import CUT_SHORT
from marl.rollouts.score import score_of, scored_matches
from marl.run_spec import RunSpec


def request_for(config: Any, seating: Seating) -> EvaluationRequest:
    """Every evaluation of a run deals the same games, so that their scores can be compared."""
    settings = config.run_spec.config
    return EvaluationRequest(
        seating,
        config.evaluation_duration,
        settings.seed + SEED_OFFSET,
        settings.evaluation.max_episode_steps,
    )


class Evaluation:
    """One evaluation of some learners: together, and each team against the fixed rivals.

    Attributes:
        together: The learners with each other and the frozen players.
    """

    def __init__(self, config: Any, learners: Seating, runner: EpisodeRunner, group: Any) -> None:
        self._run_spec: RunSpec = config.run_spec
        frozen, rivals = config.players.frozen, config.players.rivals
        self.together: Seating = [*frozen, *learners]
        self._manners = list(manners(learners).values())
        self._matches = scored_matches(self._run_spec.game.spec, learners, frozen, rivals)
        first = request_for(config, self.together)
        # With nobody else to meet, the one match is that of the learners together.
        requests = [first, *(request_for(config, m.seating) for m in self._matches if rivals)]
        seconds = self._run_spec.config.resources.runner_timeout_seconds
        work = [(request, runner.rounds(request)) for request in requests]
        self._play = SharedPlay(runner, work, group, seconds)

    def done(self) -> bool:
        return self._play.done()

    def result(self) -> dict[str, Any]:
        """RLlib's keys for the learners together, and under "marl", marl's metrics."""
        spec = self._run_spec.game.spec
        together, *against = self._play.result()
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
