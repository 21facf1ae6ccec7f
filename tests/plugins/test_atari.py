import importlib
import subprocess
import sys
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

import ale_py
import numpy as np
import pytest
import supersuit
from hypothesis import given, settings
from hypothesis import strategies as st
from pettingzoo.test import parallel_api_test
from supersuit.utils.basic_transforms import resize

import marl
from marl import UserError
from marl.config.env import EnvConfig
from marl.envs.game import Game
from marl.errors import Notice
from marl_plugins import atari
from marl_plugins.atari import cartridge
from marl_plugins.atari.resizing import resized
from marl_plugins.atari.settings import OthelloPreprocessing

GAMES = sorted(
    entry.name for entry in entry_points(group="marl.envs") if entry.module == "marl_plugins.atari"
)
STEADY = {"noop_max": 0, "sticky_actions": 0}
UNTOUCHED = STEADY | {"frame_skip": 1, "max_frames": 1, "frame_stack": 1, "resize": False}


def make(name, kwargs=None, **preprocessing):
    return Game(EnvConfig(name=name, kwargs=kwargs or {}, preprocessing=preprocessing)).make()


def upstream(name, **kwargs):
    module = importlib.import_module(f"pettingzoo.atari.{name}.{name}")
    return module.parallel_env(auto_rom_install_path=Path(ale_py.__file__).parent, **kwargs)


def play(env, seed, steps, moves=0):
    """The first agent's observations and everybody's rewards, under random actions."""
    rng = np.random.default_rng(moves)
    seen, paid = [env.reset(seed=seed)[0]["first_0"]], []
    while env.agents and len(paid) < steps:
        actions = {agent: int(rng.integers(env.action_space(agent).n)) for agent in env.agents}
        observations, rewards, *_ = env.step(actions)
        seen.append(np.array(observations.get("first_0", seen[-1])))
        paid.append([rewards.get(agent, 0) for agent in env.possible_agents])
    return np.array(seen), np.array(paid)


@cache
def boxing():
    return make("boxing")


def test_all_of_upstreams_games_are_plugins():
    folder = Path(importlib.import_module("pettingzoo.atari").__file__).parent
    assert sorted(path.parent.name for path in folder.glob("[a-z]*/[a-z]*.py")) == GAMES
    assert len(GAMES) == 24


@pytest.mark.parametrize("name", GAMES)
@pytest.mark.slow
def test_a_seed_repeats_an_episode_whatever_was_played_before(name):
    env = getattr(atari, name).make(getattr(atari, name).preprocessing())
    first, _ = play(env, seed=3, steps=8)
    again, _ = play(env, seed=np.int64(3), steps=8)
    assert first.dtype == np.uint8
    assert first.shape[1:] == (84, 84, 4 + len(env.possible_agents))
    assert np.array_equal(first, again)


@pytest.mark.parametrize(
    ("name", "kwargs"),
    [
        ("entombed_cooperative", {}),
        ("pong", {"num_players": 4, "game_version": "soccer", "full_action_space": True}),
    ],
)
def test_frames_and_rewards_are_upstreams(name, kwargs):
    ours, paid = play(make(name, kwargs, grayscale=False, **UNTOUCHED), seed=1, steps=260)
    theirs, their_pay = play(upstream(name, **kwargs), seed=1, steps=260)
    assert np.array_equal(ours[..., :3], theirs)
    assert np.array_equal(paid, their_pay)


def test_one_pass_over_the_shared_screen_equals_supersuit_on_each_agent():
    chain = upstream("boxing", obs_type="grayscale_image")
    chain = supersuit.frame_skip_v0(supersuit.max_observation_v0(chain, 2), 4)
    chain = supersuit.frame_stack_v2(supersuit.resize_v1(chain, 80, 105), 4)
    chain = supersuit.agent_indicator_v0(chain)
    env = make("boxing", height=105, width=80, **STEADY)
    env.reset(seed=0), chain.reset(seed=0)
    for step in range(12):
        actions = {"first_0": 2 + step, "second_0": 9}
        ours, theirs = env.step(actions)[0], chain.step(actions)[0]
        assert all(np.array_equal(ours[agent], theirs[agent]) for agent in actions)


@pytest.mark.parametrize("size", [(84, 84), (105, 80), (53, 157), (200, 256)])
def test_resizing_gives_supersuits_bytes(size):
    frame = np.random.default_rng(0).integers(256, size=(105, 160, 3), dtype=np.uint8)
    frame[:40] = frame[:40, :1]
    expected = resize.change_observation(frame, frame, (size[1], size[0], True))
    np.testing.assert_array_equal(resized(frame, *size), expected)


@pytest.mark.parametrize("size", [(84, 84), (42, 30)])
def test_resizing_drops_no_line_of_the_screen(size):
    env = make("boxing", height=size[0], width=size[1], **UNTOUCHED | {"resize": True})
    env.reset(seed=0)
    # The emulator cannot draw one line on request, so the line goes where it would put it.
    screen = np.zeros((210, 160, 1), np.uint8)
    env._console._read = screen.copy
    for line in [np.s_[row] for row in range(210)] + [np.s_[:, column] for column in range(160)]:
        screen[:] = 0
        screen[line] = 255
        assert env.step({"first_0": 0, "second_0": 0})[0]["first_0"][..., 0].max() > 0, line


