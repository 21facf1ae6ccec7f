"""PPO's losses inside the kernel, held to the learner's own `actor_loss` and `critic_loss`."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from in_process import planned, sampler_for
from pettingzoo import ParallelEnv

import marl
from marl.algorithms.ppo.learner import PPOLearner
from marl.kernels import layers, ppo

SPACES = {
    "one": Discrete(2),
    "many": Discrete(19),
    "parts": MultiDiscrete([3, 2, 4]),
    "numbers": Box(-1, 1, (3,)),
}


class Noise(ParallelEnv):
    """Two agents see and are paid noise, have random masks, and leave at random."""

    possible_agents = ("a_0", "a_1")

    def __init__(self, actions="one", width=3):
        self.actions, self.seen = SPACES[actions], Box(-np.inf, np.inf, (width,))

    def observation_space(self, agent):
        return self.seen

    def action_space(self, agent):
        return self.actions

    def reset(self, seed=None, options=None):
        self.rng, self.agents = np.random.default_rng(seed), list(self.possible_agents)
        return self._shown()

    def step(self, actions):
        seen, infos = self._shown()
        paid = {agent: self.rng.normal() for agent in self.agents}
        gone = {agent: self.rng.random() < 0.1 for agent in self.agents}
        self.agents = [agent for agent in self.agents if not gone[agent]]
        return seen, paid, gone, dict.fromkeys(gone, False), infos

    def _shown(self):
        seen = {a: self.rng.normal(size=self.seen.shape).astype("f4") for a in self.agents}
        infos = {agent: {} for agent in self.agents}
        if isinstance(self.actions, Discrete):
            for info in infos.values():
                info["action_mask"] = self.rng.integers(2, size=self.actions.n, dtype=np.int8)
                info["action_mask"][self.rng.integers(self.actions.n)] = 1
        return seen, infos


def prepared(*words, kind=PPOLearner):
    """A learner whose networks have moved since they played, and their batch."""
    sizes = "algorithm.num_envs=8", "algorithm.batch_env_steps=200"
    run_spec, start = planned(f"env.factory={marl.registry.register(Noise)}", *sizes, *words)
    policies = {name: weights.build() for name, weights in start.policies.items()}
    learner = kind(run_spec, policies)
    learner.build()
    rollouts = sampler_for(run_spec, start, policies=policies).sample(25).rollouts
    (batch,) = learner.batches(rollouts).values()
    torch.manual_seed(0)
    for parameter in batch.policy.parameters():
        parameter.data += 0.1 * torch.randn(parameter.shape)
    return learner, batch


def gradients(learner, batch):
    (units,), metrics = batch.minibatches(1, np.random.default_rng(0)), {}
    for (_, part), optimizer in learner.optimizers.items():
        optimizer.zero_grad()
        metrics |= learner.add_gradient(batch, part, units, 0.01)
    return metrics | {name: one.grad.clone() for name, one in batch.policy.named_parameters()}


def counted(patch):
    calls, real = [], ppo.FusedLoss.backward
    patch.setattr(ppo.FusedLoss, "backward", lambda *given: calls.append(1) or real(*given))
    return calls


NETWORKS = [
    "algorithm=ippo model=mlp",
    "algorithm=ippo model=mlp model.share_encoder=true",
    "algorithm=ippo model=gru model.memory=11",
    "algorithm=mappo model=mlp",
    "algorithm=mappo model=gru",
]
LIMITS = [("null", "null"), (0.2, "null"), ("null", 0.5), (0.1, 0.5)]


@pytest.mark.parametrize("seed", range(12))
def test_the_kernel_gives_the_learners_own_gradients(seed):
    rng = np.random.default_rng(seed)
    network, actions, limits = NETWORKS[seed % 5], list(SPACES)[seed % 4], LIMITS[seed // 3]
    width, hidden = rng.integers(1, 20), rng.integers(1, 70, rng.integers(1, 4)).tolist()
    activation = rng.choice(["relu", "tanh"])
    learner, batch = prepared(
        *network.split(),
        f"env.kwargs={{actions:{actions},width:{width}}}",
        f"model.hidden={hidden}",
        f"model.activation={activation}",
        f"algorithm.value_clip={limits[0]}",
        f"algorithm.huber_delta={limits[1]}",
    )
    with pytest.MonkeyPatch.context() as patch:
        calls = counted(patch)
        found = gradients(learner, batch)
        patch.setattr(layers, "ENABLED", False)
        batch.fused.clear()
        expected = gradients(learner, batch)
    assert len(calls) == 2 and found.keys() == expected.keys()
    for name, value in expected.items():
        tolerance = 1e-4 * float(value.abs().max()) + 1e-7
        torch.testing.assert_close(found[name], value, atol=tolerance, rtol=0, msg=name)


class Doubled(PPOLearner):
    def critic_loss(self, batch, values):
        return {name: 2 * term for name, term in super().critic_loss(batch, values).items()}


def test_a_learners_own_loss_and_a_hook_on_a_layer_are_never_passed_over(monkeypatch):
    usual, calls = gradients(*prepared()), counted(monkeypatch)
    doubled = gradients(*prepared(kind=Doubled))
    torch.testing.assert_close(doubled["value_head.weight"], 2 * usual["value_head.weight"])
    assert len(calls) == 1
    learner, batch = prepared()
    batch.policy.actor.encoder.register_forward_hook(lambda module, given, out: 0 * out)
    assert not gradients(learner, batch)["action_head.weight"].any()
