"""A league's win rate is right whether or not the teams are paid alike."""

import numpy as np
import pytest
from in_process import planned, train_small

from marl.checkpoints import run_folder
from marl.checkpoints.format import Population
from marl.rollouts.episodes import Episodes
from marl.training.league import League

UNEQUAL = "env.factory=games.loop_games:Unequal", "env.teams={rich:[rich_0],poor:[poor_0]}"


@pytest.fixture(scope="module")
def win_rates():
    """Of returns [K, 2] in which the learner was the first team, and some as the second."""
    run_spec, start = planned(*UNEQUAL, "competition=league")

    def measure(as_first, as_second, metrics=None):
        league = League(run_spec, Population(), {}, [])
        league.add(start.policies, 0)
        tags = np.repeat([0, 1], [len(as_first), len(as_second)])
        returns = np.concatenate([as_first, as_second]).astype(float)
        logged = league.observe(Episodes(returns, np.ones_like(tags), tags, metrics or {}))
        return [logged[f"competition/win_rate/{team}"] for team in ("rich", "poor")]

    return measure


def test_in_a_zero_sum_game_it_is_the_share_of_wins_with_draws_as_half(win_rates):
    first = [[1, -1]] * 5 + [[0, 0]] * 4 + [[-1, 1]]
    assert win_rates(first, [[1, -1]] * 3 + [[-1, 1]]) == pytest.approx([0.7, 0.25])


def test_the_games_own_scores_decide_where_it_gives_them(win_rates):
    scores = {"score/rich_0": np.array([0.0, 0]), "score/poor_0": np.array([1.0, 1])}
    assert win_rates([[100, 0]], [[100, 0]], scores) == [0, 1]


@pytest.mark.parametrize("seed", range(5))
def test_no_way_of_paying_one_team_changes_it(win_rates, seed):
    rng = np.random.default_rng(seed)
    first, second = rng.integers(4, size=(2, 50, 2)) + rng.integers(2, size=(2, 1, 2))
    # Each of the learner's returns against each of the snapshot's, as the same team.
    pairs = first[:, None, 0] - second[:, 0], second[:, None, 1] - first[:, 1]
    expected = [(np.sign(differences).mean() + 1) / 2 for differences in pairs]
    scale, offset = rng.uniform(0.1, 10, 2), rng.uniform(-100, 100, 2)
    assert win_rates(first * scale + offset, second * scale + offset) == pytest.approx(expected)


def test_a_zero_sum_game_in_which_one_side_is_always_paid_is_no_walkover(win_rates):
    catches = np.array([[1, -1], [2, -2], [3, -3]])
    assert win_rates(catches, catches) == pytest.approx([0.5, 0.5])


def test_equals_win_half_and_a_learner_that_plays_best_wins_three_in_four():
    words = ["competition=league", "competition.every_env_steps=1e6", "competition.latest=0"]
    run = train_small(*UNEQUAL, *words, "algorithm.entropy=0")
    rows = run_folder.read_metrics(run.path)
    for team in ("rich", "poor"):
        rates = [row[f"competition/win_rate/{team}"] for row in rows]
        # The snapshot earns 0 or 1 more at random: always earning 1 beats one and ties the other.
        assert rates[0] == pytest.approx(0.5, abs=0.1)
        assert np.mean(rates[-5:]) == pytest.approx(0.75, abs=0.04)
