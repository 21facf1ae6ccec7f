import numpy as np
import pytest
import torch
from in_process import train_small

import marl
from marl_plugins.rps.attention import CONTEXT_SIZES, MATCH_ORDERS, MEMORIES, Predictors
from marl_plugins.rps.rules import outcomes

PAYS = outcomes(3)


def watch(theirs, mine):
    """After each round of one match: the guesses [2, predictors], and the evidence."""
    predictors = Predictors()
    state = torch.zeros(1, sum(predictors.sizes))
    rounds = [[0, 0, 0, 1, 0, 0, 0, 0]]
    rounds += [
        [*np.eye(4)[t], *np.eye(3)[m], PAYS[m, t]] for t, m in zip(theirs, mine, strict=True)
    ]
    found = []
    for x in rounds:
        before = state.clone()
        evidence, _, after = predictors(torch.tensor([x], dtype=torch.float32), state)
        assert torch.equal(before, state), "the rollout's memory must not be written to"
        state = after
        guesses = state.split(predictors.sizes, dim=1)[3].view(2, -1).long().numpy()
        found.append((guesses, evidence[0].numpy()))
    return found


def test_the_evidence_is_what_following_each_guess_would_have_earned():
    theirs, mine = np.random.default_rng(0).integers(3, size=(2, 60))
    *earlier, (last, evidence) = watch(theirs, mine)
    guesses = np.array([one.ravel() for one, _ in earlier])
    for index, memory in enumerate(MEMORIES):
        for throw in range(3):
            earned = PAYS[(guesses + throw - last.ravel()) % 3, theirs[:, None]]
            total = memory ** np.arange(60)[::-1] @ earned
            luck = np.sqrt(np.sum(memory ** (2.0 * np.arange(62))))
            assert evidence[index, throw] == pytest.approx(total / luck, abs=1e-4)


def test_history_matching_finds_what_followed_the_longest_and_latest_match():
    throws = np.random.default_rng(1).integers(3, size=(2, 80))
    found = watch(*throws)
    # A match is taken to have been led up to by rocks.
    padded = np.pad(throws, ((0, 0), (5, 0)))
    for now in range(40, 81):
        for kind, players in enumerate([[0], [1], [0, 1]]):
            matches = [
                (order, then)
                for order in range(1, MATCH_ORDERS[kind] + 1)
                for then in range(now)
                if np.array_equal(*(padded[players, t + 5 - order : t + 5] for t in (then, now)))
            ]
            if matches:
                guessed = found[now][0][:, len(CONTEXT_SIZES) + kind]
                assert np.array_equal(guessed, throws[:, max(matches)[1]])


@pytest.mark.slow
def test_the_recipe_learns_to_beat_habits_that_it_starts_level_with():
    words = ["experiment=rps_adaptive", "env.kwargs.max_cycles=50", "algorithm.num_envs=48"]
    run = train_small(*words, "algorithm.batch_env_steps=480", "algorithm.lr=5e-3", steps=9600)
    result = marl.evaluate([f"checkpoint={run.path}", "players.player_1=cycle", "episodes=8"])
    assert result["agents"]["player_0"]["ci95"][0] > 0.5 * 50


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["env=rps"], "model.previous=true"),
        (["env=rps", "model.previous=true", "env.kwargs.num_actions=5"], "three throws"),
    ],
)
def test_a_game_that_it_cannot_read_is_refused(refused, words, message):
    assert message in refused("train", "model=rps_predictors", *words)
