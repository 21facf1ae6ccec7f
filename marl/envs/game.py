"""A chosen game: its plugin and arguments, from which reference envs and batches are made."""

import math
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from marl import registry
from marl.config.arguments import check_arguments
from marl.config.env import EnvConfig
from marl.envs import making
from marl.envs.adapters.base import Adapter
from marl.envs.adapters.parallel import ParallelAdapter
from marl.envs.adapters.turns import TurnAdapter
from marl.envs.batched import BatchedEnv, NoTwin
from marl.envs.describing import Description, check_actions, describe_batch, describe_reference
from marl.envs.faults import Faults
from marl.envs.game_code import GameCode, seed_from
from marl.envs.interfaces.gymnasium_tuple import make_registered
from marl.envs.plugin import EnvPlugin, as_plugin, parameter_names
from marl.envs.probe import Probe
from marl.envs.spec import GameSpec, Partition, TeamSource, default_groups, partition
from marl.envs.teams import Teams, by_rule, completed, exact_rule, how_to_set
from marl.envs.wrapped import EndAtTimeLimit, FencedBatch, GuardedBatch
from marl.errors import UserError, notice


class Game:
    """The maker of envs for one `EnvConfig`. It can be sent to a remote runner.

    A checkpoint's game is given its `recorded_teams`, and keeps them. If it is `tolerant`, faults
    that leave it playable are only warned of.

    Attributes:
        faults: Reports what is wrong with it.
    """

    def __init__(
        self, config: EnvConfig, recorded_teams: Teams | None = None, tolerant: bool = False
    ) -> None:
        chosen = {"env.factory": config.factory, "env.id": config.id, "env=NAME": config.name}
        given = [key for key, name in chosen.items() if name]
        if not given:
            raise UserError("No game is chosen. Add env=NAME; `marl list` shows the names.")
        if len(given) > 1:
            raise UserError(f"{given[1]} and {given[0]} both choose a game. Give only one.")
        self.name, self.config = str(chosen[given[0]]), config
        self.faults = Faults(tolerant)
        self._recorded_teams, self._folder = recorded_teams or Teams(), Path.cwd()
        # Each process imports the plugin for itself, unless it was handed over in Python.
        self._object = registry.objects.get(self.name)
        self._last_made: Any = None

    def __getstate__(self) -> dict[str, Any]:
        kept = {key: value for key, value in vars(self).items() if key not in ("_entry", "plugin")}
        return kept | {"_last_made": None}

    @cached_property
    def plugin(self) -> EnvPlugin:
        plugin = as_plugin(self._entry, self.name)
        if plugin.for_kwargs is None:
            return plugin
        check_arguments(self.config.kwargs, plugin.for_kwargs, owner=self.name)
        given = making.arguments(plugin, self.config, self._folder)
        return as_plugin(plugin.for_kwargs(**given), self.name)

    @cached_property
    def spec(self) -> GameSpec:
        """Read from one env, which also checks the arguments, and settled by a probe if need be."""
        description = self._description
        spec = replace(description.spec, largest_one_hot=self.config.largest_one_hot)
        if description.parallel and spec.turn_based:
            spec = replace(spec, turn_based=self.probe.waited)
        if self.unused_state:
            spec = replace(spec, state_size=0)
        teams, source = self._teams()
        return replace(spec, teams=teams, team_source=source)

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
    def is_packaged(self) -> bool:
        """It is an installed `EnvPlugin` as its author has checked it, with no wrappers."""
        installed = self.config.name is not None and isinstance(self._entry, EnvPlugin)
        return installed and not self.config.wrappers

    @cached_property
    def vectorized(self) -> bool:
        """Whether `batch` steps its copies as arrays, and not one by one."""
        if self.plugin.batched is not None:
            return True
        if (twin := self.twin(1, np.random.default_rng(0))) is not None:
            twin.close()
        return twin is not None

    def require_teams(self, user: str) -> None:
        """Refuse an algorithm, a setting or a command that depends on teams that are not known."""
        if not self.spec.teams_known:
            raise UserError(
                f"{user} needs the teams, which {self.name} does not declare and its rewards do "
                f"not show.\n{how_to_set(self.spec)}"
            )

    def arguments(self) -> dict[str, Any]:
        """`env.kwargs` as the game takes them, for one call of the plugin's."""
        return making.arguments(self.plugin, self.config, self._folder)

    def make(self, **extra: Any) -> Any:
        """One reference env, preprocessed and wrapped, with `extra` added to its arguments."""
        return self._make_envs(1, 0, extra)[0]

    def make_and_close(self) -> None:
        """Only find out whether the game exists, and takes its arguments."""
        with GameCode(self.name):
            self._make_one().close()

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
                return self.plugin.twin(spec, size, rng, **self.arguments())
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
    def _entry(self) -> Any:
        if self.config.id:
            return partial(make_registered, self.config.id, self._folder)
        if self._object is not None:
            return self._object
        if self.config.factory and not registry.is_path(self.name):
            raise UserError(
                f"env.factory={self.name} names no function. "
                "Write MODULE:NAME or path/to/file.py:NAME."
            )
        if self.config.name:
            return registry.load("env", self.name)
        with GameCode(self.name):
            return registry.load("env", self.name, self._folder)

    @cached_property
    def _description(self) -> Description:
        """With the groups settled, and the teams too if they are declared."""
        plugin, config = self.plugin, self.config
        describe = describe_reference if plugin.batched is None else describe_batch
        env = self._make_one()
        with GameCode(self.name), closing(env):
            found = describe(env, plugin.use_state)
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
            groups=groups,
            teams=partition(teams, agents, "env.teams") if teams else {},
        )
        # An unsupported space is refused here, before any work starts.
        _ = spec.observation_codecs
        check_actions(spec, found.mask_method, self.faults)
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
        description, envs = self._description, self._make_envs(size, seed_from(rng), extra)
        adapter = ParallelAdapter if description.parallel else TurnAdapter
        metrics, reductions = self.plugin.metrics, {**self.plugin.reductions, **self.config.metrics}
        return adapter(spec, description.ids, envs, rng, self.faults, metrics, reductions)

    def _make_one(self) -> Any:
        batched = self.plugin.batched is not None
        return self._make_batched(1, np.random.default_rng(0)) if batched else self.make()

    def _make_envs(self, count: int, seed: int, extra: Mapping[str, Any]) -> list[Any]:
        plugin, envs = self.plugin, []
        with GameCode(self.name, seed):
            for _ in range(count):
                envs.append(
                    making.make_reference(self.name, plugin, self.config, self._folder, extra)
                )
                self._require_new(envs[-1].unwrapped)
        return envs

    def _make_batched(self, size: int, rng: np.random.Generator) -> BatchedEnv:
        make, kwargs = self.plugin.batched, self.arguments()
        assert make is not None
        making.preprocessing(self.name, self.plugin, self.config)
        if self.config.wrappers:
            raise UserError(f"{self.name} has no PettingZoo env to wrap. Remove env.wrappers.")
        if self.config.metrics:
            raise UserError(
                f"{self.name} is played as arrays, and has no infos to reduce. Remove env.metrics."
            )
        if parameter_names(make)[:1] == ["spec"]:
            raise UserError(
                f"{self.name} takes a spec, as a twin does. To stand alone, take (size, rng) and "
                "give BatchedEnv the spec marl.GameSpec.of(observation_spaces, action_spaces)."
            )
        if self.plugin.arguments is not None:
            check_arguments(kwargs, list(self.plugin.arguments()), owner=self.name)
        else:
            check_arguments(kwargs, make, owner=self.name, skip=2)
        with GameCode(self.name, seed_from(rng)):
            batch = making.construct(self.name, make, (size, rng), kwargs)
        if not isinstance(batch, BatchedEnv) or getattr(batch, "size", None) != size:
            raise UserError(
                f"{self.name} did not make a BatchedEnv of {size} copies. "
                "Call super().__init__(spec, size, rng) with the size that it is given."
            )
        self._require_new(batch)
        return batch

    def _require_new(self, env: Any) -> None:
        if env is self._last_made:
            self.faults.refuse(
                "copies",
                f"{self.name} returns the same instance each time, so all copies share one game.",
                "Make a new env in each call.",
            )
        self._last_made = env
