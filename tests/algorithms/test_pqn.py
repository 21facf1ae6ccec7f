"""PQN-VDN, and a recurrent policy that is shown its last action without its reward."""

import json

import numpy as np
import pytest
import torch
from in_process import planned, returns, sampler_for, train_small

import marl
from marl.algorithms.assembly import make_learner
from marl.training.running import resume

pytestmark = pytest.mark.filterwarnings("ignore:All .* episodes had identical results")
EXIT = ("env.factory=games.team_games:Exit", "env.teams={a:[a_0,a_1]}", "env.kwargs.together=1.0")


def test_an_agent_leaves_when_that_pays_its_team_later():
    """Leaving in time is worth 7 a head, leaving at once 6, and staying 3."""
    run = train_small("algorithm=pqn", *EXIT, "algorithm.minibatches=4", steps=2000)
    assert np.mean(list(returns(run).values())) == pytest.approx(7)


def test_it_recalls_a_cue_and_resumes_with_no_word_of_a_buffer(recwarn):
    words = "env.factory=tiny_games:Recall", "env.teams={a:[a_0,a_1]}", "model=gru"
    run = train_small("algorithm=pqn", *words, "algorithm.minibatches=4", steps=3840)
    assert returns(run) == {"a_0": 1, "a_1": 1}
    resume(run.path, {"stop": {"env_steps": 4032}})
    last = json.loads((run.path / "metrics.jsonl").read_text().splitlines()[-1])
    assert "learner/a/value_loss" in last
    assert not [one for one in recwarn if "buffer" in str(one.message)]


def test_each_epoch_holds_every_move_of_the_latest_batch_once():
    run_spec, start = planned("algorithm=pqn", "env=simple_spread", "algorithm.epochs=3")
    learner = make_learner(run_spec, {name: one.build() for name, one in start.policies.items()})
    sampler = sampler_for(run_spec, start)
    for steps in (0, 192):
        rollouts = sampler.sample(12).rollouts
        learner.update(rollouts, steps, 0)
    batches = [one["agent"] for one in learner.batches(["agent"])]
    assert len(batches) == 3 * 2
    played = np.sort(rollouts["agent"].rewards[rollouts["agent"].acted])
    for epoch in (batches[:2], batches[4:]):
        paid = torch.cat([batch.column("rewards") for batch in epoch])
        assert np.sort(paid.ravel()) == pytest.approx(played)


def test_its_values_stay_bounded_far_from_all_that_it_has_seen():
    _, start = planned("algorithm=pqn", "env=simple_spread")
    features, _ = (
        start.policies["agent"].build().actor_features({"observation": 1e6 * torch.eye(18)})
    )
    assert features.square().mean(1).max() <= 1


def test_a_key_of_the_replay_learners_is_refused(refused):
    assert "n_step" in refused("train", "env=simple_spread", "algorithm=pqn", "algorithm.n_step=3")


@pytest.mark.parametrize(("previous", "hears_reward"), [("true", True), ("action", False)])
def test_a_memory_may_be_given_its_action_alone(previous, hears_reward):
    run = train_small("env=rps", "model=gru", f"model.previous={previous}", steps=192)
    policy = marl.load(run.path).contents.policies["player"].build()
    # After rock and a draw, after paper and a draw, and after rock and a win.
    arrays = {
        "observation": np.zeros((3, *policy.policy_spec.observation.shape), np.float32),
        "memory": np.zeros((3, policy.memory_size), np.float32),
        "previous": np.float32([[1, 0, 0, 0], [0, 1, 0, 0], [1, 0, 0, 1]]),
    }
    memory = policy.act(arrays, "greedy", np.random.default_rng(0))["memory"]
    assert not np.allclose(memory[0], memory[1])
    assert np.allclose(memory[0], memory[2]) != hears_reward


def test_an_action_that_is_not_taken_falls_with_the_others_where_every_step_costs():
    words = "env.factory=off_policy_games:Rent", "env.teams={us:[a_0,b_0]}", "algorithm.gamma=0.9"
    run = train_small("algorithm=pqn", *words, "algorithm.minibatches=16", "algorithm.lr=1e-4")
    player = marl.load(run.path).player("a_0")
    player.act(0, info={"action_mask": np.ones(3, np.int8)})
    assert player.last.q_values.max() < -3 and np.ptp(player.last.q_values) < 0.5


def test_it_resumes_beside_a_learner_whose_buffer_was_saved():
    words = ["env.factory=off_policy_games:Rent", "algorithm=iql", "algorithm.groups.b.name=pqn"]
    words += ["checkpoints.replay=true", "evaluation.episodes=0", "stop.env_steps=1"]
    run = marl.train([*words, "algorithm.num_envs=4", "algorithm.batch_env_steps=64"])
    assert resume(run.path, {"stop": {"env_steps": 128}}).env_steps >= 128
