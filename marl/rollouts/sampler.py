"""Fills rollouts for the learning policies, carrying episodes on from one to the next."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from marl.envs.batched import BatchedEnv
from marl.models.inputs import global_state
from marl.models.policy import Policy
from marl.models.spec import PolicySpec
from marl.players.seating import Seating
from marl.rollouts.buffer import Advisor, Chooser, RolloutBuffer
from marl.rollouts.episodes import Episodes, concatenate
from marl.rollouts.rollout import Rollout
from marl.rollouts.stepper import GameStepper
from marl.rollouts.team_rewards import TeamRewards

# The copies start their episodes at up to this many different times.
PHASES = 64


@dataclass(frozen=True)
class Sample:
    """What was played in one iteration: each policy's rollout, and the episodes that ended."""

    rollouts: dict[str, Rollout]
    episodes: Episodes
    env_steps: int


class Sampler:
    """Steps a batch of games with the learning policies in every seat that `seating` leaves."""

    def __init__(
        self,
        env: BatchedEnv,
        policies: Mapping[str, Policy],
        seating: Seating,
        rng: np.random.Generator,
        teams: TeamRewards | None = None,
        teacher: Callable[[GameStepper, PolicySpec, np.random.Generator], Advisor] | None = None,
        choosers: Mapping[str, Chooser] | None = None,
    ) -> None:
        self._rng, stepper_rng = rng.spawn(2)
        self.stepper = GameStepper(env, seating, stepper_rng)
        self._teams = teams or TeamRewards()
        self._specs = {name: policy.policy_spec for name, policy in policies.items()}
        self._buffers = {
            name: RolloutBuffer(
                self.stepper,
                policy,
                teacher(self.stepper, policy.policy_spec, *rng.spawn(1)) if teacher else None,
                (choosers or {}).get(name),
            )
            for name, policy in policies.items()
        }
        # Policies that read the state in the same way share one array of it.
        self._readers = {s.state_source: s for s in self._specs.values() if s.state is not None}
        self.stepper.start(np.arange(env.size))

    def spread_phases(self, steps: int) -> None:
        """Play `steps` steps that are not learned from, restarting the copies at even intervals.

        Otherwise a batch would hold only one stretch of a long episode, and the first episodes to
        be logged would be the short ones.
        """
        size = self.stepper.env.size
        phases = min(PHASES, size, steps)
        for phase in range(1, phases):
            self.sample(phase * steps // phases - (phase - 1) * steps // phases)
            rows = np.arange(phase, size, phases)
            for buffer in self._buffers.values():
                buffer.abandon(rows)
            self._teams.abandon(rows)
            self.stepper.start(rows)

    def sample(self, steps: int) -> Sample:
        """Step every copy of the game `steps` times."""
        env, buffers = self.stepper.env, self._buffers
        first, finished = int(env.spec.turn_based), []
        states = {
            source: np.zeros((first + steps + 1, env.size, *spec.state.shape), spec.state.dtype)
            for source, spec in self._readers.items()
            if spec.state is not None
        }
        for name, buffer in buffers.items():
            buffer.begin(steps, states.get(self._specs[name].state_source))
        for step in range(first, first + steps + 1):
            for source, spec in self._readers.items():
                states[source][step] = global_state(env, spec)
            for buffer in buffers.values():
                buffer.observe()
            if step < first + steps and (episodes := self._step()) is not None:
                finished.append(episodes)
        return Sample(
            {name: buffer.finish() for name, buffer in buffers.items()},
            concatenate(finished, len(env.spec.agents)),
            steps * env.size,
        )

    def _step(self) -> Episodes | None:
        env = self.stepper.env
        for buffer in self._buffers.values():
            buffer.act(self._rng)
        self._teams.before_step(env)
        ended, episodes = self.stepper.step()
        rewards = self._teams.credit(env, self.stepper.learning)
        readers = self._readers if env.truncated.any() else {}
        states = {source: global_state(env, spec) for source, spec in readers.items()}
        for name, buffer in self._buffers.items():
            buffer.settle(rewards, self._teams, states.get(self._specs[name].state_source))
        if episodes is not None:
            self.stepper.start(ended)
        self.stepper.require_no_waiting()
        # A recorded episode's return is not the policies'.
        return episodes if env.played is None else None
