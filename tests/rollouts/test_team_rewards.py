"""What is learned from, with and without a team's reward."""

import numpy as np
import pytest
from in_process import planned, sampler_for
from ray.rllib.env.env_context import EnvContext

from marl import UserError
from marl.composition import compose
from marl.envs.game import Game
from marl.rllib.stock.env import StockEnv
from marl.training.new_run import new_run

pytestmark = pytest.mark.filterwarnings("ignore::marl.errors.Notice")
GAMES = "env.factory=games.team_games:"
PAIR, ALONE = "env.teams={a:[a_0,a_1]}", "env.teams={one:[a_0],two:[a_1]}"
IN_TURN = f"{GAMES}exit_in_turn"


def sampled(*words, steps=9):
    return sampler_for(*planned(*words), as_in_training=True).sample(steps).rollouts


def paid(rollout):
    return set(rollout.rewards[rollout.acted].astype(float).round(4).tolist())


@pytest.mark.parametrize("teams", [[], [PAIR], [ALONE]])
def test_an_agent_learns_from_its_own_reward_and_from_nothing_after_its_exit(teams):
    rollout = sampled(f"{GAMES}Exit", "algorithm=mappo", *teams)["a"]
    assert paid(rollout) == {0, 0.1, 10} and not rollout.inherits.any()


@pytest.mark.parametrize(
    ("word", "rewards"),
    [
        ("env.reward=team_sum", {0, 0.3, 10}),
        ("env.reward=team_mean", {0, 0.15, 5}),
        ("algorithm=happo", {0, 0.15, 5}),
    ],
)
def test_a_team_reward_counts_the_absent_as_0(word, rewards):
    rollouts = sampled(f"{GAMES}Exit", "env.kwargs.own_pay=true", "sharing=none", PAIR, word)
    assert paid(rollouts["a_1"]) == rewards and rollouts["a_0"].inherits.any()


def test_a_team_reward_includes_frozen_teammates():
    words = "env.kwargs.own_pay=true", "players.a_0=random", "algorithm=happo"
    assert paid(sampled(f"{GAMES}Exit", PAIR, *words)["a_1"]) == {0, 0.15, 5}


def test_a_team_reward_stays_within_each_team():
    rollouts = sampled("env=simple_adversary", "env.reward=team_sum")
    own = sampled("env=simple_adversary")
    assert np.array_equal(rollouts["adversary"].rewards, own["adversary"].rewards)
    np.testing.assert_allclose(rollouts["agent"].rewards, 2 * own["agent"].rewards, rtol=1e-6)


def test_an_exit_that_no_learner_can_put_a_value_on_stops_the_run():
    with pytest.raises(UserError, match=r"a_0 has left.*frozen"):
        sampled(f"{GAMES}Exit", PAIR, "players.a_1=random", "env.reward=team_sum")


def test_in_a_turn_based_game_a_leaver_collects_its_teams_discounted_reward():
    words = "players.a_1=random", "env.reward=team_sum", "algorithm.gamma=0.5"
    rollout = sampled(IN_TURN, PAIR, *words, steps=24)["a"]
    # It may leave two steps before the prize or one, or stay.
    assert paid(rollout) == {0.2 + 10 / 4, 0.2 + 10 / 2, 0.2}


@pytest.mark.parametrize(
    "words",
    [
        ["algorithm=happo"],
        ["algorithm=mat"],
        ["env.reward=team_mean"],
        ["model=deepsets"],
        ["env.kwargs.rivals=true", "competition=self_play"],
    ],
)
def test_the_first_exception_to_an_exact_rule_stops_whatever_relies_on_it(words):
    sampler = sampler_for(*planned(f"{GAMES}Turncoat", *words), as_in_training=True)
    sampler.sample(4)
    sampler.stepper.env.call("turn")
    with pytest.raises(UserError, match=r"(?s)has now paid.*env\.teams="):
        sampler.sample(1)


def test_own_rewards_rely_on_no_rule():
    sampler = sampler_for(*planned(f"{GAMES}Turncoat", "algorithm=mappo"), as_in_training=True)
    sampler.stepper.env.call("turn")
    assert paid(sampler.sample(4).rollouts["a"]) == {1, 2}


@pytest.mark.parametrize(
    "game",
    [["env=simple_spread", "env.kwargs.max_cycles=4"], [f"{GAMES}Long", "env.kwargs.length=4"]],
)
@pytest.mark.parametrize("limit", ["bootstrap", "end"])
def test_a_time_limit_is_bootstrapped_unless_it_ends_the_task(game, limit):
    (rollout,) = sampled(*game, f"env.time_limit={limit}").values()
    assert rollout.ended.any()
    assert np.array_equal(rollout.terminated, rollout.ended & (limit == "end"))
    assert np.array_equal(rollout.final >= 0, rollout.ended & (limit == "bootstrap"))


@pytest.mark.parametrize("limit", ["bootstrap", "end"])
def test_rllibs_own_algorithms_get_the_team_reward_and_the_same_endings(limit):
    words = f"{GAMES}Turncoat", "algorithm=rllib_ppo", "env.reward=team_sum"
    config = compose([*words, f"env.time_limit={limit}", "env.kwargs.ends=false"])
    env = StockEnv(EnvContext({"run_spec": new_run(config, Game(config.env))[0]}, 0))
    env.open([], [], np.random.default_rng(0))
    env.reset()
    _, rewards, terminated, truncated, _ = env.step({0: 0, 1: 0})
    assert rewards == {0: 2, 1: 2}
    assert (terminated["__all__"], truncated["__all__"]) == (limit == "end", limit != "end")
