"""iql, vdn, qmix, maddpg and masac from the outside: what they learn, and what they refuse."""

import numpy as np
import pytest
from in_process import sampler_for
from off_policy_games import QUICK, started

import marl
from marl.errors import Notice

pytestmark = pytest.mark.filterwarnings("ignore:All .* episodes had identical results")
CONTINUOUS = "env.kwargs.continuous_actions=true"


def learned(game, steps, *words):
    """Each agent's mean return in fresh episodes, when it takes its best actions."""
    run = marl.train([*QUICK, f"env.factory={game}", f"stop.env_steps={steps}", *words])
    result = marl.evaluate([f"checkpoint={run.path}", "trust=true", "greedy=true", "episodes=64"])
    return {agent: figure["mean"] for agent, figure in result["agents"].items()}


@pytest.mark.parametrize(("algorithm", "reached"), [("qmix", 8), ("vdn", 7)])
def test_with_full_exploration_only_a_mixer_solves_the_two_step_game(algorithm, reached):
    words = [f"algorithm={algorithm}", "algorithm.epsilon_end=1", "model.agent_id=true"]
    assert learned("off_policy_games:TwoStep", 3000, *words) == {"a_0": reached, "a_1": reached}


@pytest.mark.parametrize("algorithm", ["iql", "vdn"])
def test_a_time_limit_is_bootstrapped_and_a_death_is_not(algorithm):
    words = [f"algorithm={algorithm}", "env.kwargs.length=2", "algorithm.gamma=0.8"]
    words.append("env.teams={one:[a_0],two:[a_1]}")
    # Dying in the second step would make 3 of this episode, and 2 now is less than 1 / (1 - 0.8).
    found = learned("tiny_games:Survival", 1500, *words, "algorithm.epsilon_end=1")
    assert found == {"a_0": 2, "a_1": 2}


def test_iql_takes_the_best_legal_action():
    words = ["algorithm=iql", "env.kwargs.where=info"]
    assert learned("tiny_games:Masked", 600, *words)["a_0"] == pytest.approx(2.5, abs=0.2)


def test_iql_with_memory_learns_a_turn_based_game():
    words = ["algorithm=iql", "model=gru", "model.memory=16", "env.kwargs.hidden=true"]
    assert learned("tiny_games:Trap", 1500, *words) == {"p_0": 0, "p_1": 1}


def test_qmix_recalls_a_cue_with_an_lstm():
    words = ["algorithm=qmix", "model=lstm", "model.memory=16", "env.teams={us:[a_0,a_1]}"]
    assert learned("tiny_games:Recall", 1500, *words) == {"a_0": 1, "a_1": 1}


@pytest.mark.parametrize("algorithm", ["maddpg", "masac"])
@pytest.mark.slow
def test_continuous_teammates_learn_their_dials(algorithm):
    """Dials left in the middle earn 0."""
    words = [
        f"algorithm={algorithm}",
        "env.teams={us:[a_0,b_0]}",
        "env.reward=team_mean",
        "algorithm.critic_hidden=[64,64]",
    ]
    assert learned("off_policy_games:Aim", 3000, *words)["a_0"] > 0.8


@pytest.mark.parametrize(("target", "sign"), [(-3, -1), (1, 1), ("null", 0)])
def test_the_temperature_moves_entropy_towards_its_target(target, sign):
    """Actions in [-1, 1] have an entropy of at most log 2."""
    words = ["env.factory=off_policy_games:Aim", f"algorithm.target_entropy={target}"]
    with started("algorithm=masac", "algorithm.updates=4", *words) as (algo, learner, _):
        before = learner.log_temperatures.tolist()
        algo.train()
        assert (np.sign(np.subtract(learner.log_temperatures.tolist(), before)) == sign).all()


@pytest.mark.parametrize(
    ("words", "mixed", "alone"),
    [
        (["env=simple_adversary"], [("agent_0", "agent_1")], [("adversary_0",)]),
        (["env=simple_adversary", "sharing=all"], [("agent_0", "agent_1")], [("adversary_0",)]),
        (["env=simple_speaker_listener"], [("speaker_0", "listener_0")], []),
        (["env=simple_spread", "players.agent_1=random"], [("agent_0", "agent_2")], []),
        (["env=rps"], [], [("player_0",), ("player_1",)]),
    ],
)
def test_qmix_mixes_the_learners_of_a_team_and_nobody_else(words, mixed, alone):
    with started("algorithm=qmix", "algorithm.updates=1", *words) as (_, learner, start):
        groups = learner.groups
        assert [groups[team].agents for team in learner.mixers] == mixed
        assert [one.agents for team, one in groups.items() if team not in learner.mixers] == alone
        learner.rng = np.random.default_rng(0)
        figures = learner.learn(sampler_for(learner.run_spec, start).sample(4).rollouts, 0)
        assert all(figures[f"{team}/value_loss"] > 0 for team in groups)


