"""The outcomes of finished episodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from marl.envs.adapters.info import FINAL, ZeroIfUnset
from marl.envs.spec import GameSpec, Partition

# The metric that is 1 for an episode that an evaluation ended at its cap, and otherwise 0.
CUT_SHORT = "cut_short"


@dataclass(frozen=True)
class Episodes:
    """K episodes.

    Attributes:
        returns: [K, A] sums of raw rewards.
        lengths: [K] env steps.
        tags: [K] the tag of the seating's option that was drawn, or -1.
        metrics: The game's own metrics, [K] each, NaN where an episode gave none.
        zero_if_unset: The flags and sums among them, which other episodes lack only if they are 0.
        paid: The columns of the agents who have had a training reward, in these copies so far.
    """

    returns: np.ndarray
    lengths: np.ndarray
    tags: np.ndarray
    metrics: dict[str, np.ndarray]
    zero_if_unset: frozenset[str] = frozenset()
    paid: frozenset[int] = frozenset()

    def with_metrics(self, given: Mapping[str, np.ndarray]) -> "Episodes":
        """With more, as `BatchedEnv.metrics` gives them."""
        zero = {
            name
            for name, values in given.items()
            if isinstance(values, ZeroIfUnset) or np.asarray(values).dtype == bool
        }
        metrics = self.metrics | {name: np.array(values, float) for name, values in given.items()}
        return replace(self, metrics=metrics, zero_if_unset=self.zero_if_unset | zero)

    def __len__(self) -> int:
        return len(self.lengths)

    def take(self, rows: np.ndarray) -> "Episodes":
        metrics = {name: values[rows] for name, values in self.metrics.items()}
        return Episodes(
            self.returns[rows], self.lengths[rows], self.tags[rows], metrics, self.zero_if_unset
        )

    def mean_return(self, game: GameSpec, agents: Sequence[str]) -> np.ndarray:
        """[K]: the mean over some agents."""
        return self.returns[:, [game.agents.index(agent) for agent in agents]].mean(axis=1)

    def lead(self, game: GameSpec, agents: Sequence[str]) -> np.ndarray:
        """[K]: how far some agents are ahead of the best team among the rest.

        By the plugin's `score/AGENT` metrics if it gives them, and otherwise by return. It is NaN
        in an episode that was cut short, which nobody has won or lost.
        """
        scores = self.returns
        if all(f"score/{agent}" in self.metrics for agent in game.agents):
            scores = np.stack([self.metrics[f"score/{agent}"] for agent in game.agents], axis=1)
        sides = [agents, *([a for a in team if a not in agents] for team in game.teams.values())]
        means = [
            scores[:, [game.agents.index(agent) for agent in side]].mean(axis=1)
            for side in sides
            if side
        ]
        lead = margin(means[0], np.max(means[1:], axis=0))
        return np.where(self.metrics.get(CUT_SHORT, 0) > 0, np.nan, lead)


def margin(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """0 for returns that differ only by rounding, as the same rewards in another order do."""
    return np.where(np.isclose(own, other, rtol=1e-12, atol=1e-12), 0, own - other)


def reported_teams(game: GameSpec) -> Partition:
    """Whose mean returns are shown together: the teams, or the groups if those are not known."""
    return game.teams if game.teams_known else game.groups


def concatenate(parts: Sequence[Episodes], agents: int) -> Episodes:
    empty = Episodes(np.zeros((0, agents)), np.zeros(0, int), np.zeros(0, int), {})
    parts = [empty, *parts]
    names = dict.fromkeys(name for part in parts for name in part.metrics)
    zero = frozenset[str]().union(*(part.zero_if_unset for part in parts))

    def column(part: Episodes, name: str) -> np.ndarray:
        # Where nobody left early, the last report is that of every agent.
        found = part.metrics.get(name, part.metrics.get(name.removesuffix(FINAL)))
        return np.full(len(part), 0.0 if name in zero else np.nan) if found is None else found

    return Episodes(
        np.concatenate([part.returns for part in parts]),
        np.concatenate([part.lengths for part in parts]),
        np.concatenate([part.tags for part in parts]),
        {name: np.concatenate([column(part, name) for part in parts]) for name in names},
        zero,
        paid=frozenset[int]().union(*(part.paid for part in parts)),
    )
