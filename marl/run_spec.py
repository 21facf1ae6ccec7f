"""The description of a run, as plain data: what learners and runners are given."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from marl import registry, seeds
from marl.config.sampling import ChosenSampling, split_section
from marl.config.training import TrainConfig
from marl.envs.game import Game
from marl.models.spec import PolicySpec
from marl.players.seating import PlayerSpec


@dataclass(frozen=True)
class RunSpec:
    """A run's config, game and policies, which `make_run_spec` has checked against each other.

    Attributes:
        policy_specs: The learning policies, by name.
        sections: The `algorithm` section that trains each of them.
        team_rewarded: Those whose agents learn from their team's reward.
        takes_turns: Moves are kept open while their agents wait.
        teacher: Whose choices the learners also imitate.
    """

    config: TrainConfig
    game: Game
    sampling: ChosenSampling
    policy_specs: dict[str, PolicySpec]
    sections: dict[str, dict[str, Any]]
    team_rewarded: frozenset[str]
    takes_turns: bool = False
    teacher: PlayerSpec | None = None

    def __deepcopy__(self, memo: Any) -> "RunSpec":
        # RLlib copies its config many times, and nothing here changes.
        return self

    def __getstate__(self) -> dict[str, Any]:
        # The class of the settings may be in the user's file, which each process imports itself.
        return {key: value for key, value in vars(self).items() if key != "settings"}

    @cached_property
    def settings(self) -> Any:
        """An instance of the algorithm plugin's settings."""
        kind = registry.load("algorithm", self.sampling.name).settings
        return split_section(self.config.algorithm, kind)[1]

    @cached_property
    def learners(self) -> tuple[str, ...]:
        """The agents that learn, in the game's order."""
        learning = {agent for spec in self.policy_specs.values() for agent in spec.agents}
        return tuple(agent for agent in self.game.spec.agents if agent in learning)

    @property
    def teams(self) -> dict[str, tuple[str, ...]]:
        """The learning agents of each team that has any."""
        teams = {
            name: tuple(agent for agent in agents if agent in self.learners)
            for name, agents in self.game.spec.teams.items()
        }
        return {name: agents for name, agents in teams.items() if agents}

    @property
    def rollout_length(self) -> int:
        """The steps of each copy in one iteration."""
        batch = min(self.sampling.batch_env_steps, self.config.stop.env_steps or math.inf)
        return math.ceil(batch / self.sampling.num_envs)

    @property
    def threads(self) -> int:
        return self.config.resources.learner_threads

    @property
    def shares_rewards(self) -> bool:
        """Whether any of its agents learn from their team's reward."""
        return not self.team_rewarded.isdisjoint(self.policy_specs)

    def parts(self) -> list["RunSpec"]:
        """The run as each of its algorithms sees it, with only that algorithm's policies."""
        if not self.sampling.groups:
            return [self]
        parts, listed = [], [self.sections[name] for name in self.policy_specs]
        for index, section in enumerate(listed):
            if listed.index(section) == index:
                own = {k: s for k, s in self.policy_specs.items() if self.sections[k] == section}
                sampling = replace(self.sampling, name=section["name"], groups={})
                config = replace(self.config, algorithm=section)
                parts.append(replace(self, config=config, sampling=sampling, policy_specs=own))
        return parts

    def starting_from(self, stored: Mapping[str, PolicySpec]) -> "RunSpec":
        """For a warm start: each policy reads its inputs as the stored one for its agents does."""
        specs = dict(self.policy_specs)
        for name, spec in specs.items():
            for source in stored.values():
                if spec.agents.keys() & source.agents.keys():
                    specs[name] = spec.reading_like(source)
        return replace(self, policy_specs=specs)

    def weight_seeds(self, generation: int = 0) -> list[int]:
        """A seed for each policy's first weights."""
        return [
            seeds.integer(self.config.seed, seeds.Stream.WEIGHTS, generation, index)
            for index in range(len(self.policy_specs))
        ]
