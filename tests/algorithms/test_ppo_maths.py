"""PPO's parts, against computations that share nothing with them."""

import numpy as np
import pytest
import torch
from chaos_games import SERIALS
from hypothesis import given, settings
from hypothesis import strategies as st
from in_process import learner_of, planned, sampler_for

from marl.algorithms.optimizer import EPSILON, FlatAdam
from marl.algorithms.ppo import losses
from marl.algorithms.ppo.happo import _log_ratio


def advantages_of(rollout, values, finals, gamma, lam):
    ends = {"terminated": rollout.terminated, "truncated": rollout.final >= 0}
    turns = {"acted": rollout.acted, "next_step": rollout.next_step}
    arrays = rollout.rewards, values, rollout.following(values, finals)
    return losses.advantages(*arrays, **ends, **turns, gamma=gamma, gae_lambda=lam)


def test_advantages_of_plain_arrays_stop_at_each_kind_of_end():
    rewards, values, next_values = np.ones(5), np.full(5, 2.0), np.full(5, 8.0)
    ends = {"terminated": np.arange(5) == 1, "truncated": np.arange(5) == 2}
    found = losses.advantages(rewards, values, next_values, **ends, gamma=0.5, gae_lambda=0.5)
    assert found.tolist() == [3 - 1 / 4, -1, 3, 3 + 3 / 4, 3]


def test_values_are_bootstrapped_on_truncation_and_not_on_termination():
    run_spec, start = planned("env.factory=tiny_games:Survival", "env.kwargs.length=1")
    rollout = sampler_for(run_spec, start).sample(3).rollouts["a"]
    values = np.full(rollout.acted.shape, 7, np.float32)
    finals = np.full(len(rollout.finals["observation"]), 10, np.float32)
    targets = (advantages_of(rollout, values, finals, 0.9, 0.95) + values)[:-1]
    died = rollout.actions[:-1, ..., 0] == 1
    assert died.any() and not died.all()
    assert targets[died] == pytest.approx(2)
    assert targets[~died] == pytest.approx(1 + 0.9 * 10)


@pytest.mark.parametrize("game", ["ChaosTogether", "ChaosInTurn"])
def test_advantages_are_the_lambda_weighted_mean_of_n_step_returns(game):
    run_spec, start = planned(f"env.factory=chaos_games:{game}", "algorithm.num_envs=2")

    @settings(max_examples=15)
    @given(st.integers(0, 2**32), st.floats(0, 1), st.floats(0, 1))
    def check(seed, gamma, lam):
        sampler, rng = sampler_for(run_spec, start, seed), np.random.default_rng(seed)
        sampler.sample(3)
        rollout = sampler.sample(10).rollouts["a"]
        values = rng.normal(size=rollout.acted.shape).astype(np.float32)
        finals = rng.normal(size=len(rollout.finals["observation"])).astype(np.float32)
        expected = np.zeros(values.shape)
        for t, *lane in np.argwhere(rollout.acted):
            n_step, earned, cell = [], 0.0, (t, *lane)
            while rollout.acted[cell]:
                earned += gamma ** len(n_step) * rollout.rewards[cell]
                discount = gamma ** (len(n_step) + 1)
                if rollout.terminated[cell] or rollout.final[cell] >= 0:
                    last = 0 if rollout.terminated[cell] else finals[rollout.final[cell]]
                    n_step.append(earned + discount * last)
                    break
                cell = (rollout.next_step[cell], *lane)
                n_step.append(earned + discount * values[cell])
            weights = [(1 - lam) * lam**n for n in range(len(n_step) - 1)]
            target = np.dot([*weights, 1 - sum(weights)], n_step)
            expected[t, *lane] = target - values[t, *lane]
        found = advantages_of(rollout, values, finals, gamma, lam)
        assert found == pytest.approx(expected, abs=1e-4)

    check()


