"""marl's own algorithms inside RLlib: arrays from the runners go straight to the Learner."""

import time
from collections.abc import Callable, Mapping
from typing import Any, Self

import ray
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.utils import force_list

from marl.errors import notice
from marl.models.weights import Arrays
from marl.rllib.algorithm import MarlAlgorithm
from marl.rllib.env_runner import BatchedEnvRunner, EnvCall, SampleRequest
from marl.rllib.learner import HostLearner
from marl.rllib.module import PolicyModule
from marl.rllib.remote_calls import RemoteCall
from marl.rllib.results import Iteration, mean_metrics
from marl.rollouts.episodes import concatenate
from marl.rollouts.rollout import Rollout, join
from marl.rollouts.sampler import Sample
from marl.run_spec import RunSpec

# Asking after a lost runner holds up an iteration, and it may never come back.
SECONDS_BETWEEN_PROBES = 3
SECONDS_FOR_PROBE = 0.1
# These are given RLlib's episode objects or its vector env, and a batched runner has neither.
UNCALLED_HOOKS = (
    "on_environment_created",
    "on_episode_created",
    "on_episode_start",
    "on_episode_step",
    "on_episode_end",
    "on_sample_end",
)


class BatchedConfig(AlgorithmConfig):
    """The AlgorithmConfig of marl's own algorithms.

    Attributes:
        settings: Changes to the keys under `algorithm`, which `training` fills.
        lr, gamma: The same for those two, under RLlib's names.
    """

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class=algo_class or BatchedAlgorithm)
        self.run_spec: Any = None
        self.settings: dict[str, Any] = {}
        self.env_runner_cls = BatchedEnvRunner
        self._dont_auto_sync_env_runner_states = True

    def training(self, **settings: Any) -> Self:
        """Change the algorithm's settings, by the names that they have under `algorithm`."""
        for name, value in settings.items():
            if name in ("lr", "gamma", "model", "optimizer"):
                setattr(self, name, value)
            else:
                self.settings[name] = value
        return self

    def get_default_rl_module_spec(self) -> Any:
        return RLModuleSpec(module_class=PolicyModule)

    def get_default_learner_class(self) -> type:
        return HostLearner

    def build_learner_connector(self, *args: Any, **kwargs: Any) -> Any:
        """None, as rollouts are arrays already. RLlib's are slow to make: each walks the stack."""
        return None


