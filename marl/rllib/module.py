"""A policy as the RLModule that RLlib builds, moves to a device and keeps in step."""

from typing import Any

from gymnasium import spaces
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModuleSpec
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule

from marl.models.policy import Policy
from marl.models.spec import PolicySpec
from marl.models.weights import Arrays, arrays_of, load_arrays, new_policy
from marl.rllib.results import module_id
from marl.run_spec import RunSpec


class PolicyModule(TorchRLModule):
    def setup(self) -> None:
        self.policy = new_policy(self.model_config["policy_spec"], self.model_config["seed"])

    def get_state(self, *args: Any, **kwargs: Any) -> Arrays:
        return arrays_of(self.policy)

    def set_state(self, state: Arrays) -> None:
        load_arrays(self.policy, state)

    @classmethod
    def spec(cls, policy_spec: PolicySpec, seed: int) -> RLModuleSpec:
        seen = policy_spec.observation
        action_space: spaces.Space[Any] = spaces.Box(-1, 1, (policy_spec.action_size,))
        if len(policy_spec.choices) == 1:
            action_space = spaces.Discrete(policy_spec.choices[0])
        elif policy_spec.choices:
            action_space = spaces.MultiDiscrete(list(policy_spec.choices))
        low, high = (0, 255) if seen.dtype == "uint8" else (-float("inf"), float("inf"))
        return RLModuleSpec(
            module_class=cls,
            observation_space=spaces.Box(low, high, seen.shape, seen.dtype),  # type: ignore[arg-type]
            action_space=action_space,
            model_config={"policy_spec": policy_spec, "seed": seed},
        )

    @classmethod
    def specs(cls, run_spec: RunSpec) -> MultiRLModuleSpec:
        pairs = enumerate(zip(run_spec.policy_specs.values(), run_spec.weight_seeds(), strict=True))
        return MultiRLModuleSpec(
            rl_module_specs={module_id(index): cls.spec(*pair) for index, pair in pairs}
        )


def policies_in(module: Any, run_spec: RunSpec) -> dict[str, Policy]:
    """The policies of a run's MultiRLModule, by name."""
    return {name: module[module_id(i)].policy for i, name in enumerate(run_spec.policy_specs)}
