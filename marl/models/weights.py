"""Policies as plain data, and the way back to networks."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import nn

from marl.envs.spaces import ObservationCodec
from marl.errors import UserError
from marl.models.input_layout import InputSpec
from marl.models.input_specs import parts_of
from marl.models.policy import Policy
from marl.models.spec import PolicySpec

Arrays = dict[str, np.ndarray]


def arrays_of(module: nn.Module) -> Arrays:
    """A copy of a module's parameters and buffers."""
    return {name: value.cpu().numpy().copy() for name, value in module.state_dict().items()}


def load_arrays(module: nn.Module, arrays: Mapping[str, np.ndarray]) -> None:
    module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch's generator, and that of a GPU `device`. Afterwards they are as they were."""
    gpus = [device.index] if device is not None and device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(seed)
        yield


def hollow_policy(policy_spec: PolicySpec) -> Policy:
    """One whose sizes can be read, with nothing allocated."""
    with torch.device("meta"):
        return Policy(policy_spec)


def new_policy(policy_spec: PolicySpec, seed: int) -> Policy:
    """An untrained policy."""
    with seeded(seed):
        return Policy(policy_spec)


@dataclass(frozen=True)
class Weights:
    """One policy at one moment."""

    policy_spec: PolicySpec
    arrays: Arrays

    @cached_property
    def digest(self) -> str:
        """The same for the same weights, however they were named or loaded."""
        found = hashlib.sha256()
        for name in sorted(self.arrays):
            found.update(self.arrays[name].tobytes())
        return found.hexdigest()

    def reading(self, seen: ObservationCodec) -> "Weights | None":
        """As it plays with the lists of entities in `seen`, or None if it cannot read those."""
        own = self.policy_spec
        if not own.observation.lists:
            return self
        spec = own.resized(parts_of(seen, own.model, lists=True))
        if spec is None or spec == own:
            return None if spec is None else self
        if spec.observation not in self._resized:
            if spec.critic in ("central", "team"):
                # Such a critic reads the observation flat, and so at one length only.
                spec = replace(spec, critic="none")
            arrays = {name: self.arrays[name] for name in hollow_policy(spec).state_dict()}
            self._resized[spec.observation] = Weights(spec, arrays)
        return self._resized[spec.observation]

    @cached_property
    def _resized(self) -> dict[InputSpec, "Weights"]:
        """Seats that are given the same object play as one policy."""
        return {}

    def check(self) -> None:
        """Refuse a spec that does not describe the arrays, before it allocates anything."""
        try:
            wanted = {k: v.shape for k, v in hollow_policy(self.policy_spec).state_dict().items()}
        except (RuntimeError, ValueError, TypeError, IndexError, ArithmeticError):
            wanted = {}
        if not wanted or wanted != {name: array.shape for name, array in self.arrays.items()}:
            raise UserError("its manifest asks for sizes that its weights do not have")
        if not all(np.isfinite(array).all() for array in self.arrays.values()):
            raise UserError("its weights hold NaN or infinity")

    def build(self) -> Policy:
        policy = new_policy(self.policy_spec, seed=0)
        load_arrays(policy, self.arrays)
        return policy
