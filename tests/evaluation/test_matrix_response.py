import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from marl.exploiting import matrix_response as solver
from marl.exploiting.matrix_response import Mixture, best_response, expected_reward

RPS = np.array([[0.0, -1, 1], [1, 0, -1], [-1, 1, 0]])


def random_mixture(rng, members, actions, replies, sparse=False):
    strategies = rng.dirichlet(np.full(replies, 0.5), (members, actions + 1))
    if sparse:
        strategies = (strategies == strategies.max(axis=2, keepdims=True)).astype(float)
    return Mixture(strategies, rng.dirichlet(np.ones(members)))


def over_every_history(rewards, strategies, weights, rounds, state=-1):
    """Expectimax. `weights` is the chance of each member together with the history so far."""
    if not rounds:
        return 0.0
    after = weights[:, None] * strategies[:, state]
    return max(
        sum(
            seen.sum() * row[reply]
            + over_every_history(rewards, strategies, seen, rounds - 1, move)
            for reply, seen in enumerate(after.T)
        )
        for move, row in enumerate(rewards)
    )


CASES = {
    "seed": st.integers(0, 10**6),
    "actions": st.integers(1, 3),
    "replies": st.integers(1, 3),
    "members": st.integers(1, 4),
    "rounds": st.integers(1, 4),
}


@settings(max_examples=40)
@given(**CASES, sparse=st.booleans())
def test_the_response_matches_a_search_of_every_history(
    seed, actions, replies, members, rounds, sparse
):
    rng = np.random.default_rng(seed)
    rewards = rng.normal(size=(actions, replies))
    rival = random_mixture(rng, members, actions, replies, sparse)
    truth = over_every_history(rewards, rival.strategies, rival.weights, rounds) / rounds
    found = best_response(rewards, rival, rounds)
    assert (found.least, found.most) == pytest.approx((truth, truth))


@pytest.mark.parametrize("width", [0, 1, 3])
def test_a_search_that_is_cut_short_brackets_the_truth(width, monkeypatch):
    monkeypatch.setattr(solver, "MOST_BELIEFS", width)
    for seed in range(5):
        rival = random_mixture(np.random.default_rng(seed), 4, 3, 3)
        truth = over_every_history(RPS, rival.strategies, rival.weights, 4) / 4
        found = best_response(RPS, rival, 4)
        assert found.least - 1e-12 <= truth < found.most


def test_a_response_gives_up_a_round_to_provoke_a_better_reply():
    dilemma = np.array([[3.0, 0], [5, 1]])
    tit_for_tat = Mixture(np.array([[[1.0, 0], [0, 1], [1, 0]]]), np.ones(1))
    assert best_response(dilemma, tit_for_tat, 10).least == pytest.approx((9 * 3 + 5) / 10)


def test_a_mixture_of_pure_throws_is_safe_for_one_round_only():
    thirds = Mixture(np.repeat(np.eye(3)[:, None], 4, axis=1), np.full(3, 1 / 3))
    assert best_response(RPS, thirds, 1).most == pytest.approx(0)
    found = best_response(RPS, thirds, 15)
    assert (found.least, found.most) == pytest.approx((14 / 15, 14 / 15))


def test_the_expected_reward_matches_a_sum_over_every_match():
    rng = np.random.default_rng(0)
    rewards = rng.normal(size=(2, 3))
    own, rival = random_mixture(rng, 2, 3, 2), random_mixture(rng, 3, 2, 3)
    total = 0.0
    for mine, theirs in itertools.product(range(2), range(3)):
        for match in itertools.product(np.ndindex(2, 3), repeat=3):
            chance = own.weights[mine] * rival.weights[theirs]
            for (a, b), (last_a, last_b) in zip(match, [(-1, -1), *match], strict=False):
                chance *= own.strategies[mine, last_b, a] * rival.strategies[theirs, last_a, b]
            total += chance * np.mean([rewards[pair] for pair in match])
    assert expected_reward(rewards, own, rival, 3) == pytest.approx(total)
