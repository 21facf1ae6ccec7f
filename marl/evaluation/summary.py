"""Episodes as means and rates, each with a 95% interval over episodes."""

from typing import Any

import numpy as np

from marl.envs.game import Game
from marl.errors import notice
from marl.rollouts.episode_runner import count_cut_short
from marl.rollouts.episodes import CUT_SHORT, Episodes, reported_teams
from marl.stats.intervals import mean_interval, rate_interval


def estimate(values: np.ndarray) -> dict[str, Any]:
    mean, *interval = mean_interval(values[~np.isnan(values)])
    return {"mean": mean, "ci95": interval}


def _metric(name: str, values: np.ndarray) -> dict[str, Any]:
    """A metric that is only ever 0 or 1 is a rate, whose interval keeps a width at the ends."""
    known = values[~np.isnan(values)]
    if name.startswith("score/") or not np.isin(known, (0, 1)).all():
        return estimate(values) | {"episodes": len(known)}
    mean, *interval = rate_interval(known.sum(), len(known))
    return {"mean": mean, "ci95": interval, "episodes": len(known)}


def outcomes(lead: np.ndarray) -> dict[str, Any]:
    """Win, draw and loss rates, from how far a side was ahead in each episode.

    They are shares of all episodes. Those with no lead, which were cut short, are a fourth outcome.
    """
    found, kinds = {}, {"win": lead > 0, "draw": lead == 0, "loss": lead < 0}
    for name, happened in (kinds | {"unfinished": np.isnan(lead)}).items():
        if name not in kinds and not happened.any():
            continue
        rate, *interval = rate_interval(int(happened.sum()), len(lead))
        found[name] = {"rate": rate, "ci95": interval}
    return found


def all_identical(episodes: Episodes) -> bool:
    columns = np.column_stack([episodes.returns, episodes.lengths, *episodes.metrics.values()])
    return len(episodes) > 1 and np.array_equal(columns[1:], columns[:-1], equal_nan=True)


def summarise(game: Game, episodes: Episodes) -> dict[str, Any]:
    spec = game.spec
    if all_identical(episodes):
        notice(
            f"All {len(episodes)} episodes had identical results, so the intervals have no width. "
            "If they were one episode repeated, sample actions or add randomness to the game."
        )
    for name in game.config.metrics:
        if name not in episodes.metrics:
            notice(f"No episode reported {name}, which env.metrics names.")
    # Among more than two agents, those who tie may be partners.
    known = spec.teams_known or len(spec.agents) == 2
    contest = game.plugin.has_winner and len(spec.teams) > 1 and known
    return {
        "episodes": len(episodes),
        "cut_short": count_cut_short(episodes),
        "agents": {
            agent: estimate(returns) | {"returns": returns.tolist()}
            for agent, returns in zip(spec.agents, episodes.returns.T, strict=True)
        },
        "teams": {
            team: estimate(episodes.mean_return(spec, agents))
            for team, agents in reported_teams(spec).items()
        },
        "outcomes": {
            team: outcomes(episodes.lead(spec, agents))
            for team, agents in spec.teams.items()
            if contest
        },
        "metrics": {
            name: _metric(name, values)
            for name, values in episodes.metrics.items()
            if name != CUT_SHORT
        },
        "episode_length": estimate(episodes.lengths.astype(float)),
    }