class BatchedAlgorithm(MarlAlgorithm):
    """Samples with `BatchedEnvRunner`, and learns with the algorithm plugin's `marl.Learner`."""

    @classmethod
    def get_default_config(cls) -> BatchedConfig:
        return BatchedConfig()

    @classmethod
    def changes(cls, config: Any) -> tuple[int | None, dict[str, Any]]:
        named = {
            name: config[name]
            for name in ("lr", "gamma")
            if name in config.run_spec.config.algorithm
        }
        return config.seed, config.settings | named

    @classmethod
    def follow_run_spec(cls, config: Any) -> None:
        run_spec: RunSpec = config.run_spec
        modules = PolicyModule.specs(run_spec)
        config.multi_agent(policies=set(modules.rl_module_specs)).rl_module(rl_module_spec=modules)
        config.seed, config.settings = None, {}
        for name in ("lr", "gamma"):
            setattr(config, name, run_spec.config.algorithm.get(name, config[name]))

    def setup(self, config: Any) -> None:
        self._probed = 0.0
        self._done: list[Iteration] = []
        self._ahead: RemoteCall | None = None
        super().setup(config)
        for hook in UNCALLED_HOOKS:
            own = [getattr(kind, hook) for kind in force_list(self.config.callbacks_class)]
            if set(own) - {getattr(RLlibCallback, hook)} or self.config.get(f"callbacks_{hook}"):
                notice(
                    f"{hook} is never called, as {self.run_spec.sampling.name} samples arrays and "
                    "not episodes. Use on_train_result, or algorithm=rllib_ppo."
                )

    def training_step(self) -> None:
        with self.metrics.log_time(("timers", "env_runner_sampling_timer")):
            samples = self.sample()
        rollouts = {name: join([s.rollouts[name] for s in samples]) for name in samples[0].rollouts}
        steps = sum(sample.env_steps for sample in samples)
        episodes = concatenate([s.episodes for s in samples], len(self.run_spec.game.spec.agents))
        # Learning needs the most memory, and these hold every observation a second time.
        del samples
        learners = self.config.num_learners
        data = {"batches": _shards(rollouts, learners)} if learners else {"batch": rollouts}
        with self.metrics.log_time(("timers", "learner_update_timer")):
            results = self.learner_group.update(
                **data, env_steps=self.env_steps, progress=self._schedule()
            )
        self.env_steps += steps
        self._done.append(Iteration(steps, episodes, mean_metrics(results)))
        self.metrics.log_value(
            ("env_runners", "num_env_steps_sampled_lifetime"), steps, reduce="lifetime_sum"
        )

    def sample(self) -> list[Sample]:
        """One batch, as each runner's share. With `resources.overlap`, the next is started too."""
        request, resources = self._request(), self.run_spec.config.resources
        if not resources.remote_runners:
            return [self.env_runner.sample(request=request)]
        remote, self._ahead = self._ahead or self._start_sampling(request), None
        samples = [self.env_runner.sample(request=request)] if resources.samples_locally else []
        samples += remote.answers(resources.runner_timeout_seconds).values()
        if resources.overlap:
            self._ahead = self._start_sampling(request)
        return samples or [self.env_runner.sample(request=request)]

    def restore_env_runners(self, env_runner_group: Any) -> list[int]:
        """Take back the runners that Ray has restarted. Their next request is all they need."""
        if time.monotonic() - self._probed < SECONDS_BETWEEN_PROBES:
            return []
        self._probed = time.monotonic()
        return env_runner_group.probe_unhealthy_env_runners(SECONDS_FOR_PROBE)

    def load_policies(self, weights: Mapping[str, Arrays]) -> None:
        if self._ahead is not None:
            # That batch is being played by other policies than will learn from it.
            self._ahead.answers(self.run_spec.config.resources.runner_timeout_seconds)
            self._ahead = None
        self._on_learners(lambda one: one.core.load_weights(weights))

    def training_state(self, replay: bool) -> dict[str, Arrays]:
        state = {"training": self._on_learners(lambda one: one.core.training_state())}
        if replay and (buffer := self._on_learners(lambda one: one.core.replay_state())):
            state["replay"] = buffer
        return state

    def load_training_state(self, state: Mapping[str, Arrays], env_steps: int) -> None:
        self.env_steps = env_steps
        if state:
            training = state["training"]
            self._on_learners(lambda one: one.core.load_training_state(training))
        if replay := state.get("replay"):
            self._on_learners(lambda one: one.core.load_replay_state(replay))

    def _iterate(self, step: Callable[[], dict[str, Any]]) -> tuple[dict[str, Any], Iteration]:
        self._done = []
        result = step()
        iteration = Iteration(
            sum(part.env_steps for part in self._done),
            concatenate(
                [part.episodes for part in self._done], len(self.run_spec.game.spec.agents)
            ),
            mean_metrics([part.metrics for part in self._done]),
        )
        by_module = result.setdefault("learners", {})
        for key, value in iteration.metrics.items():
            policy, _, name = key.rpartition("/")
            module = self.module_ids.get(policy)
            by_module.setdefault(module or "__all_modules__", {})[name if module else key] = value
        return result, iteration

    def _call_envs(self, call: EnvCall) -> list[list[Any]]:
        request, resources = self._request(), self.run_spec.config.resources
        # The local runner may also have games from a time when no other was left.
        local = resources.samples_locally or self.env_runner.has_games
        answers = [self.env_runner.call_envs(request, call)] if local else []
        remote = RemoteCall(
            self.env_runner_group, BatchedEnvRunner.call_envs, request=request, call=call
        )
        return [*answers, *remote.answers(resources.runner_timeout_seconds).values()]

    def _start_sampling(self, request: SampleRequest) -> RemoteCall:
        return RemoteCall(self.env_runner_group, BatchedEnvRunner.sample, request=ray.put(request))


def _shards(rollouts: Mapping[str, Rollout], count: int) -> list[dict[str, Rollout]]:
    """Split by copies of the game, which keeps each step's agents together."""
    return [
        {name: rollout.copies(slice(index, None, count)) for name, rollout in rollouts.items()}
        for index in range(count)
    ]
