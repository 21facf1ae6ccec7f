"""What a player keeps of its last move, and what `record=` stores of it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from in_process import planned, sampler_for

import marl
from marl.algorithms.ppo.batch import TrainBatch
from marl.checkpoints import writing
from marl.models.weights import Weights

pytestmark = pytest.mark.filterwarnings("ignore::marl.errors.Notice")
PARADE = ["env.factory=games.watched_games:Parade", "env.teams={all:[a_0,a_1,a_2]}"]
IN_TURNS = ["env.factory=games.watched_games:ParadeInTurns"]
NO_STATE = "env.kwargs.has_state=false"


def saved(*words):
    """An untrained run whose chances are far from even, and whose values are about 5."""
    run_spec, start = planned("model.hidden=[8]", "algorithm.num_envs=2", *words)
    policies = {}
    for name, weights in start.policies.items():
        changed = {
            "action_head.weight": 100 * weights.arrays["action_head.weight"],
            "value_normalizer.mean": np.array(5.0),
            "value_normalizer.variance": np.array(9.0),
        }
        policies[name] = Weights(weights.policy_spec, weights.arrays | changed)
    start = replace(start, policies=policies)
    writing.write(Path("saved"), start, {})
    return run_spec, start


def recorded(*words):
    marl.evaluate(["checkpoint=saved", "trust=true", "episodes=2", "record=steps.npz", *words])
    with np.load("steps.npz") as file:
        return dict(file)


@pytest.mark.parametrize(
    "words",
    [
        [*PARADE, "algorithm=ippo", "model=gru"],
        [*PARADE, "algorithm=ippo", "model=gru", "model.share_encoder=true"],
        [*PARADE, "algorithm=mappo", "model=gru"],
        [*PARADE, "algorithm=mappo", "model=lstm", "sharing=none", NO_STATE],
        [*PARADE, "algorithm=mappo", "model=deepsets"],
        [*PARADE, "algorithm=mappo", "model=gnn"],
        [*PARADE, "algorithm=mat"],
        [*IN_TURNS, "algorithm=mappo", "model=gru"],
    ],
    ids=" ".join,
)
def test_recorded_values_and_chances_are_those_that_training_has(words):
    run_spec, start = saved(*words)
    steps, agents = recorded(), run_spec.game.spec.agents
    for name, rollout in sampler_for(run_spec, start).sample(5).rollouts.items():
        policy = start.policies[name].build()
        values = TrainBatch(name, rollout, policy, 8, True).values
        for place, agent in enumerate(policy.policy_spec.agents):
            made = rollout.acted[:, 0, place]
            moved = steps["acting"][:, agents.index(agent)]
            assert np.isnan(steps[f"values/{agent}"][~moved]).all() and made.sum() >= 2
            wanted = np.tile(values[made, 0, place], 2)
            np.testing.assert_allclose(steps[f"values/{agent}"][moved], wanted, rtol=1e-4)
            chances = steps[f"probabilities/{agent}"][moved]
            assert not chances[~steps[f"legal/{agent}"][moved]].any()
            # A transformer's later agents depend on what the earlier ones drew.
            if not (place and "algorithm=mat" in words):
                taken = chances[np.arange(made.sum()), rollout.actions[made, 0, place, 0]]
                wanted = np.exp(rollout.log_probs[made, 0, place])
                np.testing.assert_allclose(taken, wanted, rtol=1e-3)


def test_a_transformers_chances_follow_the_choices_before_it():
    saved(*PARADE, "algorithm=mat")
    steps = recorded("episodes=40")
    first = steps["step"] == 0
    leader, chances = steps["actions/a_0"][first], steps["probabilities/a_2"][first].round(6)
    assert len(np.unique(np.c_[leader, chances], axis=0)) == len(np.unique(chances, axis=0)) == 2


def played_by_hand(act):
    env = marl.load("saved", trust=True).make_env()
    observations, infos = env.reset(seed=0)
    while env.agents:
        decision = act({agent: observations[agent] for agent in env.agents}, infos)
        observations, _, _, _, infos = env.step(dict.fromkeys(env.agents, 0))
        yield decision


@pytest.mark.parametrize(
    ("words", "alone", "together"),
    [
        (["algorithm=ippo"], True, True),
        (["algorithm=mappo"], False, False),
        (["algorithm=mappo", NO_STATE], False, True),
    ],
)
def test_a_player_has_a_value_if_it_is_given_all_that_its_critic_reads(words, alone, together):
    saved(*PARADE, "model=gru", *words)
    steps, checkpoint = recorded(), marl.load("saved", trust=True)
    player, team = checkpoint.player("a_0"), checkpoint.joint_player()

    def by_itself(seen, infos):
        player.act(seen["a_0"], info=infos["a_0"])
        return player.last

    def with_the_others(seen, infos):
        team.act(seen, infos=infos)
        return team.last["a_0"]

    # Twice, as a reset must clear the critic's memory too.
    for one, act, valued in [(player, by_itself, alone), (team, with_the_others, together)] * 2:
        one.reset()
        assert not one.last
        decisions = list(played_by_hand(act))
        chances = [decision.probabilities for decision in decisions]
        np.testing.assert_allclose(chances, steps["probabilities/a_0"][:5], atol=1e-5)
        wanted = pytest.approx(steps["values/a_0"][:5].tolist(), 1e-4) if valued else [None] * 5
        assert [decision.value for decision in decisions] == wanted


def test_a_seat_has_no_figure_where_a_script_played_or_the_state_does_not_fit():
    saved(*PARADE, "algorithm=mappo", "model.agent_id=false")
    steps = recorded("players.a_0=[saved,random]", "players.a_1=random", "episodes=20")
    known = ~np.isnan(steps["values/a_0"]).reshape(20, 5)
    assert 0 < known.all(1).sum() == known.any(1).sum() < 20 and "values/a_1" not in steps
    larger = recorded("env.kwargs.agents=4", "env.teams={all:[a_0,a_1,a_2,a_3]}")
    assert "probabilities/a_3" in larger and "values/a_0" not in larger


def test_a_continuous_actions_mean_and_deviation_are_those_of_its_draws():
    words = ["env=simple", "env.kwargs.continuous_actions=true"]
    writing.write(Path("saved"), planned("model.hidden=[8]", *words)[1], {})
    checkpoint = marl.load("saved")
    player, seen = checkpoint.player("agent_0", seed=0), np.zeros(4, np.float32)
    drawn = np.array([player.act(seen) for _ in range(400)])
    # The bounds clip the draws, and leave their quartiles alone.
    low, middle, high = np.quantile(drawn, [0.25, 0.5, 0.75], axis=0)
    np.testing.assert_allclose(player.last.mean, middle, atol=0.05)
    np.testing.assert_allclose(player.last.deviation, (high - low) / 1.349, atol=0.06)
    assert player.last.probabilities is None


def test_q_values_are_in_the_games_units_however_rewards_were_scaled():
    words = ["env.factory=games.watched_games:Pennies", "algorithm=iql", "model.hidden=[16]"]
    sizes = ["algorithm.batch_env_steps=64", "algorithm.warmup_env_steps=0", "algorithm.lr=0.02"]
    ends = ["stop.env_steps=1000", "evaluation.episodes=0", "resources.threads=1", "loggers=[]"]
    run = marl.train([*words, *sizes, *ends, "resources.runners=0"], progress=False)
    player = marl.load(run).player("a_0")
    assert player.act(np.ones(1), info={"action_mask": [1, 1, 1, 0]}) == 2
    np.testing.assert_allclose(player.last.q_values, [0, 0.001, 0.002, -np.inf], atol=1e-4)
    assert player.last.value == player.last.q_values[2] and player.last.probabilities is None


@pytest.mark.parametrize(
    "words",
    [
        ["algorithm=rllib_ppo", "algorithm.epochs=12"],
        ["algorithm=rllib_dqn", "algorithm.warmup_env_steps=1", "algorithm.fragment_length=1"],
    ],
    ids=["ppo", "dqn"],
)
@pytest.mark.slow
def test_rllibs_own_algorithms_give_values_in_the_games_units(words):
    game = ["env.factory=games.watched_games:Fortune", "model.hidden=[8]", "algorithm.lr=0.02"]
    sizes = ["algorithm.num_envs=2", "algorithm.batch_env_steps=32", "algorithm.minibatch_size=32"]
    ends = ["stop.env_steps=128", "evaluation.episodes=0", "resources.threads=1", "loggers=[]"]
    run = marl.train([*words, *game, *sizes, *ends, "resources.runners=0"], progress=False)
    player = marl.load(run).player("a_0")
    player.act(0)
    assert player.last.value == pytest.approx(50_000, rel=0.2)


def test_the_q_values_of_an_old_mixer_are_no_agents_value():
    checkpoint = marl.load(Path(__file__).parents[1] / "checkpoints/format_1/qmix")
    observations, _ = checkpoint.make_env().reset(seed=0)
    agent = next(iter(observations))
    player = checkpoint.player(agent)
    assert player.act(observations[agent]) == player.last.q_values.argmax()
    assert player.last.value is None
