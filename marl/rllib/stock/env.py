"""One copy of any game as the MultiAgentEnv that RLlib's own runner steps."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from ray.rllib.env.multi_agent_env import MultiAgentEnv

from marl.algorithms.assembly import team_rewards
from marl.envs.game import Game
from marl.errors import UserError
from marl.players.seating import Seating
from marl.rllib.env_runner import EnvCall
from marl.rllib.module import PolicyModule
from marl.rllib.remote_calls import reporting_errors
from marl.rollouts.carry_over import spread_copies
from marl.rollouts.episodes import Episodes
from marl.rollouts.stepper import GameStepper
from marl.run_spec import RunSpec

# RLlib's agent ids are places in the game's list of agents. It walks sets of them, and the order
# of a set of names would change from one process to the next.
ByAgent = dict[Any, Any]
USUAL_REWARDS = (0.005, 1000)


@dataclass
class Report:
    """What one copy has played since it was last asked.

    Attributes:
        seen: By policy, the observations that its normaliser has yet to take in.
        reward_min, reward_max: Of the rewards that are learned from, and 0.
        failure: What a remote game raised. RLlib would answer it by restarting for ever, so the
            copy idles until the algorithm reads this and raises it.
    """

    env_steps: int = 0
    episodes: list[Episodes] = field(default_factory=list)
    seen: dict[str, list[np.ndarray]] = field(default_factory=lambda: defaultdict(list))
    reward_min: float = 0.0
    reward_max: float = 0.0
    failure: Exception | None = None


class StockEnv(MultiAgentEnv):
    """Shows RLlib the learning agents alone, with observations and actions in their policy's form.

    RLlib's episodes are stretches of the game's. Where a learner joins or returns, those in play
    are truncated, which keeps their value targets right, and a new stretch begins.
    """

    def __init__(self, context: Any) -> None:
        super().__init__()
        self._run_spec: RunSpec = context["run_spec"]
        self._remote = bool(context.worker_index)
        self._names = self._run_spec.game.spec.agents
        self._policies = policies_by_seat(self._run_spec)
        self._policy_specs = {
            s: self._run_spec.policy_specs[name] for s, name in self._policies.items()
        }
        specs = {seat: PolicyModule.spec(one, 0) for seat, one in self._policy_specs.items()}
        self.observation_spaces = {seat: spec.observation_space for seat, spec in specs.items()}
        self.action_spaces = {seat: spec.action_space for seat, spec in specs.items()}
        self.possible_agents, self.agents = list(specs), list(specs)
        self.report = Report()
        self._teams, self._unit = team_rewards(self._run_spec), reward_unit(self._run_spec.game)
        self._stepper: GameStepper | None = None

    def open(self, seating: Seating, calls: Sequence[EnvCall], rng: np.random.Generator) -> None:
        """Make the game and repeat `calls` on it, unless it is made. RLlib never seeds it."""

        def make() -> None:
            env_rng, stepper_rng = rng.spawn(2)
            env = self._run_spec.game.batch(1, env_rng)
            spread_copies(self._run_spec.game, env, self._run_spec.sampling.num_envs)
            self._stepper = GameStepper(env, seating, stepper_rng)
            for call in calls:
                call(env)

        if self._stepper is None:
            self._guarded(make)

    def call(self, call: EnvCall) -> list[Any]:
        if self.report.failure is not None:
            raise self.report.failure
        assert self._stepper is not None
        return call(self._stepper.env)

    def reset(self, **ignored: Any) -> tuple[ByAgent, ByAgent]:
        if self._stepper is None and self.report.failure is None:
            raise RuntimeError("This runner has restarted, and waits to be given its seating.")
        return self._guarded(self._begin) or self._blanks(), {}

    def step(self, actions: Mapping[int, Any]) -> tuple[ByAgent, ...]:
        return self._guarded(lambda: self._play(actions)) or (
            self._blanks(),
            dict.fromkeys(self.agents, 0.0),
            {"__all__": True},
            {"__all__": False},
            {},
        )

    def close(self) -> None:
        if self._stepper is not None:
            self._stepper.env.close()

    def _begin(self) -> ByAgent:
        stepper = self._stepper
        assert stepper is not None
        while not (acting := self._acting(stepper)):
            if stepper.live[0]:
                self._advance(stepper)
            else:
                stepper.start(np.arange(1))
        self.agents = acting
        return {seat: self._observe(stepper, seat) for seat in acting}

    def _play(self, actions: Mapping[int, Any]) -> tuple[ByAgent, ...]:
        stepper = self._stepper
        assert stepper is not None
        env, moved = stepper.env, self.agents
        for seat in moved:
            name = self._names[seat]
            if not env.legal[seat].all():
                raise UserError(
                    f"{env.spec.name} gave {name} an action mask, which "
                    f"{self._run_spec.sampling.name} cannot obey. Use algorithm=ippo."
                )
            action = np.reshape(actions[seat], (1, -1))
            codec = env.spec.action_codecs[name]
            stepper.actions[seat][...] = self._policy_specs[seat].to_game(action, codec)
        rewards = self._advance(stepper)
        cut = [s for s in moved if env.truncated[0, s] and not env.terminated[0, s]]
        acting = self._acting(stepper)
        self.agents = [s for s in moved if s in acting and not env.terminated[0, s]]
        ended = [s for s in moved if s not in self.agents and s not in cut]
        over = not self.agents or self.agents != acting
        terminated: ByAgent = dict.fromkeys(ended, True) | {"__all__": ended == moved}
        # If every agent had a flag of its own, one termination would make RLlib terminate all.
        truncated: ByAgent = dict.fromkeys([] if over else cut, True)
        return (
            {s: self._blank(s) if s in ended else self._observe(stepper, s) for s in moved},
            {seat: float(rewards[seat]) for seat in moved},
            terminated,
            truncated | {"__all__": over and ended != moved},
            {},
        )

    def _advance(self, stepper: GameStepper) -> np.ndarray:
        """Play one step, and give the rewards [A] to learn from."""
        self._teams.before_step(stepper.env)
        _, episodes = stepper.step()
        stepper.require_no_waiting()
        self.report.env_steps += 1
        if episodes is not None:
            self.report.episodes.append(episodes)
        rewards, report = self._teams.credit(stepper.env)[0] / self._unit, self.report
        report.reward_min = float(rewards.min(initial=report.reward_min))
        report.reward_max = float(rewards.max(initial=report.reward_max))
        return rewards

    def _acting(self, stepper: GameStepper) -> list[int]:
        return [seat for seat in self._policies if stepper.live[0] and stepper.env.acting[0, seat]]

    def _observe(self, stepper: GameStepper, seat: int) -> np.ndarray:
        policy_spec, seen = self._policy_specs[seat], self._blank(seat)
        policy_spec.write_observation(seen[None], self._names[seat], stepper.env.observations[seat])
        if policy_spec.observation.normalize:
            self.report.seen[self._policies[seat]].append(seen)
        return seen

    def _blank(self, seat: int) -> np.ndarray:
        input_spec = self._policy_specs[seat].observation
        return np.zeros(input_spec.shape, input_spec.dtype)

    def _blanks(self) -> ByAgent:
        self.agents = self.agents or list(self._policies)
        return {seat: self._blank(seat) for seat in self.agents}

    def _guarded(self, work: Callable[[], Any]) -> Any:
        if not self._remote:
            return work()
        result = self.report.failure or reporting_errors(work)
        if isinstance(result, Exception):
            self.report.failure = result
            return None
        return result


def reward_unit(game: Game) -> float:
    """The largest reward of random play, if it is too far from 1 for RLlib's constants."""
    if game.is_packaged or game.faults.tolerant:
        return 1
    largest = float(abs(game.probe.attendance.paid).max())
    return 1 if not largest or USUAL_REWARDS[0] <= largest <= USUAL_REWARDS[1] else largest


def policies_by_seat(run_spec: RunSpec) -> dict[int, str]:
    """The policy of each learning agent, by its place in the game."""
    owners = {agent: name for name, one in run_spec.policy_specs.items() for agent in one.agents}
    return {seat: owners[a] for seat, a in enumerate(run_spec.game.spec.agents) if a in owners}
