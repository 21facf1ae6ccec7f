"""One of RLlib's own algorithms as a MarlAlgorithm. It samples with RLlib's own runner."""

import functools
import time
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from ray.rllib.algorithms.impala import IMPALA
from ray.rllib.utils.metrics.metrics_logger import MetricsLogger

from marl import host, seeds
from marl.algorithms.plugin import plugin_of
from marl.errors import GameError, UserError, notice
from marl.models.weights import Arrays
from marl.rllib.algorithm import MarlAlgorithm
from marl.rllib.env_runner import EnvCall, SampleRequest
from marl.rllib.remote_calls import RUNNER_LOST, RemoteCall
from marl.rllib.results import Iteration, Metrics, module_id
from marl.rllib.stock import state as learner_state
from marl.rllib.stock.bootstrap import KeepBootstrap
from marl.rllib.stock.configs import envs_per_runner
from marl.rllib.stock.env import Report, StockEnv, policies_by_seat, reward_unit
from marl.rllib.stock.modules import ActorCriticModule, QModule
from marl.rollouts.episodes import concatenate
from marl.run_spec import RunSpec

# How long to wait for Ray to bring a runner back, when none is left.
RESTART_SECONDS = 120
# RLlib's names for its learners' metrics, and ours.
METRICS = {
    "policy_loss": "policy_loss",
    "vf_loss": "value_loss",
    "entropy": "entropy",
    "mean_kl_loss": "kl",
    "qf_loss": "td_loss",
    "qf_mean": "q_mean",
    "gradients_default_optimizer_global_norm": "grad_norm",
}
WARMUP = "num_steps_sampled_before_learning_starts"


def stock_config(config: Any, run_spec: RunSpec) -> Any:
    """The plugin's own RLlib config, put on marl's game."""
    config.algo_class = _stock_class(config.algo_class)
    ids = {name: module_id(index) for index, name in enumerate(run_spec.policy_specs)}
    modules = {seat: ids[name] for seat, name in policies_by_seat(run_spec).items()}
    config.environment(StockEnv, disable_env_checking=True, normalize_actions=False)
    config.env_runners(
        num_envs_per_env_runner=envs_per_runner(run_spec),
        sample_timeout_s=run_spec.config.resources.runner_timeout_seconds,
    )
    config.multi_agent(
        policies=list(ids.values()), policy_mapping_fn=lambda seat, *_, **__: modules[seat]
    )
    config.reporting(
        min_time_s_per_iteration=0,
        min_sample_timesteps_per_iteration=run_spec.rollout_length * run_spec.sampling.num_envs,
    )
    if issubclass(config.algo_class, IMPALA):
        config.training(learner_connector=lambda *_, **__: KeepBootstrap())
    return config


@functools.cache
def _stock_class(rllib_class: type) -> type:
    # IMPALA's episodes and weights pass through Ray's store, even within one process.
    return type(
        rllib_class.__name__,
        (StockAlgorithm, rllib_class),
        {"needs_ray": issubclass(rllib_class, IMPALA)},
    )


