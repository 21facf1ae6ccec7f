"""A short spell of random play, from which marl learns what a game's spaces do not say."""

import math
import time

import numpy as np

from marl.envs.batched import BatchedEnv
from marl.envs.faults import Breach, Faults
from marl.envs.late_pay import Absences, Attendance
from marl.envs.opponent import RandomPlayer, Seat, Turn
from marl.envs.teams import exact_rule
from marl.errors import GameError

STEPS = 80
# It plays on, up to this many times as long, until an episode has ended. To try the exact rules of
# teams, it also plays on until none holds, or the rewards have changed often enough.
PATIENCE = 15
ENOUGH_REWARDS = 20
ENOUGH_EPISODES = 40
# Games with large observations are slow, and get fewer steps. The clock is only a last resort,
# as it makes the outcome depend on the machine.
NUMBERS_OBSERVED = 2_000_000
FEWEST_STEPS = 20
MOST_SECONDS = 20
MORE_STARTS = 6
ONLY_ROW = np.arange(1)


def random_actions(batch: BatchedEnv, rng: np.random.Generator) -> list[np.ndarray]:
    """A legal action for every agent in every copy."""
    rows = np.arange(batch.size)
    return [
        RandomPlayer(Seat(batch.spec, agent, batch.size, rng)).act(
            Turn(rows, batch.observations[column], batch.rewards[:, column], batch.legal[column])
        )
        for column, agent in enumerate(batch.spec.agents)
    ]


class Probe:
    """T random steps of a batch of one copy, at least `steps` if given, and K whole episodes.

    Attributes:
        rewards: [T, A], raw.
        attendance: Who was there for each step's training rewards.
        lengths: [K].
        paid: Bool [A]. Who had a training reward that was not 0.
        acted, chose: Bool [A]. Who had a turn, and who had one with more than one legal action.
        saw_change: Bool [A]. Whose observation or mask was not the same in all its turns.
        waited: At some time, a living agent did not act.
        left_early: At some time, an agent was terminated in an episode that went on.
        unused_state: How `state()` failed, if it did.
    """

    def __init__(
        self, batch: BatchedEnv, faults: Faults, steps: int | None, for_teams: bool
    ) -> None:
        agents = len(batch.spec.agents)
        self.paid, self.acted, self.chose, self.saw_change = np.zeros((4, agents), bool)
        self.waited = self.left_early = False
        self.unused_state: str | None = None
        self._first_shown: dict[int, bytes] = {}

        observed = sum(math.prod(codec.shape) for codec in batch.spec.observation_codecs.values())
        affordable = max(FEWEST_STEPS, NUMBERS_OBSERVED // max(observed, 1))
        fewest = steps or min(STEPS, affordable)
        most = max(fewest, min(STEPS * PATIENCE, affordable * (PATIENCE if for_teams else 1)))
        deadline = time.monotonic() + MOST_SECONDS

        rng, absences = batch.rng.spawn(1)[0], Absences(batch)
        rewards: list[np.ndarray] = []
        attended, ends, news = [], [0], 0
        batch.reset(ONLY_ROW)
        while len(rewards) < most:
            unsettled = (for_teams and news < ENOUGH_REWARDS) or (steps and not self.paid.all())
            if len(rewards) >= fewest and len(ends) > (ENOUGH_EPISODES if unsettled else 1):
                break
            if len(rewards) >= (steps or FEWEST_STEPS) and time.monotonic() > deadline:
                break
            self._note_turns(batch)
            self.waited |= bool((batch.alive[0] & ~batch.acting[0]).any())
            if batch.spec.state_size and self.unused_state is None:
                self.unused_state = _state_failure(batch, faults)
            absences.begin_step()
            batch.step(random_actions(batch, rng))
            _require_finite_rewards(batch)
            attended.append(absences.end_step())
            self.left_early |= bool(batch.terminated.any() and not batch.done[0])
            self.paid |= batch.training_rewards[0] != 0
            rewards.append(batch.rewards[0].astype(float))
            news += bool((rewards[-1] != rewards[max(0, len(rewards) - 2)]).any())
            if batch.done[0]:
                ends.append(len(rewards))
                for_teams &= not np.any(rewards) or exact_rule(np.array(rewards)) != "unknown"
                batch.metrics(ONLY_ROW)
                batch.reset(ONLY_ROW)
        self.rewards, self.lengths = np.array(rewards), np.diff(ends)
        self.attendance = Attendance(*map(np.concatenate, zip(*attended, strict=True)))
        # An observation may be fixed for a whole episode, such as a goal.
        for _ in range(MORE_STARTS * bool((self.acted & ~self.saw_change).any())):
            batch.reset(ONLY_ROW)
            self._note_turns(batch)

    def _note_turns(self, batch: BatchedEnv) -> None:
        for column, codec in enumerate(batch.spec.action_codecs.values()):
            if batch.acting[0, column] and not (self.saw_change[column] and self.chose[column]):
                legal = batch.legal[column][0]
                shown = batch.observations[column][0].tobytes() + legal.tobytes()
                self.acted[column] = True
                self.chose[column] |= bool(codec.low.size) or legal.sum() > len(codec.choices)
                self.saw_change[column] |= self._first_shown.setdefault(column, shown) != shown


def _state_failure(batch: BatchedEnv, faults: Faults) -> str | None:
    try:
        return None if np.isfinite(batch.state()).all() else "it holds NaN or infinity"
    except GameError as error:
        return f"during play it raises {str(error).splitlines()[-2]:.100}"
    except Breach as breach:
        faults.refuse(breach.finding.check, breach.finding.detail, breach.finding.fix)
        return "its size changes"


def _require_finite_rewards(batch: BatchedEnv) -> None:
    finite = np.isfinite(batch.rewards[0]) & np.isfinite(batch.training_rewards[0])
    if not finite.all():
        problem = f"{batch.spec.agents[finite.argmin()]} got a reward that is NaN or infinite."
        raise Breach("rewards", problem, "Look for a division by zero or an overflow in step().")