@pytest.mark.parametrize("continuous", [False, True])
def test_the_loss_matches_torch_distributions(continuous):
    run_spec, start = planned("env=simple_spread", f"env.kwargs.continuous_actions={continuous}")
    learner = learner_of(run_spec)
    policy = learner.policies["agent"]
    batch = learner.batches(sampler_for(run_spec, start).sample(4).rollouts)["agent"]
    noise = torch.randn(len(batch.acted), generator=torch.Generator().manual_seed(0))
    batch.columns["log_prob"] += 0.3 * noise
    (block,) = batch.blocks(*batch.minibatches(1, np.random.default_rng(0)))
    seen, actions, old, advantage, target = (
        block[key] for key in ("observation", "action", "log_prob", "advantage", "target")
    )
    outputs = policy.action_head(policy.actor.encoder(seen))
    if continuous:
        normal = torch.distributions.Normal(outputs, policy.log_std.exp())
        distribution = torch.distributions.Independent(normal, 1)
    else:
        distribution, actions = torch.distributions.Categorical(logits=outputs), actions[:, 0]
    ratio = (distribution.log_prob(actions) - old).exp()
    gain = torch.where(advantage > 0, ratio.clamp(max=1.2), ratio.clamp(min=0.8)) * advantage
    value = policy.value_head(policy.critic.encoder(seen))[:, 0]
    terms = learner.actor_loss(block, block.actor()) | learner.critic_loss(block, value)
    assert (ratio > 1.2).any() and (ratio < 0.8).any()
    torch.testing.assert_close(terms["policy_loss"], -gain)
    torch.testing.assert_close(terms["entropy"], -0.01 * distribution.entropy())
    torch.testing.assert_close(terms["value_loss"], 0.5 * (value - target) ** 2)


@pytest.mark.parametrize("model", ["mlp", "gru", "lstm"])
@pytest.mark.parametrize("game", ["ChaosTogether", "ChaosInTurn"])
def test_the_learner_replays_exactly_what_the_runner_played(game, model):
    """So memory is cleared, held and carried over in the same way on both sides."""
    words = [f"env.factory=chaos_games:{game}", f"model={model}", "algorithm.sequence_length=4"]
    run_spec, start = planned(*words, f"model.previous={model != 'mlp'}")
    learner = learner_of(run_spec)
    policy = learner.policies["a"]
    with torch.no_grad():
        policy.action_head.weight.mul_(100)
    # An observation is a serial number, and with no statistics all would be clipped to one value.
    seen = next(SERIALS) + torch.arange(2000.0)[:, None]
    policy.normalizers["observation"].update(seen.expand(-1, *policy.policy_spec.observation.shape))
    sampler = sampler_for(run_spec, start, policies=learner.policies)
    for steps in (5, 1, 11):
        rollout = sampler.sample(steps).rollouts["a"]
        batch = learner.batches({"a": rollout})["a"]
        assert batch.compute(_log_ratio).abs().max() < 1e-4
        replayed = batch.compute(lambda block: torch.ones(len(block.cells)))
        assert np.array_equal(replayed, rollout.acted.ravel())
    assert rollout.log_probs[rollout.acted].std() > 0.1


def test_happo_weighs_each_advantage_by_the_updates_before_it(monkeypatch):
    run_spec, start = planned("env=simple_spread", "algorithm=happo")
    learner = learner_of(run_spec)
    rollouts = sampler_for(run_spec, start, policies=learner.policies).sample(6).rollouts
    moves = learner.batches(rollouts)
    plain = {agent: own.columns["advantage"].clone() for agent, own in moves.items()}
    order, optimize = [], learner.optimize
    monkeypatch.setattr(
        learner, "optimize", lambda *args: order.append(args[0].name) or optimize(*args)
    )
    learner.update_in_turn(list(moves.values()), np.random.default_rng(0))
    factor, acted = 1.0, rollouts["agent_0"].acted.ravel()
    for agent in order:
        columns, policy = moves[agent].columns, learner.policies[agent]
        torch.testing.assert_close(columns["advantage"][acted], plain[agent][acted] * factor)
        logits = policy.action_head(policy.actor.encoder(columns["observation"])).detach()
        now = torch.distributions.Categorical(logits=logits).log_prob(columns["action"][:, 0])
        factor = factor * (now - columns["log_prob"]).exp()[acted]
    assert sorted(order) == sorted(moves) and (factor - 1).abs().max() > 0.05


@pytest.mark.parametrize("compiled", [True, False])
def test_flat_adam_is_adam_with_a_clipped_gradient(monkeypatch, compiled):
    monkeypatch.setattr("marl.kernels.layers.ENABLED", compiled)
    torch.manual_seed(0)
    ours, theirs = torch.nn.Linear(3, 9), torch.nn.Linear(3, 9)
    theirs.load_state_dict(ours.state_dict())
    flat = FlatAdam(dict(ours.named_parameters()))
    adam = torch.optim.Adam(theirs.parameters(), lr=0.05, eps=EPSILON)
    for scale in (10, 0.01, 1, 3):
        x = torch.randn(5, 3)
        for network in (ours, theirs):
            (network(x).square().mean() * scale).backward()
        flat.step(0.05, 0.5)
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 0.5)
        adam.step()
        adam.zero_grad()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