class StockAlgorithm(MarlAlgorithm):
    """What marl adds to one of RLlib's Algorithm classes, which follows it among the bases."""

    @classmethod
    def changes(cls, config: Any) -> tuple[int | None, dict[str, Any]]:
        """RLlib reads the other settings from its config by itself."""
        return (None if config.seed == _learner_seed(config.run_spec) else config.seed), {}

    @classmethod
    def follow_run_spec(cls, config: Any) -> None:
        run_spec: RunSpec = config.run_spec
        kind = QModule if plugin_of(run_spec).head == "q" else ActorCriticModule
        config.rl_module(rl_module_spec=kind.specs(run_spec)).environment(
            env_config={"run_spec": run_spec}
        )
        config.debugging(seed=_learner_seed(run_spec))

    def setup(self, config: Any) -> None:
        self._seen: dict[str, np.ndarray] = {}
        self._late = 0
        self._warmup = self.config.get(WARMUP)
        with warnings.catch_warnings():
            # RLlib registers its env anew for each run in a process.
            warnings.filterwarnings("ignore", ".*Overriding environment rllib")
            super().setup(config)
        self._seed_replay()

    def restore_env_runners(self, env_runner_group: Any) -> list[int]:
        """RLlib calls this before each training step. It would wait for ever for a hung runner."""
        if env_runner_group is not self.env_runner_group:
            return []
        if (late := env_runner_group.num_env_runners_dropped_lifetime()) > self._late:
            self._late = late
            notice(
                "A remote runner was late, and RLlib has dropped its batch. "
                "If the game is just slow, raise resources.runner_timeout_seconds."
            )
        waited = time.monotonic() - self._answered
        if waited > self.run_spec.config.resources.runner_timeout_seconds:
            self._on_runners(lambda runner: None)
        if restored := super().restore_env_runners(env_runner_group):
            notice(RUNNER_LOST)
            self._on_runners(_brief, request=self._request())
        return restored

    def load_policies(self, weights: Mapping[str, Arrays]) -> None:
        by_id = {self.module_ids[name]: arrays for name, arrays in weights.items()}
        self._on_learners(partial(learner_state.load_weights, weights=by_id))
        self._seen = {}

    def training_state(self, replay: bool) -> dict[str, Arrays]:
        if replay and self.local_replay_buffer is not None:
            notice(f"{self.run_spec.sampling.name} cannot save its replay buffer, and refills it.")
        return {"training": self._on_learners(learner_state.training_state)}

    def load_training_state(self, state: Mapping[str, Arrays], env_steps: int) -> None:
        self.env_steps = env_steps
        if not state:
            return
        self._on_learners(partial(learner_state.load_training_state, state=state["training"]))
        # RLlib takes this count only as a runner's report.
        report = MetricsLogger(root=False)
        report.log_value(
            "num_env_steps_sampled_lifetime", env_steps, reduce="lifetime_sum", with_throughput=True
        )
        self.metrics.aggregate([report.reduce()], key="env_runners")
        self._seed_replay()
        # The buffer is empty again. A built algorithm's config refuses plain assignment.
        if self._warmup is not None:
            object.__setattr__(self.config, WARMUP, self._warmup + env_steps)

    def _iterate(self, step: Callable[[], dict[str, Any]]) -> tuple[dict[str, Any], Iteration]:
        run_spec = self.run_spec
        host.use_threads(run_spec.threads)
        # The normalisers move before sampling, so a batch is learned from, and then evaluated and
        # saved, with the statistics that it was played with.
        epsilon = self.config.get("epsilon") if plugin_of(run_spec).head == "q" else None
        exploration = float(np.interp(self.env_steps, *np.transpose(epsilon))) if epsilon else 0.0
        unit = reward_unit(run_spec.game)
        self._on_learners(partial(_prepare, seen=self._seen, exploration=exploration, unit=unit))
        self._on_runners(_brief, request=self._request())
        try:
            result = step()
        except RuntimeError as error:
            if isinstance(error.__cause__, GameError | UserError):
                raise error.__cause__ from None
            raise
        reports: list[Report] = [one for runner in self._on_runners(_collect) for one in runner]
        for report in reports:
            if report.failure is not None:
                raise report.failure
        seen = {
            module: [row for report in reports for row in report.seen[name]]
            for name, module in self.module_ids.items()
        }
        self._seen = {module: np.stack(rows) for module, rows in seen.items() if rows}
        episodes = [episode for report in reports for episode in report.episodes]
        iteration = Iteration(
            sum(report.env_steps for report in reports),
            concatenate(episodes, len(run_spec.game.spec.agents)),
            self._learner_metrics(result.get("learners", {}))
            | {"reward_min": min((one.reward_min for one in reports), default=0.0)}
            | {"reward_max": max((one.reward_max for one in reports), default=0.0)}
            | ({"epsilon": exploration} if epsilon else {}),
        )
        self.env_steps += iteration.env_steps
        return result, iteration

    def _call_envs(self, call: EnvCall) -> list[list[Any]]:
        self._on_runners(_brief, request=self._request())
        return self._on_runners(_call, call=call)

    def _seed_replay(self) -> None:
        """RLlib leaves its replay buffer unseeded."""
        if (buffer := self.local_replay_buffer) is not None:
            seed = self.run_spec.config.seed
            buffer.rng = seeds.generator(seed, seeds.Stream.LEARNER, self.env_steps)

    def _learner_metrics(self, learners: Mapping[str, Any]) -> Metrics:
        metrics: Metrics = {}
        for name, weights in self.policies().items():
            logged = learners.get(self.module_ids[name], {})
            # NaN is RLlib's word for a metric that was not logged in this iteration.
            found = {ours: float(logged.get(theirs, np.nan)) for theirs, ours in METRICS.items()}
            if not self.config.get("use_kl_loss"):
                del found["kl"]
            metrics |= {f"{name}/{key}": v for key, v in found.items() if not np.isnan(v)}
            layers = [
                array
                for key, array in weights.arrays.items()
                if "normalizer" not in key and key != "value_unit"
            ]
            # RLlib skips a gradient that is not finite, so this is what shows a run has diverged.
            squares = sum(float(torch.tensor(array).square().sum()) for array in layers)
            metrics[f"{name}/weight_norm"] = squares**0.5
        return metrics

    def _on_runners(self, work: Callable[..., Any], **kwargs: Any) -> list[Any]:
        """On those that sample: the remote ones that are alive, or else the one in this process."""
        group, self._answered = self.env_runner_group, time.monotonic()
        if not self.config.num_env_runners:
            return [work(group.local_env_runner, **kwargs)]
        timeout = self.run_spec.config.resources.runner_timeout_seconds
        while not (answers := RemoteCall(group, work, **kwargs).answers(timeout)):
            # With none left, APPO would turn to the runner in this process, which has no games.
            deadline = time.monotonic() + RESTART_SECONDS
            while not super().restore_env_runners(group):
                if time.monotonic() > deadline:
                    raise UserError("Every remote runner was lost. Go on with `marl resume`.")
                time.sleep(1)
            self._on_runners(_brief, request=self._request())
        self._answered = time.monotonic()
        return list(answers.values())


