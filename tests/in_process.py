"""Short ways to a run's spec, a sampler and a learner, for tests that look inside training."""

import numpy as np
from algorithm_of import algorithm_of

import marl
from marl.algorithms.assembly import make_sampler, team_rewards
from marl.composition import compose
from marl.envs.game import Game
from marl.rollouts.sampler import Sampler
from marl.training.new_run import new_run

SMALL = (
    "algorithm.num_envs=16",
    "algorithm.batch_env_steps=192",
    "algorithm.minibatches=2",
    "algorithm.lr=0.01",
    "evaluation.episodes=0",
    "resources.threads=1",
)


def planned(*words):
    config = compose([*SMALL, *words])
    return new_run(config, Game(config.env))


def sampler_for(run_spec, start, seed=0, policies=None, as_in_training=False):
    """A sampler with the run's untrained policies, or the ones given."""
    policies = policies or {name: weights.build() for name, weights in start.policies.items()}
    rng = np.random.default_rng(seed)
    env = run_spec.game.batch(run_spec.sampling.num_envs, rng)
    if as_in_training:
        return make_sampler(run_spec, env, policies, start.record.frozen, rng)
    return Sampler(env, policies, start.record.frozen, rng, team_rewards(run_spec))


def learner_of(run_spec):
    with algorithm_of(run_spec) as algorithm:
        return algorithm.learner_group._learner.core


def train_small(*words, steps=3000):
    return marl.train([*SMALL, f"stop.env_steps={steps}", *words])


def returns(run, *words):
    """Each agent's mean return in a fresh evaluation."""
    result = marl.evaluate([f"checkpoint={run.path}", "trust=true", "episodes=128", *words])
    return {agent: figure["mean"] for agent, figure in result["agents"].items()}
