import math
import sys

import numpy as np
import pytest

import marl
import marl_plugins.catalogue
from marl import EnvPlugin, UserError, registry
from marl.composition import compose
from marl.config.env import EnvConfig
from marl.envs.check.replay import first_difference, replay
from marl.envs.game import Game
from marl.envs.probe import ONLY_ROW, random_actions

NAMES = [name for name, one in vars(marl_plugins.catalogue).items() if isinstance(one, EnvPlugin)]
BUILT_IN = [
    name
    for name in registry.names("env")
    if registry.DISTRIBUTION in registry.packages("env", name)
]
SMALL = {"pistonball": {"n_pistons": 4}, "go": {"board_size": 5}}


def game(name, preprocessing=None, **kwargs):
    return Game(EnvConfig(name=name, kwargs=kwargs, preprocessing=preprocessing or {}))


def started(chosen):
    batch = chosen.reference(1, np.random.default_rng(0))
    batch.reset(ONLY_ROW)
    return batch


def play(batch, steps):
    rng, returns = np.random.default_rng(1), 0
    for _ in range(steps):
        if not batch.done[0]:
            batch.step(random_actions(batch, rng))
            returns += batch.rewards[0]
    return returns


@pytest.mark.parametrize("name", NAMES)
def test_random_play_changes_what_agents_see(name):
    batch = started(game(name, **SMALL.get(name, {})))
    rng, seen = np.random.default_rng(0), set()
    # The first steps only fill a stack of frames.
    play(batch, 3)
    for _ in range(4):
        if batch.done[0]:
            batch.reset(ONLY_ROW)
        batch.step(random_actions(batch, rng))
        seen.add(batch.observations[-1].tobytes())
    assert len(seen) > 1
    assert np.isfinite(batch.rewards).all()
    assert batch.observations[0][0].size <= 64 * 64 * 3
    if names := game(name).plugin.action_names:
        assert len(names()) == batch.legal[0].shape[1]


@pytest.mark.parametrize("name", ["connect_four", "go", "leduc_holdem", "texas_holdem"])
def test_rivals_share_a_policy_and_play_for_a_sum_of_zero(name):
    batch = started(game(name, **SMALL.get(name, {})))
    returns = play(batch, 500)
    assert batch.terminated.all()
    assert returns[0] == -returns[1] != 0
    assert (len(batch.spec.groups), len(batch.spec.teams)) == (1, 2)


@pytest.mark.parametrize(
    ("name", "groups"), [("hanabi", 1), ("cooperative_pong", 2), ("knights_archers_zombies", 2)]
)
def test_cooperative_games_have_one_team(name, groups):
    spec = game(name).spec
    assert (len(spec.groups), len(spec.teams)) == (groups, 1)


@pytest.mark.parametrize(
    ("name", "kwargs"),
    [
        ("multiwalker", {"n_walkers": 1}),
        ("pursuit", {"max_cycles": 2}),
        ("knights_archers_zombies", {"spawn_delay": 1}),
    ],
)
def test_a_state_that_is_offered_lasts_to_the_end(name, kwargs):
    batch = started(game(name, **kwargs))
    play(batch, 900)
    assert batch.done.all()
    assert not batch.spec.state_size or batch.state().shape == (1, batch.spec.state_size)


def test_zombies_come_at_the_same_times_after_an_earlier_episode():
    chosen = game("knights_archers_zombies", spawn_delay=5)
    fresh, used = started(chosen), started(chosen)
    play(used, 3)
    assert first_difference(list(replay(fresh, 8, 0)), replay(used, 8, 0)) is None


def test_pictures_follow_the_preprocessing():
    settings = {"size": 32, "grayscale": False, "frame_stack": 2}
    seen = started(game("cooperative_pong", settings)).observations[0]
    assert (seen.shape, seen.dtype) == ((1, 32, 32, 6), np.uint8)


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "Box2D", None)
    with pytest.raises(UserError, match=r"multiwalker needs.*pip install .*\[sisl\]"):
        game("multiwalker").make()


@pytest.mark.parametrize(
    ("name", "kwargs", "message"),
    [
        ("go", {"board_size": 10**6}, "board_size must be at most"),
        ("go", {"komi": "half"}, "komi must be a number"),
        ("pursuit", {"max_cycles": 0}, "max_cycles must be at least 1"),
        ("pursuit", {"n_evader": 3}, "Did you mean 'n_evaders'"),
        ("pursuit", {"n_evaders": 200}, "room for 48"),
        ("pursuit", {"constraint_window": 0.3}, "room for 0"),
        ("pistonball", {"continuous": "no"}, "true or false"),
        ("knights_archers_zombies", {"num_archers": 0, "num_knights": 0}, "no agents"),
    ],
)
def test_bad_arguments_are_named(name, kwargs, message):
    with pytest.raises(UserError, match=message):
        game(name, **kwargs).make()


def test_pursuit_takes_its_block_as_a_list():
    env = game("pursuit", center_box_size=[2, 3]).make()
    assert np.count_nonzero(env.unwrapped.env.map_matrix) == 6


def short_episodes(name):
    try:
        game(name, max_cycles=40).make().close()
    except UserError:
        return [f"env.kwargs.{key}={value}" for key, value in SMALL.get(name, {}).items()]
    return ["env.kwargs.max_cycles=40"]


@pytest.mark.catalogue
@pytest.mark.parametrize("name", BUILT_IN)
def test_game_trains_and_evaluates(name, tmp_path):
    run = marl.train(
        [
            f"env={name}",
            *short_episodes(name),
            "stop.env_steps=128",
            "algorithm.num_envs=2",
            "algorithm.batch_env_steps=64",
            "evaluation.episodes=0",
            f"run_dir={tmp_path / 'run'}",
        ]
    )
    result = marl.evaluate([f"checkpoint={run.path}", "episodes=2"])
    assert set(result["agents"]) == set(game(name).spec.agents)
    for figures in result["agents"].values():
        assert len(figures["returns"]) == 2
        assert math.isfinite(figures["mean"])


@pytest.mark.parametrize(("shared", "reward"), [("true", "team_mean"), ("false", "own")])
def test_a_game_that_pays_one_reward_to_its_team_says_so(shared, reward):
    assert compose(["env=pursuit", f"env.kwargs.shared_reward={shared}"]).env.reward == reward
