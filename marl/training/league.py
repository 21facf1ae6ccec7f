"""Past snapshots as opponents: self-play, prioritised fictitious self-play, and PSRO."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from marl import seeds
from marl.checkpoints.format import Policies, Population
from marl.players.seating import Assignment, Pool, Scripted, Seating
from marl.players.trained import Trained
from marl.rollouts.episode_runner import EpisodeRunner, EvaluationRequest
from marl.rollouts.episodes import Episodes
from marl.run_spec import RunSpec
from marl.training.win_rates import MEMORY, Outcomes


def _name(env_steps: int) -> str:
    return f"snapshot_{env_steps}"


def _rivals(run_spec: RunSpec, team: Sequence[str]) -> list[str]:
    return [agent for agent in run_spec.learners if agent not in team]


def anchors(run_spec: RunSpec) -> Pool:
    """The scripted opponents of `competition.anchors`, against each team in equal parts."""
    return [
        Assignment(
            dict.fromkeys(_rivals(run_spec, team), Scripted(name)), share / len(run_spec.teams)
        )
        for name, share in run_spec.config.competition.anchors.items()
        for team in run_spec.teams.values()
    ]


class League:
    """A population of snapshots, and how often each is met.

    In an episode against the past, one team learns and a snapshot plays all the others. Arrays
    are [team, snapshot].
    """

    def __init__(
        self,
        run_spec: RunSpec,
        population: Population,
        members: Mapping[str, Policies],
        frozen: Seating,
    ) -> None:
        self._run_spec, self._settings, self._frozen = run_spec, run_spec.config.competition, frozen
        self._teams = list(run_spec.teams.values())
        self.snapshots = [Trained(name, members[name]) for name in population.snapshots]
        size = len(self.snapshots)
        rates = [population.win_rates.get(team, []) for team in run_spec.teams]
        self._win_rates = np.array(rates, float).reshape(len(self._teams), size)
        self._mixture = np.array(
            [population.mixture.get(team, []) for team in run_spec.teams], float
        )
        self._payoffs = np.array(population.payoffs or np.zeros((0, 0)), float)
        # Episodes outlast changes to the population, so a tag names a snapshot and not its place.
        self._serials = list(range(size))
        self._outcomes = Outcomes(run_spec.game.spec, self._teams)

    def add(self, policies: Policies, env_steps: int) -> None:
        """Take a snapshot, and drop one if the population is then too large."""
        self.snapshots.append(Trained(_name(env_steps), policies))
        self._serials.append(max(self._serials, default=-1) + 1)
        self._win_rates = np.column_stack([self._win_rates, np.full(len(self._teams), 0.5)])
        if self._settings.name == "psro":
            self._extend_payoffs(env_steps)
        self._mix()
        if len(self.snapshots) > self._settings.population:
            worth = {
                "self_play": np.zeros_like(self._mixture),
                "league": -self._win_rates,
                "psro": self._mixture,
            }[self._settings.name]
            self._drop(int(worth.sum(axis=0)[:-1].argmin()))
            self._mix()

    def took_one_at(self, env_steps: int) -> bool:
        return self.snapshots[-1].name == _name(env_steps)

    def opponents(self) -> Pool:
        """What is drawn from for each training episode."""
        settings, count = self._settings, len(self._teams)
        if settings.name == "psro":
            latest, weights = 0.0, self._mixture[::-1]
        else:
            # The floor lets a beaten snapshot show that it has become a threat again.
            latest, weights = settings.latest, (1 - self._win_rates) ** settings.priority + 0.01
        weights = (1 - latest) / count * weights / weights.sum(axis=1, keepdims=True)
        pool = [Assignment({}, latest)]
        for (team, index), weight in np.ndenumerate(weights):
            seats = dict.fromkeys(_rivals(self._run_spec, self._teams[team]), self.snapshots[index])
            pool.append(Assignment(seats, float(weight), self._serials[index] * count + team))
        rest = 1 - sum(settings.anchors.values())
        pool = [replace(one, weight=rest * one.weight) for one in pool]
        return [one for one in (*pool, *anchors(self._run_spec)) if one.weight > 0]

    def mixture(self) -> list[Pool]:
        """The population as a pool for each team."""
        return [
            [
                Assignment(dict.fromkeys(agents, snapshot), float(weight))
                for snapshot, weight in zip(self.snapshots, weights, strict=True)
                if weight > 0
            ]
            for agents, weights in zip(self._teams, self._mixture, strict=True)
        ]

    def observe(self, episodes: Episodes) -> dict[str, float]:
        """Update the win rates from training episodes. A draw counts as half a win."""
        metrics = {"competition/population": float(len(self.snapshots))}
        serials, teams = np.divmod(episodes.tags, len(self._teams))
        scores = self._outcomes.judge(episodes, serials, teams)
        for team, name in enumerate(self._run_spec.teams):
            own = ~np.isnan(scores) & (teams == team)
            if not own.any():
                continue
            metrics[f"competition/win_rate/{name}"] = float(scores[own].mean())
            for index, serial in enumerate(self._serials):
                if len(results := scores[own & (serials == serial)]):
                    share = len(results) / (len(results) + MEMORY)
                    rates = self._win_rates[team]
                    rates[index] += share * (results.mean() - rates[index])
        if not np.isnan(scores).all():
            metrics["competition/win_rate"] = float(np.nanmean(scores))
        return metrics

    def population(self) -> Population:
        return Population(
            [snapshot.name for snapshot in self.snapshots],
            dict(zip(self._run_spec.teams, self._mixture.tolist(), strict=True)),
            dict(zip(self._run_spec.teams, self._win_rates.tolist(), strict=True)),
            self._payoffs.tolist(),
        )

    def _mix(self) -> None:
        if self._settings.name == "psro":
            from marl.stats.equilibria import solve_zero_sum

            solution = solve_zero_sum(self._payoffs)
            self._mixture = np.stack([solution.row, solution.column])
        else:
            self._mixture = np.full(self._win_rates.shape, 1 / len(self.snapshots))

    def _drop(self, index: int) -> None:
        self._outcomes.forget(self._serials[index])
        del self.snapshots[index], self._serials[index]
        self._win_rates = np.delete(self._win_rates, index, axis=1)
        if self._payoffs.size:
            self._payoffs = np.delete(np.delete(self._payoffs, index, axis=0), index, axis=1)

    def _extend_payoffs(self, env_steps: int) -> None:
        """Half the first team's lead in return, which is its payoff in a zero-sum game."""
        run_spec, last = self._run_spec, len(self.snapshots) - 1
        self._payoffs = np.pad(self._payoffs, (0, 1))
        seed = seeds.integer(run_spec.config.seed, seeds.Stream.COMPETITION, env_steps)
        with closing(EpisodeRunner(run_spec.game, reference=False)) as runner:
            for pair in {
                pair for other in range(last + 1) for pair in ((last, other), (other, last))
            }:
                sides = [
                    [Assignment(dict.fromkeys(agents, self.snapshots[index]))]
                    for agents, index in zip(self._teams, pair, strict=True)
                ]
                request = EvaluationRequest([*self._frozen, *sides], self._settings.episodes, seed)
                played = runner.play(request)
                first, second = (
                    played.mean_return(run_spec.game.spec, a).mean() for a in self._teams
                )
                self._payoffs[pair] = (first - second) / 2
