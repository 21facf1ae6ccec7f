import pickle

import cloudpickle
import gymnasium
import numpy as np
import pytest
from games import habit_games
from games.habit_games import (
    BUTTONS,
    LAMPS,
    BatchedLamps,
    Lamps,
    LampsInTurns,
    PlainLamps,
    TupleLamps,
    rllib_class,
)
from games.habit_play import best_returns, game_of, lamps, notices, verdict

from marl import EnvPlugin, NoTwin, UserError, registry
from marl.config.env import EnvConfig
from marl.envs.game import Game

GAMES = habit_games.__name__


class TurnsWithNoBase:
    def __init__(self):
        self.inner = LampsInTurns()

    def __getattr__(self, name):
        if name == "unwrapped":
            raise AttributeError(name)
        return getattr(self.inner, name)


class FourValues(Lamps):
    def step(self, actions):
        return super().step(actions)[:4]


class NoSeed(Lamps):
    def reset(self):
        return super().reset()[0]


class RewardsInAList(Lamps):
    def step(self, actions):
        observations, rewards, *rest = super().step(actions)
        return observations, list(rewards.values()), *rest


def started(game, size=2):
    batch = game.batch(size, np.random.default_rng(0))
    batch.reset(np.arange(size))
    return batch


def finished(game):
    batch = started(game)
    while not batch.done.all():
        batch.step([seen.argmax(axis=1) for seen in batch.observations])
    return batch


@pytest.mark.parametrize(
    ("make", "returns"),
    [
        (PlainLamps, 4),
        (TurnsWithNoBase, 44),
        (TupleLamps, 4),
        (lambda: TupleLamps(shared=True), 8),
        (BatchedLamps, 4),
        (EnvPlugin(batched=lambda size, rng: BatchedLamps(size, rng, 2)), 2),
        (lamps(observation_space=LAMPS, action_space=BUTTONS), 4),
    ],
)
def test_each_interface_plays_the_same_game(make, returns):
    assert verdict(make) == (None, [])
    assert best_returns(game_of(make)) == ([returns] * 2, [returns] * 2)


@pytest.mark.parametrize("in_turns", [False, True])
def test_an_rllib_env_gets_its_config_and_only_observed_agents_act(in_turns):
    game = game_of(rllib_class(), kwargs={"in_turns": in_turns})
    assert game.spec.turn_based == in_turns
    assert best_returns(game)[0] == [4, 4]
    assert finished(game).truncated.all()


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (FourValues, "Return five values"),
        (NoSeed, "old interface"),
        (RewardsInAList, "keyed by agent"),
        (lambda config: Lamps(), "env.kwargs.config"),
        (lambda: gymnasium.make("CartPole-v1"), "not a Tuple or a Dict of agents"),
        (Lamps(), "needs many copies"),
        (lambda: BatchedLamps(1, None), "take (size, rng)"),
        (lambda size, rng: BatchedLamps(size, rng, fault="no flags"), "who has just left"),
        (lambda size, rng: BatchedLamps(size, rng, fault="transposed"), "rewards has shape (1,)"),
    ],
)
def test_an_interface_that_is_not_taken_is_told_what_to_change(make, words):
    assert words in verdict(make)[0]


def test_a_registered_env_is_made_by_its_id_and_takes_a_gymnasium_wrapper():
    limit = {"wrapper": "gymnasium.wrappers:TimeLimit", "max_episode_steps": 6}
    config = EnvConfig(id=f"{GAMES}:TupleLamps-v0", kwargs={"rounds": 9}, wrappers=[limit])
    assert best_returns(Game(config))[0] == [6, 6]
    assert finished(Game(config)).metrics(np.arange(1))["round"] == [6]
    with pytest.raises(UserError, match=r"Did you mean.*TupleLamps"):
        Game(EnvConfig(id=f"{GAMES}:TupleLamp-v0")).make()


def test_wrappers_apply_in_order_and_methods_are_called_through_them():
    wrappers = [{"wrapper": f"{GAMES}:Scaled", "by": 10}, f"{GAMES}:Shifted"]
    game = game_of(PlainLamps, wrappers=wrappers)
    assert best_returns(game)[0] == [48, 48]
    batch = started(game)
    assert batch.call("set_level", level=3) == [3, 3]
    batch.step([seen.argmax(axis=1) for seen in batch.observations])
    assert (batch.rewards == 32).all()
    with pytest.raises(UserError, match="no method set_speed"):
        batch.call("set_speed", 1)


def test_a_wrapper_turns_the_twin_off_and_says_so():
    game = Game(EnvConfig(name="simple_spread", wrappers=["supersuit:frame_stack_v1"]))
    assert game.spec.observation_codecs["agent_0"].shape == (4 * 18,)
    assert "env.wrappers" in notices(game.batch, 1, np.random.default_rng(0))[0]


@pytest.mark.parametrize(
    ("wrapper", "words"),
    [
        ({"by": 2}, "names no wrapper"),
        ({"wrapper": f"{GAMES}:Scaled", "bye": 2}, "Did you mean 'by'"),
        ("pettingzoo.utils:OrderEnforcingWrapper", "refused"),
    ],
)
def test_a_bad_wrapper_is_named(wrapper, words):
    assert words in verdict(Lamps, wrappers=[wrapper])[0]


def test_a_twin_that_declines_its_arguments_gives_way_to_the_reference_env():
    def twin(spec, size, rng):
        raise NoTwin("it has no lamps.")

    game = game_of(EnvPlugin(make=Lamps, twin=twin))
    assert "it has no lamps" in notices(best_returns, game)[0]


def test_a_twin_says_when_it_lacks_a_method():
    batch = started(Game(EnvConfig("matrix")), 1)
    with pytest.raises(UserError, match=r"env\.twin=false"):
        batch.call("set_level", 1)


def test_numbers_in_info_are_metrics_by_their_last_value_and_mean_over_agents():
    def tell(env, index):
        early = {"early": 5} if env.round == 1 else {}
        return {"won": index == 0, "round": env.round, "name": "x", "in": {"side": 2}} | early

    metrics = finished(game_of(lamps(tell=tell))).metrics(np.arange(1))
    assert metrics == {"won": [0.5], "round": [4], "in/side": [2], "early": [5]}


def test_a_suite_chooses_its_plugin_by_its_arguments():
    suite = EnvPlugin(for_kwargs=lambda rounds: EnvPlugin(make=Lamps, episodes=rounds))
    game = game_of(suite, kwargs={"rounds": 2})
    assert (game.plugin.episodes, game.longest_episode) == (2, 2)


def test_a_game_draws_through_its_batch():
    batch = finished(game_of(Lamps, time_limit="end"))
    assert (batch.render(0).max(), batch.render_fps) == (4, 7)
    assert finished(game_of(PlainLamps)).render(0) is None


def test_a_game_that_was_defined_in_memory_travels_to_another_process():
    game = game_of(lamps(pay=lambda hits: 3 * hits))
    assert game.spec.agents
    sent = cloudpickle.dumps(game)
    del registry.objects[game.name]
    assert best_returns(pickle.loads(sent))[0] == [12, 12]
