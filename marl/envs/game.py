"""A chosen game: its plugin and arguments, from which reference envs and batches are made."""

import math
from collections.abc import Mapping
from contextlib import closing
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np
from pettingzoo import AECEnv

from marl.config import validation
from marl.config.env import EnvConfig
from marl.envs.adapters.base import Adapter
from marl.envs.adapters.parallel import ParallelAdapter
from marl.envs.adapters.turns import TurnAdapter
from marl.envs.batched import BatchedEnv, NoTwin
from marl.envs.describing import Description, describe
from marl.envs.faults import Faults
from marl.envs.game_code import GameCode, seed_from
from marl.envs.making import EnvMaker
from marl.envs.probe import Probe
from marl.envs.spec import GameSpec, Partition, TeamSource, default_groups, partition
from marl.envs.teams import Teams, by_rule, completed, exact_rule, how_to_set
from marl.envs.wrapped import EndAtTimeLimit, FencedBatch, GuardedBatch
from marl.errors import UserError, notice


class Game(EnvMaker):
    """The maker of envs for one `EnvConfig`. It can be sent to a remote runner.

    A checkpoint's game is given its `recorded_teams`, and keeps them. If it is `tolerant`, faults
    that leave it playable are only warned of.

    Attributes:
        faults: Reports what is wrong with it.
    """

    def __init__(
        self, config: EnvConfig, recorded_teams: Teams | None = None, tolerant: bool = False
    ) -> None:
        super().__init__(config, Faults(tolerant))
        self._recorded_teams = recorded_teams or Teams()

    @cached_property
    def spec(self) -> GameSpec:
        """Read from one env, which also checks the arguments, and settled by a probe if need be."""
        spec = replace(self._description.spec, largest_one_hot=self.config.largest_one_hot)
        if spec.may_wait:
            spec = replace(spec, turn_based=self.probe.waited)
        if self.unused_state:
            spec = replace(spec, state_size=0)
        teams, source = self._teams()
        columns = tuple(self.config.info_columns)
        spec = replace(spec, teams=teams, team_source=source, info_columns=columns)
        if self.config.controller is not None:
            return replace(spec, source=Game(EnvConfig(name=self.config.controller)))
        one_choice = all(not codec.shape for codec in spec.action_codecs.values())
        in_the_open = self.plugin.perfect_information and one_choice and not self.config.wrappers
        return replace(spec, source=self, perfect_information=in_the_open)

    @cached_property
    def probe(self) -> Probe:
        """What a short spell of random play shows. It is the same whatever a run's seed is."""
        return self.play_randomly(0)

    @property
    def unused_state(self) -> str | None:
        """Why the game's `state()` is of no use to a critic, if it has one."""
        played = self._description.spec.state_size and not self.is_packaged
        return self.probe.unused_state if played else self._description.unused_state

    @property
    def longest_episode(self) -> int | None:
        """The steps of the probe's longest episode, or None if that had not ended."""
        lengths = self.probe.lengths
        longest, unfinished = int(lengths.max(initial=0)), len(self.probe.rewards) - lengths.sum()
        return longest if longest >= unfinished else None

    @property
    def vectorized(self) -> bool:
        """Whether `batch` steps its copies as arrays, and not one by one."""
        return self.plugin.batched is not None or self.has_twin

    @cached_property
    def has_twin(self) -> bool:
        if (twin := self.twin(1, np.random.default_rng(0))) is not None:
            twin.close()
        return twin is not None

    def changed(self, changes: Mapping[str, Any]) -> "Game":
        """This game with some `env.*` keys laid over it, or another game that they name."""
        given, own = validation.build(EnvConfig, changes, "env"), self.config
        if is_another(own, given):
            return in_place_of(own, given)
        if not changes:
            return self
        merged = validation.merged(asdict(own), changes)
        if "teams" in changes:
            merged["teams"] = given.teams
        config = validation.build(EnvConfig, merged, "env")
        # With other arguments it may be another game, of which these teams say nothing.
        same = (config.kwargs, config.wrappers) == (own.kwargs, own.wrappers)
        return Game(config, self._recorded_teams if same else Teams(), self.faults.tolerant)

    def require_teams(self, user: str) -> None:
        """Refuse an algorithm, a setting or a command that depends on teams that are not known."""
        if not self.spec.teams_known:
            raise UserError(
                f"{user} needs the teams, which {self.name} does not declare and its rewards do "
                f"not show.\n{how_to_set(self.spec)}"
            )

    def reference(self, size: int, rng: np.random.Generator, **extra: Any) -> BatchedEnv:
        """A batch of reference envs, or the game itself if it is written only as arrays."""
        return self._reference(self.spec, size, rng, extra)

    def twin(self, size: int, rng: np.random.Generator) -> BatchedEnv | None:
        """The batched twin, if the plugin has one for these arguments and it is not turned off."""
        if self.plugin.twin is None or not self.config.twin or self.config.controller:
            return None
        try:
            if self.config.wrappers:
                raise NoTwin("env.wrappers do not apply to its twin.")
            if self.config.metrics:
                raise NoTwin("env.metrics reads infos, and its twin has none.")
            spec = self.spec
            with GameCode(self.name, seed_from(rng)):
                twin = self.plugin.twin(spec, size, rng, **self.arguments())
            for key in spec.info_columns:
                if key not in twin.infos:
                    twin.close()
                    raise NoTwin(f"env.info_columns names {key}, which its twin does not give.")
            return twin
        except NoTwin as reason:
            notice(f"Using the reference env of {self.name}, which is slower: {reason}")
            return None

    def batch(self, size: int, rng: np.random.Generator) -> BatchedEnv:
        """The fastest batch that there is, with the endings that `env.time_limit` asks for."""
        if (batch := self.twin(size, rng)) is None:
            batch = self.reference(size, rng)
        elif not self.is_packaged:
            batch = FencedBatch(batch)
        return EndAtTimeLimit(batch) if self.config.time_limit == "end" else batch

    def play_randomly(self, seed: int, steps: int | None = None, for_teams: bool = False) -> Probe:
        """Probe one copy, and inspect all that it returns."""
        rng = np.random.default_rng(seed)
        with closing(self._reference(self._description.spec, 1, rng, {})) as batch:
            batch.early = math.inf
            return Probe(batch, self.faults, steps, for_teams)

    @cached_property
    def _description(self) -> Description:
        """With the groups settled, and the teams too if they are declared."""
        plugin, config = self.plugin, self.config
        env = self.make_one()
        with GameCode(self.name), closing(env):
            found = describe(env, plugin.use_state, self.faults)
        spec, agents = found.spec, found.spec.agents
        if plugin.groups:
            groups = partition(plugin.groups(agents), agents, "the plugin's groups")
        else:
            spaces = {a: (spec.observation_spaces[a], spec.action_spaces[a]) for a in agents}
            groups = spec.groups or default_groups(agents, spaces)
        teams = config.teams or (plugin.teams(agents) if plugin.teams else spec.teams)
        spec = replace(
            spec,
            name=config.controller or self.name,
            kwargs=dict(config.kwargs),
            max_entities=config.max_entities,
            groups=groups,
            teams=partition(teams, agents, "env.teams") if teams else {},
        )
        return replace(found, spec=spec)

    def _teams(self) -> tuple[Partition, TeamSource]:
        spec, stored = self._description.spec, self._recorded_teams
        if not self.config.teams:
            if stored.source == "declared":
                return completed(stored.members, spec), "declared"
            if {agent for team in stored.members.values() for agent in team} == set(spec.agents):
                return {name: tuple(team) for name, team in stored.members.items()}, stored.source
        if spec.teams:
            return spec.teams, "declared"
        rule: TeamSource = "same_pay"
        if len(spec.agents) > 1:
            # Not `probe`, from which the batch is planned: declaring teams must not change that.
            rule = exact_rule(self.play_randomly(0, for_teams=True).rewards)
        return by_rule(spec, rule), rule

    def _reference(
        self, spec: GameSpec, size: int, rng: np.random.Generator, extra: Mapping[str, Any]
    ) -> Adapter | GuardedBatch:
        if self.plugin.batched is not None:
            batch = self._make_batched(size, rng)
            batch.spec = spec
            return GuardedBatch(batch, self.faults)
        envs = self._make_envs(size, seed_from(rng), extra)
        adapter = TurnAdapter if isinstance(envs[0], AECEnv) else ParallelAdapter
        metrics, reductions = self.plugin.metrics, {**self.plugin.reductions, **self.config.metrics}
        return adapter(spec, self._description.ids, envs, rng, self.faults, metrics, reductions)


def is_another(own: EnvConfig, given: EnvConfig) -> bool:
    """Whether some `env.*` keys name another game, and do not only change this one."""
    return bool(given.factory or given.id) or given.name not in (None, own.name)


def in_place_of(own: EnvConfig, given: EnvConfig) -> Game:
    """Another game for the policies of `own`: through its spaces, if it has a controller."""
    game = Game(given)
    if given.controller is None and own.name in game.plugin.controllers:
        return Game(replace(given, controller=own.name))
    return game