def _learner_seed(run_spec: RunSpec) -> int:
    return seeds.integer(run_spec.config.seed, seeds.Stream.LEARNER)


def _prepare(learner: Any, seen: Mapping[str, np.ndarray], exploration: float, unit: float) -> None:
    for name, module in learner.module.items():
        module.unwrapped().learn_in(unit)
        policy = module.unwrapped().policy
        policy.exploration.fill_(exploration)
        if name in seen:
            normalizer = policy.normalizers["observation"]
            normalizer.update(policy.tensors(seen)[name])
            if seen[name].dtype == np.float64 and normalizer.needs_float64():
                raise UserError(
                    "RLlib's own algorithms round observations to float32, which erases how some "
                    "of these vary. Subtract their offset in the game, or use algorithm=ippo."
                )


def _brief(runner: Any, request: SampleRequest) -> None:
    # RLlib would seed with seed + runner + copy, which collide with each other and across runs.
    seed = runner.config.run_spec.config.seed
    rng = seeds.generator(seed, seeds.Stream.RUNNER, runner.worker_index, request.env_steps)
    torch.default_generator.manual_seed(int(rng.integers(2**31)))
    runner.module.set_state(request.weights)
    for env, own in zip(runner.env.envs, rng.spawn(runner.num_envs), strict=True):
        env.unwrapped.open(request.seating, request.calls, own)


def _call(runner: Any, call: EnvCall) -> list[Any]:
    return [answer for env in runner.env.envs for answer in env.unwrapped.call(call)]


def _collect(runner: Any) -> list[Report]:
    envs = [env.unwrapped for env in runner.env.envs]
    reports = [env.report for env in envs]
    for env in envs:
        env.report = Report(failure=env.report.failure)
    return reports
