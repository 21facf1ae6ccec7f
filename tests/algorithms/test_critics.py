"""maddpg and masac with discrete actions, and whose reward their critics learn."""

import numpy as np
import pytest
import torch
from in_process import returns
from off_policy_games import QUICK, started

import marl
from marl.algorithms.actor_critic.gumbel import gumbel_sample
from marl.checkpoints import migrations
from marl.models.distributions import mask

pytestmark = pytest.mark.filterwarnings("ignore:All .* episodes had identical results")
DILEMMA = (
    "env=matrix",
    "env.kwargs={payoffs:[[3,0],[5,1]],second_payoffs:[[3,5],[0,1]]}",
    "env.teams={us:[player_0,player_1]}",
)


def train(algorithm, steps, *words):
    small = "algorithm.critic_hidden=[32]", "algorithm.updates=8"
    return marl.train([*QUICK, *small, f"algorithm={algorithm}", f"stop.env_steps={steps}", *words])


def test_a_gumbel_sample_is_a_legal_draw_of_each_part_and_passes_a_gradient():
    scores = torch.tensor([[0.0, 1, 9, -1, 0.5]], requires_grad=True)
    logits = mask(scores, torch.tensor([[1, 1, 0, 1, 1]]).bool()).expand(20_000, -1)
    drawn = gumbel_sample(logits, (3, 2), np.random.default_rng(0))
    assert set(drawn.unique().tolist()) == {0, 1} and (drawn.sum(1) == 2).all()
    first, second = 1 / (1 + np.e), 1 / (1 + np.e**1.5)
    expected = [first, 1 - first, 0, second, 1 - second]
    assert drawn.mean(0).tolist() == pytest.approx(expected, abs=0.01) and not drawn[:, 2].any()
    drawn[:, 0].mean().backward()
    assert scores.grad.sign().tolist() == [[1, -1, 0, 0, 0]]


@pytest.mark.parametrize("algorithm", ["maddpg", "masac"])
def test_the_best_legal_action_is_learned_and_resumed(algorithm):
    """The game raises at an illegal action."""
    run = train(algorithm, 400, "env.factory=tiny_games:Masked", "env.kwargs.where=observation")
    assert marl.resume([f"run_dir={run.path}", "stop.env_steps=800"]).env_steps >= 800
    assert returns(run, "greedy=true")["a_0"] == pytest.approx(2.5, abs=0.1)


def test_one_critic_reads_choices_in_parts_beside_another_agents_numbers():
    game = "env.factory=tiny_games:EverySpace", "env.kwargs.names=[several,bounded]"
    found = returns(train("masac", 1500, *game), "greedy=true")
    assert found["several_0"] == 1 and found["bounded_0"] > 0.7


@pytest.mark.parametrize(
    ("algorithm", "word", "paid"),
    [
        ("maddpg", "env.reward=own", 1),
        ("masac", "env.reward=own", 1),
        ("maddpg", "env.reward=team_mean", 3),
        ("masac", "algorithm.team_reward=true", 3),
    ],
)
@pytest.mark.slow
def test_teammates_in_a_dilemma_defect_for_their_own_reward_and_not_for_their_teams(
    algorithm, word, paid
):
    run = train(algorithm, 800, *DILEMMA, word)
    assert returns(run, "greedy=true", "episodes=2") == {"player_0": paid, "player_1": paid}


@pytest.mark.parametrize(("share", "sign"), [(0.9, -1), (1, 1)])
def test_the_entropy_that_is_wanted_counts_only_legal_actions(share, sign):
    """Three of four are legal, and an untrained policy has nearly all of log 3 = 0.79 log 4."""
    game = "env.factory=tiny_games:Masked", "env.kwargs.where=info", "algorithm.updates=1"
    with started("algorithm=masac", f"algorithm.discrete_entropy={share}", *game) as started_run:
        algorithm, learner, _ = started_run
        learner.policies["a"].action_head.bias.data[0] = 0.2
        before = learner.log_temperatures.item()
        algorithm.train()
        assert np.sign(learner.log_temperatures.item() - before) == sign


def test_a_seat_of_an_earlier_run_keeps_its_teams_critic():
    seats = {"a": {"name": "maddpg"}, "b": {"name": "iql"}}
    stored = {"env": {}, "algorithm": {"name": "mappo", "groups": seats}}
    algorithm = migrations.config(stored, 2)["algorithm"]
    assert algorithm["groups"]["a"]["team_reward"] is True
    assert "team_reward" not in algorithm | algorithm["groups"]["b"]