@settings(max_examples=5, derandomize=True, deadline=None)
@given(st.integers(0, 2**63 - 1))
def test_a_seed_also_decides_the_unseeded_episodes_after_it(seed):
    runs = [[play(boxing(), one, steps=6)[0] for one in (seed, None)] for _ in range(2)]
    assert np.array_equal(runs[0], runs[1])


def test_the_seed_argument_seeds_the_first_episode():
    env = make("boxing", {"seed": 5})
    assert np.array_equal(play(env, None, steps=10)[0], play(boxing(), 5, steps=10)[0])


@pytest.mark.parametrize("source", ["noop_max", "sticky_actions"])
def test_each_source_of_chance_makes_episodes_differ(source):
    env = make("boxing", **{key: 0 for key in STEADY if key != source})
    assert len({play(env, seed, steps=20)[0].tobytes() for seed in range(4)}) > 1


def test_the_seed_picks_the_maze_of_maze_craze():
    env = make("maze_craze", **STEADY)
    assert not np.array_equal(*(play(env, seed, steps=15)[0][-1] for seed in (0, 1)))


def test_joysticks_stick_independently_and_at_the_chosen_rate():
    env = make("boxing", {"obs_type": "ram"}, frame_skip=1, sticky_actions=0.25)
    env.reset(seed=0)
    stuck = []
    for _ in range(1500):
        wanted = [2 if held == 5 else 5 for held in env._console._held[:2]]
        env.step(dict(zip(env.agents, wanted, strict=True)))
        stuck.append(np.not_equal(env._console._held[:2], wanted))
    assert np.mean(stuck, axis=0) == pytest.approx([0.25, 0.25], abs=0.035)
    assert np.all(stuck, axis=1).mean() == pytest.approx(0.25**2, abs=0.02)


def test_an_observation_is_not_overwritten_by_later_steps():
    env = boxing()
    kept = env.reset(seed=0)[0]["first_0"]
    copy = kept.copy()
    for _ in range(10):
        latest = env.step({"first_0": 3, "second_0": 4})[0]["first_0"]
    assert np.array_equal(kept, copy) and not np.array_equal(kept, latest)


def test_rewards_stay_raw_and_only_training_sees_them_clipped():
    game = Game(EnvConfig(name="space_invaders", kwargs={"obs_type": "ram"}))
    batch = game.reference(1, np.random.default_rng(0))
    batch.reset(np.arange(1))
    for _ in range(200):
        batch.step([np.ones(1, int)] * 2)
        if batch.rewards.any():
            break
    assert batch.rewards.max() >= 5
    assert np.array_equal(batch.training_rewards, batch.rewards.clip(-1, 1))


def test_what_the_no_op_start_pays_comes_with_the_first_step():
    env = make("pong", noop_max=1000, clip_rewards=False)
    env.reset(seed=0)
    _, rewards, _, _, infos = env.step({"first_0": 0, "second_0": 0})
    assert min(rewards.values()) < -1
    assert {agent: info["training_reward"] for agent, info in infos.items()} == rewards


def test_max_cycles_counts_frames_and_truncates_inside_a_step():
    env = make("boxing", {"max_cycles": 10}, **STEADY)
    env.reset(seed=0)
    steps = [env.step({"first_0": 3, "second_0": 5}) for _ in range(3)]
    assert [step[3]["first_0"] for step in steps] == [False, False, True]
    assert not steps[-1][2]["first_0"] and env.agents == [] and env.frames == 10
    whole = make("boxing", frame_skip=10, **STEADY)
    whole.reset(seed=0)
    tenth = whole.step({"first_0": 3, "second_0": 5})[0]["first_0"]
    assert np.array_equal(steps[-1][0]["first_0"][..., 3], tenth[..., 3])
    with pytest.raises(UserError, match="reset"):
        env.step({})


def test_warlords_fall_one_by_one_and_the_rest_play_on():
    env = make("warlords", {"obs_type": "ram"}, frame_skip=16)
    env.reset(seed=0)
    rng = np.random.default_rng(0)
    while len(env.agents) == 4:
        _, rewards, terminations, *_ = env.step({one: rng.integers(6) for one in env.agents})
    (fallen,) = set(env.possible_agents) - set(env.agents)
    assert terminations[fallen] and rewards[fallen] == -1
    assert all(fallen not in part for part in env.step(dict.fromkeys(env.agents, 0)))


def test_teams_are_the_agents_that_are_paid_alike():
    game = Game(EnvConfig(name="quadrapong"))
    assert game.spec.teams == {"first": ("first_0", "third_0"), "second": ("second_0", "fourth_0")}
    assert game.spec.groups == {"player": game.spec.agents}
    _, paid = play(game.make(obs_type="ram"), seed=0, steps=200)
    assert np.array_equal(paid[:, :2], paid[:, 2:]) and (paid[:, 0] != paid[:, 1]).any()
    assert len(atari.warlords.teams(game.spec.agents)) == 4
    assert len(atari.entombed_cooperative.teams(game.spec.agents[:2])) == 1


