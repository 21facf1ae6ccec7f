"""A PPO learner with a batch of noise, for tests that compare its gradients."""

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from in_process import planned, sampler_for
from pettingzoo import ParallelEnv

import marl
from marl.algorithms.ppo.learner import PPOLearner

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
