"""A run's evaluation on the reference env: in this process, or on RLlib's evaluation runners."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from marl.players.manner import made_greedy, manners
from marl.players.seating import Seating
from marl.players.trained import Trained
from marl.rllib.remote_episode_runner import SharedPlay
from marl.rllib.results import Metrics, env_runner_results, episode_metrics
from marl.rollouts.episode_runner import EpisodeRunner, EvaluationRequest
from marl.rollouts.episodes import CUT_SHORT, Episodes
from marl.rollouts.partners import with_partners
from marl.rollouts.score import score_of, scored_matches
from marl.rollouts.tasks import Lineup, Task
from marl.run_spec import RunSpec


def runners_for(run_spec: RunSpec) -> dict[Task, EpisodeRunner]:
    """The run's own evaluation comes first."""
    tasks = [Task(run_spec, name) for name in (None, *run_spec.config.evaluation.tasks)]
    return {task: EpisodeRunner(task.game, task.settings.reference) for task in tasks}


class Matches:
    """Some learners on one task: together, and each team against the fixed rivals or with partners.

    Attributes:
        requests: The first has the learners with each other and the frozen players.
    """

    def __init__(
        self, config: Any, task: Task, learners: Seating, partners: Sequence[Trained] = ()
    ) -> None:
        self._task, settings, players = task, task.settings, config.players
        learners = made_greedy(learners) if settings.greedy else learners
        named = players.tasks.get(task.name, ())
        seats = task.lineup(Lineup(learners, players.frozen, players.rivals), named)
        self._manners = list(manners(seats.learners).values())
        self._matches = scored_matches(task.game.spec, seats.learners, seats.frozen, seats.rivals)
        # As in `marl evaluate`, the held-out partners belong to the run's own game and table.
        kept = () if settings.env or named else partners
        partners = [replace(one, greedy=bool(settings.greedy)) for one in kept]
        self._relation = "with" if partners else "against"
        if partners:
            self._matches = with_partners(self._matches[0], config.run_spec.learners, partners)
        # With nobody else to meet, the one match is that of the learners together.
        seatings: list[Seating] = [[*seats.frozen, *seats.learners]]
        seatings += [match.seating for match in self._matches if seats.rivals or partners]
        assert settings.seed is not None
        episodes, cap = settings.episodes or config.evaluation_duration, settings.max_episode_steps
        self.requests = [EvaluationRequest(one, episodes, settings.seed, cap) for one in seatings]

    def metrics(self, played: Iterator[Episodes]) -> Metrics:
        """Takes the episodes of its own requests."""
        spec = self._task.game.spec
        together, *against = islice(played, len(self.requests))
        scored = list(zip(self._matches, against or [together] * len(self._matches), strict=True))
        metrics = episode_metrics(spec, together)
        for match, episodes in scored if against else ():
            metrics[f"{self._relation}/{match.side}"] = match.mean_return(spec, episodes)
        metrics["greedy"] = self._manners.count("greedy") / len(self._manners)
        metrics[CUT_SHORT] = float(
            np.mean([one.metrics[CUT_SHORT] for one in (together, *against)])
        )
        metrics["score"] = score_of(spec, scored)
        return {self._task.prefix + name: value for name, value in metrics.items()}


class Evaluation:
    """One evaluation of some learners, on the run's own game and on each of its tasks.

    Attributes:
        together: The learners with each other and the frozen players, in the run's own game.
    """

    def __init__(
        self,
        config: Any,
        learners: Seating,
        runners: Mapping[Task, EpisodeRunner],
        group: Any,
        partners: Sequence[Trained],
    ) -> None:
        self._run_spec: RunSpec = config.run_spec
        self._each = [Matches(config, task, learners, partners) for task in runners]
        self.together = self._each[0].requests[0].seating
        work = [
            (runner, request, runner.rounds(request))
            for runner, matches in zip(runners.values(), self._each, strict=True)
            for request in matches.requests
        ]
        seconds = self._run_spec.config.resources.runner_timeout_seconds
        self._play = SharedPlay(work, group, seconds)

    def done(self) -> bool:
        return self._play.done()

    def result(self) -> dict[str, Any]:
        """RLlib's keys for the learners together, and under "marl", marl's metrics."""
        results, metrics = self._play.result(), dict[str, float]()
        together, played = results[0], iter(results)
        for matches in self._each:
            metrics |= matches.metrics(played)
        counts = {
            "num_episodes": len(together),
            "num_env_steps_sampled": int(together.lengths.sum()),
        }
        return {
            "env_runners": env_runner_results(self._run_spec, together) | counts,
            "marl": metrics,
        }
