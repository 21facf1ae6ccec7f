"""RLlib's EnvRunners: one samples rollouts as arrays, and one plays evaluations."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.core import COMPONENT_RL_MODULE
from ray.rllib.env.env_runner import EnvRunner
from ray.rllib.env.env_runner_group import EnvRunnerGroup

from marl import host, seeds
from marl.algorithms.assembly import make_sampler
from marl.algorithms.plugin import plugin_of
from marl.envs.batched import BatchedEnv
from marl.models.weights import Arrays
from marl.players.seating import Seating
from marl.rllib.module import policies_in
from marl.rollouts.carry_over import spread_copies
from marl.rollouts.episode_runner import EpisodeRunner
from marl.rollouts.episodes import Episodes
from marl.rollouts.sampler import Sample, Sampler
from marl.run_spec import RunSpec

# Calls one method on every copy of a game, and lists the results.
EnvCall = Callable[[BatchedEnv], list[Any]]


@dataclass(frozen=True)
class SampleRequest:
    """All that a runner needs for one iteration, so one that has just restarted is never stale.

    Attributes:
        weights: By module id.
        calls: What has been called on the games so far, to be repeated on new ones.
    """

    weights: Mapping[str, Arrays]
    seating: Seating
    env_steps: int
    calls: Sequence[EnvCall]


class StatelessRunner(EnvRunner):
    """An EnvRunner that gets the weights with each request, and needs no broadcasts."""

    def get_spaces(self) -> dict[str, tuple[Any, Any]]:
        specs = self.config.rl_module_spec.rl_module_specs
        return {name: (spec.observation_space, spec.action_space) for name, spec in specs.items()}

    def set_state(self, state: Mapping[str, Any]) -> None:
        return

    def assert_healthy(self) -> None:
        return


class EvaluationRunner(StatelessRunner):
    """The remote runner that plays its share of the rounds of a `SharedPlay`."""

    _runners: Sequence[EpisodeRunner] = ()

    @classmethod
    def group(cls, runners: int) -> EnvRunnerGroup:
        """Some that belong to no algorithm."""
        config = AlgorithmConfig().env_runners(env_runner_cls=cls, num_env_runners=runners)
        config.fault_tolerance(env_runner_health_probe_timeout_s=1)
        return EnvRunnerGroup(config=config, local_env_runner=False)

    def sample(self, *, task: Any, **kwargs: Any) -> dict[tuple[int, int], Episodes]:
        games, work = task
        self._runners = self._runners or [EpisodeRunner(*one[:2]) for one in games]
        for runner, (_, _, carry_overs) in zip(self._runners, games, strict=True):
            runner.carry_overs = carry_overs
        rounds = [(place, index) for place, (_, _, own) in enumerate(work) for index in own]
        played = {}
        for place, index in rounds[self.worker_index - 1 :: self.num_workers]:
            game, request, _ = work[place]
            played[place, index] = self._runners[game].play(request, [index])
        return played

    def stop(self) -> None:
        for runner in self._runners:
            runner.close()


class BatchedEnvRunner(StatelessRunner):
    """Samples its share of each batch. Its games are made on first use, to report errors."""

    def __init__(self, *, config: Any, **kwargs: Any) -> None:
        super().__init__(config=config, **kwargs)
        self._run_spec: RunSpec = config.run_spec
        self._games: tuple[BatchedEnv, np.random.Generator] | None = None
        self._sampler: Sampler | None = None
        specs = self._run_spec.policy_specs.values()
        self._pictures = any(len(spec.observation.shape) == 3 for spec in specs)

    @cached_property
    def module(self) -> Any:
        module = self.config.rl_module_spec.build()
        # Only a convolution is worth the trip to the GPU, which this process has if it learns.
        learns_here = not (self.worker_index or self.config.num_learners)
        if self._pictures and learns_here and self.config.num_gpus_per_learner:
            for part in module.values():
                part.to(torch.device("cuda", self.config.local_gpu_idx))
        return module

    @cached_property
    def _playback(self) -> Callable[..., BatchedEnv] | None:
        return plugin_of(self._run_spec).playback

    @property
    def has_games(self) -> bool:
        return self._games is not None

    def sample(self, *, request: SampleRequest, **kwargs: Any) -> Sample:
        run_spec = self._run_spec
        # Only a convolution's step is enough work to share.
        alone = not self.config.num_env_runners
        host.use_threads(run_spec.threads if self._pictures and alone else 1)
        self.module.set_state(request.weights)
        # Every seat of a playback is filled already.
        seating = () if self._playback else request.seating
        if self._sampler is None:
            env, rng = self._open(request)
            policies = policies_in(self.module, run_spec)
            self._sampler = make_sampler(run_spec, env, policies, seating, rng)
        self._sampler.stepper.seating = seating
        return self._sampler.sample(run_spec.rollout_length)

    def call_envs(self, request: SampleRequest, call: EnvCall) -> list[Any]:
        return call(self._open(request)[0])

    def get_state(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return {COMPONENT_RL_MODULE: self.module.get_state()}

    def stop(self) -> None:
        if self._games is not None:
            self._games[0].close()
        self._games = self._sampler = None

    def _open(self, request: SampleRequest) -> tuple[BatchedEnv, np.random.Generator]:
        """This runner's copies of the game, and the generator for playing them."""
        if self._games is None:
            run_spec = self._run_spec
            # With the step count in the seed, a resumed or restarted runner plays new games.
            env_rng, rng = seeds.generator(
                run_spec.config.seed, seeds.Stream.RUNNER, self.worker_index, request.env_steps
            ).spawn(2)
            if self._playback:
                self._games = self._playback(run_spec, self._share(), env_rng), rng
            else:
                self._games = run_spec.game.batch(self._share(), env_rng), rng
                spread_copies(run_spec.game, self._games[0], run_spec.sampling.num_envs)
            for call in request.calls:
                call(self._games[0])
        return self._games

    def _share(self) -> int:
        """A local runner with no share of its own plays all copies, while no other is left."""
        resources, copies = self._run_spec.config.resources, self._run_spec.sampling.num_envs
        place = self.worker_index - (not resources.samples_locally)
        return copies if place < 0 else len(range(place, copies, resources.samplers))
