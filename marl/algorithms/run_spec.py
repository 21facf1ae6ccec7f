"""A training config with every name looked up and checked: what learners and runners are given."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Any

from marl import seeds
from marl.algorithms.plugin import AlgorithmPlugin, load_algorithm
from marl.config import validation
from marl.config.resources import cores as cores
from marl.config.training import TrainConfig
from marl.config.validation import Range
from marl.envs.game import Game
from marl.envs.spaces import is_picture
from marl.errors import UserError, unknown
from marl.models.spec import PolicySpec
from marl.rollouts.team_rewards import Sharing, TeamRewards

if TYPE_CHECKING:
    from marl.players.seating import PlayerSpec

# Spreading the copies' phases may cost this many batches of env steps, or for pictures the second.
PHASE_BATCHES = (32, 2)


@dataclass(frozen=True)
class Sampling:
    """The keys under `algorithm` that every algorithm has."""

    name: str
    num_envs: Annotated[int, Range(1, 65_536)] | None = None
    """Copies of the game in play, over all runners. By default they are chosen from the game."""
    batch_env_steps: Annotated[int, Range(1, 10_000_000)] = 6400
    """Env steps between updates."""
    spread_phases: bool = True
    """Start the copies at different times, if an episode outlasts a copy's part of a batch."""
    groups: dict[str, dict[str, Any]] = field(default_factory=dict)
    """{SEAT: {KEY: VALUE}}: other settings for some agents, and with `name`, another algorithm."""


@dataclass(frozen=True)
class ChosenSampling(Sampling):
    """`Sampling` once the number of copies is known."""

    num_envs: int = 1


def split_algorithm(section: dict[str, Any], key: str = "algorithm") -> tuple[Sampling, Any]:
    """The config's `algorithm` section as the shared keys, and the plugin's own settings."""
    plugin = load_algorithm(section["name"])
    shared, declared = validation.keys(Sampling), validation.keys(plugin.settings)
    own = {name: value for name, value in section.items() if name not in shared or name in declared}
    common = {name: value for name, value in section.items() if name in shared}
    return (
        validation.build(Sampling, common, key),
        validation.build(plugin.settings, own, key, beside=shared),
    )


def sections_by_agent(section: dict[str, Any], game: Game) -> dict[str, dict[str, Any]]:
    """The `algorithm` section that trains each agent. An agent's entry wins over its group's."""
    groups = section.get("groups", {})
    main: dict[str, Any] = section | {"groups": {}}
    sections = dict.fromkeys(game.spec.agents, main)
    for seat in sorted(groups, key=lambda seat: -len(game.spec.seat(seat))):
        sections |= dict.fromkeys(game.spec.seat(seat), _changed(main, groups[seat], seat))
    return sections


def _changed(main: dict[str, Any], changes: dict[str, Any], seat: str) -> dict[str, Any]:
    key, shared = f"algorithm.groups.{seat}", validation.keys(Sampling)
    for name in changes.keys() & shared.keys() - {"name"}:
        raise UserError(f"{key}.{name}: all groups play the same games. Set algorithm.{name}.")
    plugin = load_algorithm(changes.get("name", main["name"]))
    declared = validation.keys(plugin.settings)
    for name in changes.keys() - declared.keys() - {"name"}:
        raise unknown("key", f"{key}.{name}", (f"{key}.{one}" for one in (*declared, "name")))
    # Another family's settings mean other things, but the discount belongs to the task.
    related = plugin.family == load_algorithm(main["name"]).family
    inherited = declared.keys() if related else declared.keys() & {"gamma"}
    section = {name: value for name, value in main.items() if name in shared or name in inherited}
    if not related and {"updates", "batch_env_steps"} <= declared.keys():
        # As many gradient steps for each env step as the algorithm takes on its own.
        alone = plugin.settings()
        usual = alone.updates / alone.batch_env_steps
        section["updates"] = max(1, round(usual * main["batch_env_steps"]))
    split_algorithm(section | changes, key)
    return section | changes


