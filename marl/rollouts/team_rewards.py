"""What agents learn from where a team's reward is asked for, also after they have left."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from marl.envs.batched import BatchedEnv
from marl.envs.faults import Faults
from marl.envs.late_pay import Absences, refuse_late_pay
from marl.envs.teams import RULES, follows, how_to_set, listed
from marl.errors import DeadEnd

# What an algorithm learns from, if `env.reward` is "own": each agent's reward, or its team's mean.
Reward = Literal["own", "team"]


@dataclass(frozen=True)
class Sharing:
    """Learners that are paid their team's reward, as columns of the game's agents.

    Attributes:
        learners: One algorithm trains them, so the values of those who stay can stand in for what
            a leaver goes on to earn.
        team: All its agents, the frozen ones too. The absent count as 0.
        mean: They get the team's mean, and not its sum.
        gamma: Their discount.
    """

    learners: list[int]
    team: list[int]
    mean: bool
    gamma: float


class TeamRewards:
    """The rewards that are learned from in one batch of games: by default, each agent's own.

    In a turn-based game a leaver's last move collects its team's rewards itself, so they are
    discounted here: once for each round of its teammates' moves.
    """

    def __init__(
        self,
        sharing: Sequence[Sharing] = (),
        relied_on_by: str | None = None,
        frozen: Sequence[int] = (),
        faults: Faults | None = None,
    ) -> None:
        """`relied_on_by` names what would learn wrongly if an exact rule of teams did not hold.

        `faults` is told of a reward that no move can take, unless it is for a `frozen` column.
        """
        self._frozen, self._faults = list(frozen), faults or Faults()
        self._absences: Absences | None = None
        self._sharing, self._relied_on_by = sharing, relied_on_by
        self._discounts: np.ndarray | float = 1.0
        self._left: np.ndarray | bool = False

    def before_step(self, env: BatchedEnv) -> None:
        self._absences = self._absences or Absences(env)
        self._absences.begin_step()
        if self._sharing and env.spec.turn_based:
            self._left = self._left & ~env.alive
            self._discounts = discounts = np.where(self._left, self._discounts, 1.0)
            for one in self._sharing:
                moving, alive = (flags[:, one.team].sum(1) for flags in (env.acting, env.alive))
                decay = one.gamma ** (moving / alive.clip(min=1))[:, None]
                discounts[:, one.learners] *= np.where(self._left[:, one.learners], decay, 1)

    def credit(self, env: BatchedEnv, learning: np.ndarray | bool = True) -> np.ndarray:
        """[B, A]: what the agents learn from in the step that was just played.

        `learning` [B, A] is false where another player has a learner's seat for this episode.
        """
        self._require_rule(env)
        self._require_takers(env)
        if not self._sharing:
            return env.training_rewards
        credited = env.training_rewards.astype(float)
        for one in self._sharing:
            total = env.training_rewards[:, one.team].sum(1, keepdims=True, dtype=float)
            credited[:, one.learners] = total / len(one.team) if one.mean else total
        if env.spec.turn_based:
            self._left = self._left | env.terminated
            self._require_no_cut(env, self._left)
            self._left = self._left & ~env.done[:, None]
        elif env.terminated.any():
            self._require_heirs(env, learning)
        return credited * self._discounts

    def abandon(self, rows: np.ndarray) -> None:
        """These copies start again, in the middle of their episodes."""
        if self._absences is not None:
            self._absences.restart(rows)

    def survived(self, in_play: np.ndarray) -> np.ndarray:
        """Bool [B, A]: the agent shares the reward of a team that has somebody `in_play`."""
        found = np.zeros_like(in_play)
        for one in self._sharing:
            found[:, one.learners] = in_play[:, one.team].any(1, keepdims=True)
        return found

    def _require_rule(self, env: BatchedEnv) -> None:
        spec = env.spec
        if self._relied_on_by is None or spec.team_source not in RULES:
            return
        if not (kept := follows(spec.team_source, env.rewards)).all():
            paid = [f"{reward:g}" for reward in env.rewards[kept.argmin()]]
            raise DeadEnd(
                f"{self._relied_on_by} relies on what random play showed of {spec.name}, that "
                f"{RULES[spec.team_source]}. A step has now paid {listed(paid)}.\n"
                f"{how_to_set(spec)} A new run with warm_start=RUN keeps what was learned."
            )

    def _require_takers(self, env: BatchedEnv) -> None:
        assert self._absences is not None
        if (step := self._absences.end_step()).away.any():
            step.away[:, self._frozen] = False
            refuse_late_pay(env.spec, step, [one.team for one in self._sharing], self._faults)

    def _require_heirs(self, env: BatchedEnv, learning: np.ndarray | bool) -> None:
        in_play = env.alive & ~env.done[:, None] | env.truncated & ~env.terminated
        left, heirs = env.terminated & learning, in_play & learning
        for one in self._sharing:
            orphans = left[:, one.learners] & in_play[:, one.team].any(1, keepdims=True)
            orphans &= ~heirs[:, one.learners].any(1, keepdims=True)
            if orphans.any():
                raise DeadEnd(
                    f"{_first(env, one, orphans)} has left, and nothing can estimate what its team "
                    "goes on to earn: the teammates in play are frozen, or have another algorithm "
                    "or one of RLlib's.\nTrain the whole team with one algorithm such as mappo, "
                    "or part it with env.teams, or use ippo or iql with env.reward=own."
                )

    def _require_no_cut(self, env: BatchedEnv, left: np.ndarray) -> None:
        cut, staying = env.truncated & ~env.terminated, env.alive & ~env.done[:, None]
        for one in self._sharing if cut.any() else ():
            team_cut = cut[:, one.team].any(1) & ~staying[:, one.team].any(1)
            if (orphans := left[:, one.learners] & np.expand_dims(team_cut, 1)).any():
                raise DeadEnd(
                    f"{_first(env, one, orphans)} has left a turn-based game, and nothing can "
                    "estimate what its team would have earned after the time limit. "
                    "Set env.time_limit=end, or env.reward=own."
                )


def _first(env: BatchedEnv, sharing: Sharing, found: np.ndarray) -> str:
    return env.spec.agents[sharing.learners[found.any(0).argmax()]]
