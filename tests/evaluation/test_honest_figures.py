"""Games on which a careless count gives a wrong figure with a tight interval."""

import numpy as np
import pytest

import marl
from marl.evaluation.summary import estimate
from marl.evaluation.tournament.cross_play import CrossPlay
from marl.evaluation.tournament.standings import among_rivals

pytestmark = pytest.mark.filterwarnings("ignore::marl.errors.Notice")
GAME = "env.factory=games.scored_games"


def test_the_same_rewards_in_another_order_are_a_draw():
    outcomes = marl.evaluate([f"{GAME}:tenths", "episodes=2"])["outcomes"]
    assert [one["draw"]["rate"] for one in outcomes.values()] == [1, 1]
    returns = np.array([[0, 0.1 + 0.2], [0.3, 0]])[None, :, :, None]
    rated = among_rivals("ab", CrossPlay(returns, returns, returns, 0), has_winner=False)
    assert rated["scores"][0] == [0.5, 0.5]


def test_a_level_that_only_skill_raises_is_carried_over(save):
    skilled = save("run", f"{GAME}:Ladder", "env.kwargs.steps=8", chances=[0, 1])
    result = marl.evaluate([f"checkpoint={skilled}", "episodes=20"])
    assert result["agents"]["a_0"]["returns"] == pytest.approx(1 / np.arange(1, 21))


@pytest.mark.parametrize("is_rate", [False, True])
@pytest.mark.parametrize("streak", [1, 10])
def test_intervals_cover_the_truth_also_where_episodes_go_in_streaks(streak, is_rate):
    draws = np.random.default_rng(0).random((400, 300 // streak)) < 0.4
    ends = np.array([estimate(np.repeat(one, streak), is_rate)["ci95"] for one in draws])
    assert 0.91 < np.mean((ends[:, 0] <= 0.4) & (ends[:, 1] >= 0.4)) < 0.98


@pytest.mark.parametrize(("game", "partners"), [("Race", False), ("Seasons", True)])
def test_cut_episodes_do_not_make_rivals_partners(game, partners):
    words = [f"{GAME}:{game}", "players=[random,random]", "max_episode_steps=2", "episodes=32"]
    assert marl.tournament(words)["cooperative"] == partners
