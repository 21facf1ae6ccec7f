"""What a cross-play table says: ratings among rivals, and the cost of a stranger among partners."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from marl.evaluation.summary import estimate
from marl.evaluation.tournament.cross_play import CrossPlay
from marl.rollouts.episodes import margin
from marl.stats.ratings import bradley_terry, find_cycles, nash_average

RESAMPLES = 200


def among_rivals(names: Sequence[str], played: CrossPlay, has_winner: bool) -> dict[str, Any]:
    """Where the game names no winner, a deal is won by the higher return over all sides.

    Where it does, a game that was cut short is rated as a draw.
    """
    if has_winner:
        games = np.sign(played.leads)
        if len(games) > 2:
            games = np.concatenate([games, -games.swapaxes(1, 2)])
        margins = games.mean(axis=0)
    else:
        returns = played.returns.mean(axis=0)
        margins = margin(returns, returns.swapaxes(0, 1)) / 2
        games = np.sign(margins)[None]
    wins, draws = (games > 0).sum(axis=0), (games == 0).sum(axis=0)
    scores = (games.mean(axis=(0, 3)) + 1) / 2
    means, deals = margins.mean(axis=2), margins.shape[2]
    errors = margins.std(axis=2, ddof=1) / np.sqrt(deals) if deals > 1 else np.inf
    nash, cycles = nash_average(means), find_cycles(means, errors)
    return {
        "scores": scores.tolist(),
        "margins": means.tolist(),
        "elo": dict(zip(names, _elo(wins, draws), strict=True)),
        "nash": {
            "weights": dict(zip(names, nash.weights.tolist(), strict=True)),
            "ratings": dict(zip(names, nash.ratings.tolist(), strict=True)),
        },
        "cyclic": bool(cycles.shortest),
        "cycle": [names[index] for index in cycles.shortest],
        "cyclic_share": cycles.share,
    }


def _elo(wins: np.ndarray, draws: np.ndarray) -> list[dict[str, Any]]:
    """From counts [row, column, deal].

    The model's interval takes games as independent, but one lucky deal helps a player in many.
    Resampling whole deals sees that, but has no width for a player who always wins. So the wider
    of the two is given.
    """
    rng, deals = np.random.default_rng(0), wins.shape[2]
    fit = bradley_terry(wins.sum(axis=2), draws.sum(axis=2))
    resampled = []
    for _ in range(RESAMPLES):
        times = np.bincount(rng.integers(deals, size=deals), minlength=deals)
        resampled.append(bradley_terry(wins @ times, draws @ times).elo)
    halves = np.maximum(fit.high - fit.elo, 1.96 * np.std(resampled, axis=0))
    return [
        {"mean": elo, "ci95": [elo - half, elo + half]}
        for elo, half in zip(fit.elo.tolist(), halves.tolist(), strict=True)
    ]


def among_partners(names: Sequence[str], played: CrossPlay) -> dict[str, Any]:
    """A gap above 0 means that the players rely on conventions that the others do not share."""
    returns, count = played.together.mean(axis=0), len(names)
    alone = returns[np.arange(count), np.arange(count)]
    mixed = (returns.sum(axis=1) - alone) / (count - 1)

    def metrics(own: np.ndarray, other: np.ndarray) -> dict[str, Any]:
        return {
            "self_play": estimate(own),
            "cross_play": estimate(other),
            "gap": estimate(own - other),
        }

    partners = {name: metrics(alone[index], mixed[index]) for index, name in enumerate(names)}
    return metrics(alone.mean(axis=0), mixed.mean(axis=0)) | {"partners": partners}