@dataclass(frozen=True)
class RunSpec:
    """A run's config, game and policies, checked against each other.

    Attributes:
        policy_specs: The learning policies, by name.
        teacher: Whose choices the learners also imitate.
    """

    config: TrainConfig
    game: Game
    sampling: ChosenSampling
    policy_specs: dict[str, PolicySpec]
    teacher: "PlayerSpec | None" = None

    def __deepcopy__(self, memo: Any) -> "RunSpec":
        # RLlib copies its config many times, and nothing here changes.
        return self

    def __getstate__(self) -> dict[str, Any]:
        # The class of the settings may be in the user's file, which each process imports itself.
        return {key: value for key, value in vars(self).items() if key != "settings"}

    @cached_property
    def settings(self) -> Any:
        """An instance of the algorithm plugin's settings."""
        return split_algorithm(self.config.algorithm)[1]

    @property
    def blueprints(self) -> dict[str, PolicySpec]:
        """The released name of `policy_specs`."""
        return self.policy_specs

    @property
    def plugin(self) -> AlgorithmPlugin:
        return load_algorithm(self.sampling.name)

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

    @cached_property
    def phase_steps(self) -> int:
        """Over how many steps the copies' first episodes are spread, before any learning."""
        game = self.game
        pictures = any(is_picture(s.observation.network_shape) for s in self.policy_specs.values())
        # Finding an episode's length would take an emulator seconds, and a JAX game a compilation.
        costly = game.is_packaged and (pictures or game.plugin.batched is not None)
        if costly or not self.sampling.spread_phases:
            return 0
        longest = game.longest_episode or math.inf
        most = PHASE_BATCHES[pictures] * self.rollout_length
        return int(min(longest, most)) if longest > self.rollout_length else 0

    @property
    def threads(self) -> int:
        return self.config.resources.learner_threads

    def parts(self) -> list["RunSpec"]:
        """The run as each of its algorithms sees it, with only that algorithm's policies."""
        if not self.sampling.groups:
            return [self]
        sections, parts = sections_by_agent(self.config.algorithm, self.game), []
        owners = {name: sections[next(iter(s.agents))] for name, s in self.policy_specs.items()}
        for index, section in enumerate(listed := list(owners.values())):
            if listed.index(section) == index:
                own = {name: s for name, s in self.policy_specs.items() if owners[name] == section}
                sampling = replace(self.sampling, name=section["name"], groups={})
                config = replace(self.config, algorithm=section)
                parts.append(replace(self, config=config, sampling=sampling, policy_specs=own))
        return parts

    def learner_class(self) -> type:
        """The `marl.Learner` that trains all the policies."""
        if self.sampling.groups:
            from marl.algorithms.per_group import PerGroupLearner

            return PerGroupLearner
        assert self.plugin.learner is not None
        if self.teacher is None:
            return self.plugin.learner()
        from marl.algorithms.teacher_learner import with_imitation

        return with_imitation(self.plugin.learner())

    @property
    def shares_rewards(self) -> bool:
        """Whether the agents of one of `parts` learn from their team's reward."""
        return self.config.env.reward != "own" or self.plugin.reward != "own"

    @property
    def takes_turns(self) -> bool:
        """Whether moves are kept open while their agents wait.

        In a game whose agents may wait and have not been seen to, they are unless the run needs
        its agents to move together. That run stops if one does wait.
        """
        spec = self.game.spec
        if spec.turn_based or not spec.may_wait:
            return spec.turn_based
        in_turns = replace(spec, turn_based=True)
        return not any(
            part.plugin.refusal(in_turns, part.learners)
            or any(one.joint or one.critic == "team" for one in part.policy_specs.values())
            # In turns, nothing can estimate what a leaver's team would earn after a time limit.
            or (part.shares_rewards and self.game.probe.left_early)
            for part in self.parts()
        )

    def team_rewards(self) -> TeamRewards:
        """What the learners learn from, for one batch of games."""
        spec, config, sharing = self.game.spec, self.config, []
        users = [f"competition={config.competition.name}"] * (config.competition.name != "none")
        for part in self.parts():
            if any(one.joint and len(one.agents) > 1 for one in part.policy_specs.values()):
                users.append("A policy whose agents hear each other")
            for name, learners in part.teams.items() if part.shares_rewards else ():
                if len(team := [spec.agents.index(agent) for agent in spec.teams[name]]) > 1:
                    own = [spec.agents.index(agent) for agent in learners]
                    mean, gamma = (
                        config.env.reward != "team_sum",
                        getattr(part.settings, "gamma", 1),
                    )
                    # RLlib's own algorithms value each agent alone.
                    pools = [own] if part.plugin.learner else [[column] for column in own]
                    sharing += [Sharing(pool, team, mean, gamma) for pool in pools]
            if config.env.reward != "own":
                users.append(f"env.reward={config.env.reward}")
            elif part.plugin.reward == "team" or (part.shares_rewards and len(spec.teams) == 1):
                users.append(part.sampling.name)
        frozen = [column for column, agent in enumerate(spec.agents) if agent not in self.learners]
        return TeamRewards(sharing, users[-1] if users else None, frozen, self.game.faults)

    def advisors(self) -> Callable[..., Any] | None:
        """From a stepper, a policy's spec and a generator to the teacher that labels its moves."""
        if self.teacher is None:
            return None
        from marl.algorithms.teacher import Teacher

        return partial(Teacher, self)

    def with_config(self, config: TrainConfig) -> "RunSpec":
        """The same game, learning seats and teacher under another config, checked anew."""
        from marl.algorithms.run_checks import make_run_spec

        frozen = set(self.game.spec.agents) - set(self.learners)
        remade = make_run_spec(config, self.game, frozen).starting_from(self.policy_specs)
        return replace(remade, teacher=self.teacher)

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
