"""`marl.Learner`: what every learning rule builds on."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from marl import host, seeds
from marl.algorithms import attributes, plain_data, speed
from marl.algorithms.optimizer import FlatAdam
from marl.errors import UserError
from marl.models.policy import Policy
from marl.models.weights import Arrays, arrays_of, load_arrays, seeded
from marl.rollouts.rollout import Rollout
from marl.run_spec import RunSpec

T = TypeVar("T")


def linear(start: float, end: float, progress: float) -> float:
    """A schedule's value when a fraction `progress` of it has passed."""
    return start + (end - start) * min(progress, 1.0)


class Learner:
    """A learning rule. A subclass gives `prepare` and `learn`.

    marl saves and restores it, with the attributes that a subclass changes. Where there are several
    data-parallel learners, `index` is its place among them.

    Attributes:
        run_spec: The run's checked config. `settings` is the algorithm's own part of it.
        policies: The networks that play, by name, on `device`.
        rng: The source of all randomness in an update.
        progress: The fraction of the run that has passed, for schedules.
        lagging: The rollouts were not played by quite the policies as they are now.
    """

    def __init__(self, run_spec: RunSpec, policies: Mapping[str, Policy], index: int = 0) -> None:
        self.run_spec, self.settings = run_spec, run_spec.settings
        self.policies = {name: policies[name] for name in run_spec.policy_specs}
        self.device = next(iter(self.policies.values())).exploration.device
        self.progress, self.lagging = 0.0, False
        self._index, self._data_parallel = index, run_spec.config.resources.learners > 1
        self._optimizers: dict[str, FlatAdam] = {}
        self._networks: dict[str, nn.Module] = {}

    def prepare(self) -> None:
        """Make the optimisers with `optimizer`, and register any other networks with `keep`."""
        raise NotImplementedError

    def learn(self, rollouts: Mapping[str, Rollout], progress: float) -> dict[str, float]:
        """Update from each policy's rollout, and return metrics to log.

        `progress` runs from 0 to 1 over the run. The networks are in training mode only here.
        Inputs are normalised as they were when played, but for a run's first rollouts, which set
        the statistics.
        """
        raise NotImplementedError

    def rewards(self, name: str, rollout: Rollout) -> np.ndarray:
        """[T, B, n]: what the policy `name` learns from, in place of `rollout.rewards`.

        It is called once an iteration for each policy in turn, before `learn`.
        """
        return rollout.rewards.copy()

    def optimizer(self, name: str, parameters: Mapping[str, nn.Parameter]) -> FlatAdam:
        """An Adam for some named parameters, whose state goes into checkpoints."""
        self._require_new("optimizer", name, self._optimizers)
        self._optimizers[name] = FlatAdam(parameters, self.total)
        return self._optimizers[name]

    def keep(self, name: str, network: nn.Module) -> Any:
        """Move a network that only training needs to the device, and put it into checkpoints."""
        if self._networks.get(name) is not network:
            self._require_new("keep", name, self._networks)
        self._networks[name] = network.to(self.device).eval()
        return network

    def total(self, value: Tensor) -> Tensor:
        """Sum a tensor over the data-parallel learners, in place."""
        if self._data_parallel:
            torch.distributed.all_reduce(value)
        return value

    def tensor(self, array: np.ndarray) -> Tensor:
        # An array from another process is read-only, which torch does not allow.
        return torch.from_numpy(np.require(array, requirements="W")).to(self.device)

    def evaluating(self) -> contextlib.AbstractContextManager[None]:
        """Within `learn`: run the networks as they play, with no dropout."""
        return self._in_mode(training=False)

    def side_by_side(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        """Run jobs that share nothing. Learners must meet, and dropout draw, in one order."""
        in_order = self._data_parallel or self.device.type != "cpu"
        layers = (layer for policy in self.policies.values() for layer in policy.modules())
        in_order = in_order or any("Dropout" in type(layer).__name__ for layer in layers)
        return speed.side_by_side(jobs, self.run_spec.threads, in_order)

    def training_state(self) -> Arrays:
        """Everything but the policies and the replay buffer that resuming needs."""
        parts = {f"optimizer/{name}": part.arrays() for name, part in self._optimizers.items()}
        parts |= {f"network/{name}": arrays_of(part) for name, part in self._networks.items()}
        state = {f"{part}/{name}": array for part in parts for name, array in parts[part].items()}
        own, baseline = attributes.added_by_the_user(self), self._baseline
        if changed := {name: one for name, one in own.items() if baseline.changed(name, one)}:
            remade = [name for name in changed if name in baseline]
            kept = attributes.keep(type(self).__name__, changed, baseline, remade)
            state[attributes.ARRAY] = plain_data.to_array(vars(kept))
        return state

    def load_training_state(self, state: Arrays) -> None:
        for name, optimizer in self._optimizers.items():
            optimizer.load_arrays(
                {key: state[f"optimizer/{name}/{key}"] for key in optimizer.arrays()}
            )
        for name, network in self._networks.items():
            load_arrays(
                network, {key: state[f"network/{name}/{key}"] for key in network.state_dict()}
            )
        if attributes.ARRAY in state:
            for name, value in plain_data.from_array(state[attributes.ARRAY])["values"].items():
                if name not in attributes.reserved(type(self)):
                    new = getattr(self, name, None)
                    setattr(
                        self, name, plain_data.poured(plain_data.decode(value), new, self.device)
                    )

    def replay_state(self) -> Arrays:
        """The replay buffer, for an algorithm that has one."""
        return {}

    def load_replay_state(self, state: Arrays) -> None:
        return

    def load_weights(self, weights: Mapping[str, Arrays]) -> None:
        """Replace some policies' weights, and start their optimisation afresh."""
        for name, arrays in weights.items():
            load_arrays(self.policies[name], arrays)
        for optimizer in self._optimizers.values():
            optimizer.reset()

    def build(self) -> None:
        """Call `prepare` with its seed set, and note what a resumed run would make again."""
        speed.keep_freed_memory()
        with seeded(seeds.integer(self.run_spec.config.seed, seeds.Stream.LEARNER), self.device):
            self.prepare()
        networks = [*self.policies.values(), *self._networks.values()]
        saved = [one for n in networks for one in (*n.modules(), *n.parameters(), *n.buffers())]
        self._baseline = attributes.Baseline(
            attributes.added_by_the_user(self), [self, *saved, *self._optimizers.values()]
        )

    def update(
        self, rollouts: Mapping[str, Rollout], env_steps: int, progress: float
    ) -> dict[str, float]:
        """Call `learn` with its seeds set, and keep the normalisers' statistics up to date."""
        rollouts = {name: rollouts[name] for name in self.policies}
        # `learn` may set any number of threads, so the present one is noted first.
        host.use_threads(torch.get_num_threads())
        self.env_steps, self.progress = env_steps, progress
        place = self.run_spec.config.seed, seeds.Stream.LEARNER, self._index, env_steps
        self.rng = seeds.generator(*place)
        normalizers = [
            (name, key) for name, one in self.policies.items() for key in one.normalizers
        ]
        unset = [(n, key) for n, key in normalizers if not self.policies[n].normalizers[key].count]
        self.lagging = bool(unset) or self.run_spec.config.resources.overlap
        for name, key in unset:
            self._update_normalizer(name, key, rollouts[name])
        # Dropout draws from torch's own generator.
        with seeded(seeds.integer(*place, 0), self.device):
            rollouts = {name: self._rewarded(name, one) for name, one in rollouts.items()}
            with self._in_mode(training=True):
                metrics = self.learn(rollouts, progress)
        for name, key in (one for one in normalizers if one not in unset):
            self._update_normalizer(name, key, rollouts[name])
        # With these, a run can tell when the logged values are more than any play could earn.
        paid = np.concatenate([[0], *(one.rewards[one.acted] for one in rollouts.values())])
        return metrics | {"reward_min": float(paid.min()), "reward_max": float(paid.max())}

    def _require_new(self, method: str, name: str, taken: Mapping[str, Any]) -> None:
        """After `prepare`, a name is used again to replace what it held."""
        if name in taken and not hasattr(self, "_baseline"):
            raise UserError(
                f"{type(self).__name__}.prepare calls {method} twice with the name {name!r}, so "
                "checkpoints would lose the first. Give each its own name, such as its policy's."
            )

    def _rewarded(self, name: str, rollout: Rollout) -> Rollout:
        given, hook = self.rewards(name, rollout), f"{type(self).__name__}.rewards"
        if not isinstance(given, np.ndarray) or given.shape != rollout.acted.shape:
            raise UserError(
                f"{hook} gave a {type(given).__name__} of shape {list(getattr(given, 'shape', ()))}"
                f". Return a NumPy array of the shape of rollout.rewards, {[*rollout.acted.shape]}."
            )
        rewards = np.where(rollout.acted, given, 0).astype(np.float32, copy=False)
        if not np.isfinite(rewards).all() and np.isfinite(rollout.rewards).all():
            raise UserError(
                f"{hook} gave a move of {name} a reward that is NaN or infinite. "
                "Look for a division by zero or an overflow."
            )
        return replace(rollout, rewards=rewards)

    def _largest(self, value: Tensor) -> Tensor:
        """The maximum of a tensor over the data-parallel learners, in place."""
        if self._data_parallel:
            torch.distributed.all_reduce(value, torch.distributed.ReduceOp.MAX)
        return value

    def _update_normalizer(self, name: str, key: str, rollout: Rollout) -> None:
        if key in rollout.team_inputs:
            column, made = rollout.team_inputs[key], np.asarray(rollout.acted.any(2))
        else:
            column, made = rollout.agent_inputs[key], rollout.acted
        # Where everyone always moved, a view spares a copy of the largest array that there is.
        seen = (
            column[:-1].reshape(-1, *column.shape[made.ndim :]) if made[:-1].all() else column[made]
        )
        normalizer: Any = self.policies[name].normalizers[key]
        normalizer.update(self.tensor(seen), self.total, self._largest)

    @contextlib.contextmanager
    def _in_mode(self, training: bool) -> Iterator[None]:
        networks = [*self.policies.values(), *self._networks.values()]
        # A target network has nothing to train, and always stays as it plays.
        modes = {
            one: one.training for one in networks if any(p.requires_grad for p in one.parameters())
        }
        try:
            for network in modes:
                network.train(training)
            yield
        finally:
            for network, mode in modes.items():
                network.train(mode)
