import numpy as np
import pytest
from games.habit_games import LIT, Lamps
from games.habit_play import game_of, lamps, notices, verdict

from marl.envs.learnability import TrainingMonitor
from marl.rollouts.episodes import concatenate
from marl.rollouts.stepper import GameStepper


class Benched(Lamps):
    def reset(self, seed=None, options=None):
        result = super().reset(seed)
        self.agents = ["a_0"]
        return result

    def step(self, actions):
        return super().step({"a_1": 0} | actions)


def with_state(state):
    def make():
        env = Lamps()
        env.state = lambda: state(env)
        return env

    return make


def first_lamp(env):
    return env.lamps if env.round else env.rng.integers(3, size=2)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (Benched, "a_1 never acted"),
        (lamps(show=lambda lamp: LIT[0]), "observation of a_0 and a_1 never changed"),
        (with_state(lambda env: {"lamps": env.lamps}), "state() is not used, as it returns a dict"),
        (with_state(lambda env: env.missing), "it raises AttributeError"),
        (with_state(lambda env: [1 / (2 - env.round)]), "during play it raises ZeroDivisionError"),
    ],
)
def test_one_warning_says_what_cannot_be_learned_from(make, words):
    refusal, (warning,) = verdict(make)
    assert refusal is None and words in warning
    assert game_of(make).spec.state_size == 0


def test_an_observation_that_changes_only_between_episodes_is_fine():
    assert verdict(lamps(draw=first_lamp, rounds=90)) == (None, [])


def test_a_state_that_changes_its_size_is_refused_with_both():
    assert "3 numbers, but it had 4" in verdict(with_state(lambda env: np.ones(4 - env.round)))[0]


def test_a_state_that_is_gone_at_the_end_is_the_last_one():
    game = game_of(with_state(lambda env: [env.round] * len(env.agents)))
    batch = game.batch(1, np.random.default_rng(0))
    batch.reset(np.arange(1))
    for _ in range(4):
        batch.state()
        batch.step([np.zeros(1, int)] * 2)
    assert batch.state().tolist() == [[3, 3]]


def test_training_warns_once_if_the_reward_is_always_zero():
    game = game_of(lamps(pay=lambda hits: hits * [1, 0]))
    monitor, paid = TrainingMonitor(game, game.spec.agents), [0]
    said = [notices(monitor.update, 40, paid, 4) for _ in range(3)]
    assert list(map(len, said)) == [0, 1, 0] and "reward of a_1 is always 0" in said[1][0]


def test_a_shaped_reward_is_not_called_zero():
    shaped = lamps(pay=np.zeros_like, tell=lambda env, _: {"training_reward": 1})
    game, rng = game_of(shaped), np.random.default_rng(0)
    stepper = GameStepper(game.batch(64, rng), [], rng)
    stepper.start(np.arange(64))
    played = concatenate([one for _ in range(4) if (one := stepper.step()[1])], 2)
    assert not played.returns.any()
    assert not notices(TrainingMonitor(game, ["a_0"]).update, len(played), played.paid, 4)


def test_an_unpaid_agent_has_its_teams_reward_where_that_is_learned_from():
    game = game_of(Lamps, teams={"a": ["a_0", "a_1"]})
    assert not notices(TrainingMonitor(game, game.spec.agents, shared=True).update, 99, [0], 4)


def test_training_warns_once_if_no_episode_ends():
    monitor = TrainingMonitor(game_of(Lamps), ["a_0"])
    said = [notices(monitor.update, 0, [], steps) for steps in (500, 1000, 1500)]
    assert list(map(len, said)) == [0, 1, 0] and "No episode has ended" in said[1][0]
