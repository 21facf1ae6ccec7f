"""A run says when its values diverge or its policy collapses, and is quiet when all is well."""

import warnings

import pytest
from in_process import SMALL, planned
from off_policy_games import QUICK

import marl
from marl.training.instability import InstabilityMonitor


def alarms(work):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        result = work()
    return [text for one in said if (text := str(one.message)).startswith("At ")], result


def trained(usual, *words):
    return alarms(lambda: marl.train([*usual, "env=simple_spread", "stop.env_steps=960", *words]))


@pytest.mark.parametrize(
    ("usual", "words"),
    [
        (SMALL, ["algorithm=ippo"]),
        (SMALL, ["algorithm=mappo", "env.kwargs.continuous_actions=true"]),
        (QUICK, ["algorithm=maddpg", "algorithm.updates=4", "algorithm.critic_hidden=[16]"]),
    ],
)
def test_a_policy_that_a_huge_rate_wrecks_is_named_once(usual, words):
    said, _ = trained(usual, *words, "algorithm.lr=2")
    (collapse,) = [text for text in said if "collapsed" in text]
    assert "the policy agent" in collapse and "Lower algorithm.lr from 2" in collapse


def test_values_above_zero_in_a_game_that_only_charges_are_named_once():
    words = "algorithm.gamma=0.999", "algorithm.tau=1", "algorithm.lr=0.03", "stop.env_steps=3000"
    (said,), _ = trained(QUICK, "algorithm=qmix", *words)
    assert "the values of agent have diverged" in said and " to 0. " in said
    assert "algorithm.gamma from 0.999" in said


def test_a_policy_that_rightly_becomes_deterministic_is_left_in_peace():
    game = "env=null", "env.factory=tiny_games:Cue", "stop.env_steps=2000"
    said, run = trained(SMALL, *game, "algorithm.entropy=0", "algorithm.lr=0.03")
    assert run.metrics["learner/a/entropy"] < 0.01 and run.metrics["return/agent/a_0"] == 1
    assert not said


@pytest.mark.parametrize(
    ("gamma", "rewards", "values", "bonus", "alarmed"),
    [
        (0.9, (-1, 2), [0, 20, -10], 0, False),
        (0.9, (-1, 2), [0, 40], 0, True),
        (0.9, (-1, 2), [0, -25], 0, True),
        (0.9, (-1, 2), [0, 40], 2, False),
        (0.9, (-1e-6, 2e-6), [0, 4e-5], 0, True),
        # An episode may end at once, so a game that always pays 1 has values down to 0.
        (0.99, (1, 1), [100, 0], 0, False),
        (1, (-1, 0), [0, -1e6], 0, False),
        (1, (-1, 0), [0, 10], 0, True),
        # A warm start that expects a prize which this run has not yet won.
        (0.9, (-0.01, 0), [50, 60, 45], 0, False),
        (0.9, (0, 0), [0, 1], 0, False),
    ],
)
def test_the_range_is_that_of_discounted_rewards(gamma, rewards, values, bonus, alarmed):
    monitor = InstabilityMonitor(planned("env=matrix", f"algorithm.gamma={gamma}")[0])
    line = dict(zip(["learner/reward_min", "learner/reward_max"], rewards, strict=True))
    lines = [line | {"learner/a/value": one, "learner/a/entropy_bonus": bonus} for one in values]
    assert len(alarms(lambda: [monitor.update(one, 1) for one in lines])[0]) == alarmed
