"""An iteration's outcome as metrics: under marl's names, and under RLlib's usual keys."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from marl.envs.adapters.info import FINAL
from marl.envs.spec import GameSpec
from marl.errors import UserError
from marl.rollouts.episodes import CUT_SHORT, Episodes, reported_teams
from marl.run_spec import RunSpec

Metrics = dict[str, float]


class Diverged(UserError):
    """A loss was NaN or infinite, so the learner's weights are spoiled."""


@dataclass(frozen=True)
class Iteration:
    """One iteration's env steps, the episodes that it ended, and the learner's metrics."""

    env_steps: int
    episodes: Episodes
    metrics: Metrics


def module_id(index: int) -> str:
    """RLlib restricts a module's name, and a policy's comes from the game."""
    return f"policy_{index}"


def episode_metrics(game: GameSpec, episodes: Episodes) -> Metrics:
    """Means of raw returns and of the game's own metrics, with how many episodes gave each."""
    if not len(episodes):
        return {}
    own = {
        f"game/{name}": values[~np.isnan(values)]
        for name, values in episodes.metrics.items()
        if name != CUT_SHORT
    }
    teams = reported_teams(game)
    columns = {
        **{f"return/team/{team}": episodes.mean_return(game, a) for team, a in teams.items()},
        **{f"return/agent/{agent}": episodes.returns[:, i] for i, agent in enumerate(game.agents)},
        **own,
        "episode_length": episodes.lengths,
    }
    means = {name: float(values.mean()) for name, values in columns.items() if len(values)}
    counts = {f"{k}/episodes": len(values) for k, values in own.items() if not k.endswith(FINAL)}
    return counts | means


def env_runner_results(run_spec: RunSpec, episodes: Episodes) -> dict[str, Any]:
    """RLlib's keys for some episodes, NaN if there are none. Returns sum over learning agents."""
    agents = run_spec.game.spec.agents
    places = {agent: place for place, agent in enumerate(agents)}
    returns = episodes.returns if len(episodes) else np.full((1, len(agents)), np.nan)
    lengths = episodes.lengths if len(episodes) else np.full(1, np.nan)
    totals = returns[:, [places[agent] for agent in run_spec.learners]].sum(axis=1)
    means = returns.mean(axis=0)
    return {
        **{
            f"episode_{name}_{reduce}": float(getattr(values, reduce)())
            for name, values in (("return", totals), ("len", lengths))
            for reduce in ("mean", "min", "max")
        },
        "agent_episode_returns_mean": dict(zip(agents, means.tolist(), strict=True)),
        "module_episode_returns_mean": {
            module_id(index): float(means[[places[agent] for agent in spec.agents]].mean())
            for index, spec in enumerate(run_spec.policy_specs.values())
        },
    }


def mean_metrics(parts: Sequence[Metrics]) -> Metrics:
    """Each metric's mean over the parts that have it."""
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: float(np.mean([part[name] for part in parts if name in part])) for name in names}
