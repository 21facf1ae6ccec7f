"""Models over the agent axis, and the Multi-Agent Transformer."""

import numpy as np
import pytest
import torch
from in_process import learner_of, planned, returns, sampler_for, train_small

import marl
from marl.algorithms.ppo.happo import _log_ratio
from marl.models.communication import DeepSets, GraphNetwork, TransformerEncoder

pytestmark = pytest.mark.filterwarnings("ignore::marl.errors.Notice")
WHISPER = "env.factory=games.team_games:Whisper"


def whispered(*words, steps=1300):
    run = train_small(WHISPER, "algorithm.lr=0.002", *words, steps=steps)
    return run, list(returns(run, "greedy=true").values())


def test_an_mlp_cannot_know_a_teammates_secret():
    assert max(whispered("model=mlp")[1]) < 0.65


@pytest.mark.parametrize("word", ["model=gnn", "model=deepsets", "algorithm=mat"])
@pytest.mark.slow
def test_agents_that_talk_learn_it_and_play_so_when_loaded(word):
    run, found = whispered(word, *["env.teams={a:[a_0,a_1]}"] * (word == "algorithm=mat"))
    assert found == [1, 1]
    checkpoint = marl.load(run.path, trust=True)
    env, player = checkpoint.make_env(), checkpoint.joint_player(greedy=True)
    for seed in range(6):
        assert env.step(player.act(env.reset(seed=seed)[0]))[1] == {"a_0": 1, "a_1": 1}
    with pytest.raises(marl.UserError, match="joint_player"):
        checkpoint.player("a_0").act(env.reset(seed=0)[0]["a_0"])


def test_a_gnn_hears_only_its_neighbours():
    near = ("model=gnn", "model.position=[1]", "env.kwargs.agents=4")
    assert whispered(*near, "model.radius=1")[1] == [1] * 4
    assert max(whispered(*near, "model.radius=0.5", steps=600)[1]) < 0.65


def test_a_transformers_agents_take_roles_though_they_see_the_same():
    run = train_small(
        "env.factory=tiny_games:Roles", "algorithm=mat", "algorithm.lr=0.003", steps=1500
    )
    assert returns(run)["a_0"] > 0.95


@pytest.mark.parametrize(
    "make",
    [
        lambda: GraphNetwork(8, 2, 2, [], None),
        lambda: DeepSets(8),
        lambda: TransformerEncoder(8, 2, 2),
    ],
)
def test_an_absent_agent_is_as_good_as_none(make):
    torch.manual_seed(0)
    layers, features = make(), torch.randn(5, 4, 8)
    present = torch.tensor([True, False, True, True]).expand(5, 4)
    fewer = layers(features[:, present[0]], present[:, present[0]], None)
    torch.testing.assert_close(layers(features, present, None)[:, present[0]], fewer)


@pytest.mark.parametrize("words", [["model=gnn", "algorithm=mappo"], ["algorithm=mat"]], ids=str)
def test_the_learner_replays_what_was_played_as_agents_come_and_go(words):
    teams = "env.teams={a:[a_0,a_1,b_0]}"
    run_spec, start = planned("env.factory=chaos_games:ChaosTogether", teams, *words)
    learner = learner_of(run_spec)
    with torch.no_grad():
        learner.policies["a"].action_head.weight.mul_(100)
    rollouts = sampler_for(run_spec, start, policies=learner.policies).sample(12).rollouts
    assert not rollouts["a"].acted[:-1].all() and np.std(rollouts["a"].log_probs) > 0.1
    assert learner.batches(rollouts)["a"].compute(_log_ratio).abs().max() < 1e-4


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["env=tictactoe", "model=gnn"], "turn-based"),
        (["env=simple_spread", "model=gnn", "algorithm=qmix"], "whole steps"),
        (["env=simple_adversary", "model=deepsets", "sharing=all"], "rivals"),
        (["env=simple_spread", "model=gnn", "model.radius=1"], "model.position"),
        (["env=simple_spread", "model=gru", "algorithm=mat"], "no memory"),
    ],
)
def test_what_cannot_talk_is_refused(refused, words, cause):
    assert cause in refused("train", *words)