def test_a_frozen_teammates_reward_counts_in_the_teams_value():
    """a_0 is paid 1 to stay or 2 to die, and a_1 1.5 on average."""
    words = ["algorithm=vdn", "env.factory=tiny_games:Survival", "players.a_1=random"]
    words += ["env.teams={us:[a_0,a_1]}", "env.time_limit=end", "algorithm.reward_scale=1"]
    with started(*words, "algorithm.gamma=0", "algorithm.updates=150") as (_, learner, start):
        learner.rng = np.random.default_rng(0)
        sampler = sampler_for(learner.run_spec, start, policies=learner.policies)
        learner.learn(sampler.sample(12).rollouts, 0)
        policy = learner.policies["a"]
        features, _ = policy.actor_features(policy.tensors({"observation": np.ones((1, 1))}))
        assert policy.action_head(features)[0].tolist() == pytest.approx([1.25, 1.75], abs=0.1)


def test_a_critic_can_attend_over_the_agents():
    words = ["env=simple_adversary", CONTINUOUS, "algorithm=maddpg", "model=attention"]
    with started(*words, "algorithm.updates=2") as (algo, learner, _):
        algo.train()
        assert learner.critics["agent_0"][0].encoder.whose.abs().sum() > 0


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["algorithm=qmix", CONTINUOUS], ["continuous actions", "maddpg, mappo, masac"]),
        (["algorithm=masac", "env=tictactoe"], ["turn-based", "iql"]),
        (["algorithm=vdn", "env=tictactoe"], ["turn-based", "iql"]),
        (["algorithm=iql", "env=null", "env.factory=tiny_games:EverySpace"], ["2 parts", "ippo"]),
        (["algorithm=iql", "env=rps", "competition=league"], ["competition=league", "ippo"]),
        (["algorithm=qmix", "model=attention"], ["central critic"]),
        (["algorithm=qmix", "algorithm.buffer_size=1e12"], ["GB", "Lower algorithm.buffer_size"]),
        (["algorithm=maddpg", CONTINUOUS, "algorithm.buffer_size=1e12"], ["GB"]),
        (["algorithm=iql", "env=pong", "algorithm.buffer_size=1e8"], ["GB"]),
        (["algorithm=iql", "algorithm.buffer_size=100"], ["Raise it to at least 1664"]),
    ],
)
def test_what_cannot_work_is_refused_with_what_would(refused, words, says):
    game = [] if any(word.startswith("env=") for word in words) else ["env=simple_spread"]
    message = refused("train", *game, *words)
    assert all(part in message for part in says), message


def test_a_mixer_that_is_too_large_for_the_memory_is_refused(refused, monkeypatch):
    """Its first layer alone has 5,400 x 16,448 weights."""
    monkeypatch.setattr("marl.algorithms.replay.sizes.memory_limit", lambda: 3 * 2**30)
    words = ["env=simple_spread", "env.kwargs.N=30", "algorithm.hypernetwork_width=8192"]
    assert "algorithm.hypernetwork_width" in refused("train", "algorithm=qmix", *words)


def test_a_mixer_says_when_it_has_teams_of_one():
    with (
        pytest.warns(Notice, match="nobody to mix with adversary_0: a team of one"),
        started("algorithm=vdn", "env=simple_adversary"),
    ):
        pass


@pytest.mark.parametrize(
    ("last", "valued"), [("[0,0,1]", [0, 0, 1]), ("[0,0,0]", [0, 1, 1]), ("null", [0, 1, 1])]
)
def test_after_a_time_limit_only_legal_actions_are_valued(last, valued):
    words = "algorithm=iql", "env.factory=off_policy_games:Rent", f"env.kwargs.last={last}"
    with started(*words) as (algorithm, _, _):
        finals = algorithm.sample()[0].rollouts["a"].agent_finals["legal"]
    assert len(finals) and (finals == valued).all()
