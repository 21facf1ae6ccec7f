"""Episodes as means and rates, each with a 95% interval over episodes."""

from typing import Any

import numpy as np

from marl.envs.game import Game
from marl.errors import notice
from marl.rollouts.episode_runner import count_cut_short
from marl.rollouts.episodes import CUT_SHORT, Episodes, reported_teams
from marl.stats.intervals import mean_interval, rate_interval

# Episodes that go in streaks, as recorded days do, are worth no more than this many stretches.
STRETCHES = 5


def estimate(values: np.ndarray, is_rate: bool = False) -> dict[str, Any]:
    """From one value for each episode, in the order of play."""
    known = values[~np.isnan(values)].astype(float)
    count = len(known)
    mean, low, high = rate_interval(known.sum(), count) if is_rate else mean_interval(known)
    # Neighbours are correlated by over three standard errors.
    if low < high and (off := known - mean)[1:] @ off[:-1] > 3 * (off @ off) / count**0.5:
        middle, _, end = mean_interval([part.mean() for part in np.array_split(known, STRETCHES)])
        low, high = min(low, mean - (end - middle)), max(high, mean + (end - middle))
    return {"mean": mean, "ci95": [max(low, 0.0), min(high, 1.0)] if is_rate else [low, high]}


def _metric(name: str, values: np.ndarray) -> dict[str, Any]:
    """A metric that is only ever 0 or 1 is a rate, whose interval keeps a width at the ends."""
    known = values[~np.isnan(values)]
    is_rate = not name.startswith("score/") and bool(np.isin(known, (0, 1)).all())
    return estimate(known, is_rate) | {"episodes": len(known)}


def outcomes(lead: np.ndarray) -> dict[str, Any]:
    """Win, draw and loss rates, from how far a side was ahead in each episode.

    They are shares of all episodes. Those with no lead, which were cut short, are a fourth outcome.
    """
    found, kinds = {}, {"win": lead > 0, "draw": lead == 0, "loss": lead < 0}
    for name, happened in (kinds | {"unfinished": np.isnan(lead)}).items():
        if name in kinds or happened.any():
            figure = estimate(happened, is_rate=True)
            found[name] = {"rate": figure["mean"], "ci95": figure["ci95"]}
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
        "episode_length": estimate(episodes.lengths),
    }