def test_agents_who_cannot_tell_themselves_apart_get_a_notice():
    with pytest.warns(Notice, match="sharing=none"):
        env = make("boxing", {"obs_type": "ram"}, agent_indicator=False)
    assert np.array_equal(env.reset(seed=0)[0]["second_0"], np.tile(env.ale.getRAM(), 4))


def test_othello_keeps_the_api_counts_discs_and_renders_the_whole_screen():
    env = atari.othello.make(OthelloPreprocessing(noop_max=0), render_mode="rgb_array")
    env.reset(seed=0)
    assert atari.othello.metrics(env) == {"score/first_0": 2, "score/second_0": 2}
    assert env.render().shape == (210, 160, 3)
    parallel_api_test(env, num_cycles=10)


@pytest.mark.slow
def test_othellos_long_games_are_not_played_in_training_and_only_twice_in_evaluation():
    short = ["env.kwargs.max_cycles=40", "stop.env_steps=16", "algorithm.num_envs=2"]
    run = marl.train(["env=othello", *short, "resources.threads=1"])
    assert "evaluation/score" not in run.metrics
    with pytest.warns(Notice, match="identical"):
        assert marl.evaluate([f"checkpoint={run.path}"])["episodes"] == 2


def test_keys_and_names_follow_the_action_set():
    assert atari.pong.action_names() == ["noop", "fire", "right", "left", "right_fire", "left_fire"]
    keys = atari.pong.keys(full_action_space=True)
    assert (keys[()], keys["up",], keys["space", "up"], keys["down", "left"]) == (0, 2, 10, 9)
    assert sorted(keys.values()) == list(range(18))


@pytest.mark.parametrize("action", [-1, 18, 1.5, None])
def test_an_action_outside_the_space_is_refused(action):
    boxing().reset(seed=0)
    with pytest.raises(UserError, match="from 0 to 17"):
        boxing().step({"first_0": action, "second_0": 0})


@pytest.mark.parametrize(
    ("name", "kwargs", "preprocessing", "message"),
    [
        ("othello", {"max_cycles": 0}, {}, "max_cycles must be at least 1"),
        ("othello", {"max_cycles": "many"}, {}, "whole number"),
        ("othello", {"max_cycle": 9}, {}, "Did you mean 'max_cycles'"),
        ("othello", {"obs_type": "rgb"}, {}, "grayscale_image, ram, rgb_image"),
        ("othello", {"auto_rom_install_path": "no/such/folder"}, {}, "no ROM for othello"),
        ("pong", {"num_players": 3}, {}, "from: 2, 4"),
        ("pong", {"game_version": "golf"}, {}, "classic"),
        ("space_invaders", {"fast_bomb": 2}, {}, "true or false"),
        ("pong", {}, {"frame_skip": 0}, "frame_skip must be at least 1"),
        ("pong", {}, {"height": 10**9}, "height must be at most"),
        ("pong", {}, {"view": "maze"}, "Unknown key"),
    ],
)
def test_bad_arguments_name_the_cause(name, kwargs, preprocessing, message):
    with pytest.raises(UserError, match=message):
        make(name, kwargs, **preprocessing)


def test_the_argument_table_is_upstreams():
    base = importlib.import_module("pettingzoo.atari.base_atari_env").ParallelAtariEnv
    set_by_each_game = {"game", "num_players", "mode_num", "env_name", "return"}
    assert set(cartridge.SHARED_ARGUMENTS) == set(base.__init__.__annotations__) - set_by_each_game


@pytest.mark.parametrize("name", ["pong", "entombed_cooperative"])
def test_without_the_emulator_a_game_names_the_extra(name, monkeypatch, refused):
    monkeypatch.setitem(sys.modules, "multi_agent_ale_py", None)
    assert "marl-arena[atari]" in refused("train", f"env={name}")
    plugin = getattr(atari, name)
    with pytest.raises(UserError, match="multi_agent_ale_py is not installed"):
        plugin.make(plugin.preprocessing())


@pytest.mark.parametrize("screen", ["frozen", "blank"])
def test_a_hidden_screen_shows_nothing_of_a_game_that_goes_on_as_before(screen):
    env, live = make("boxing", screen=screen), boxing()
    hidden, seen = play(env, seed=0, steps=8)[0], play(live, seed=0, steps=8)[0]
    assert (hidden[..., :4] == seen[0, ..., :4] * (screen == "frozen")).all()
    assert (seen[-1] != seen[0]).any() and np.array_equal(env.ale.getRAM(), live.ale.getRAM())


def test_importing_the_plugins_loads_no_emulator():
    heavy = "{'multi_agent_ale_py', 'supersuit', 'pygame', 'torch', 'ray'}"
    code = f"import sys, marl_plugins.atari; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
