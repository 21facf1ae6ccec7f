import numpy as np
import pytest

import marl_plugins.mpe
from marl import EnvPlugin, UserError
from marl.composition import compose
from marl.config.env import EnvConfig
from marl.envs.game import Game
from marl.envs.probe import random_actions

NAMES = [name for name, entry in vars(marl_plugins.mpe).items() if isinstance(entry, EnvPlugin)]


def game(name, **kwargs):
    return Game(EnvConfig(name=name, kwargs=kwargs))


def test_every_game_of_mpe2_is_listed():
    from mpe2.all_modules import mpe_environments

    assert set(NAMES) == {key.split("/")[-1].rpartition("_v")[0] for key in mpe_environments}


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_game_truncates_at_max_cycles(name, continuous):
    rng = np.random.default_rng(0)
    batch = game(name, max_cycles=2, continuous_actions=continuous).reference(1, rng)
    batch.reset(np.arange(1))
    for ended in False, True:
        batch.step(random_actions(batch, rng))
        assert (batch.truncated == ended).all()
    assert not batch.terminated.any()


@pytest.mark.parametrize("name", NAMES)
def test_names_and_keys_fit_every_agent(name):
    chosen = game(name)
    plugin, counts = chosen.plugin, {space.n for space in chosen.spec.action_spaces.values()}
    assert bool(plugin.action_names) == (len(counts) == 1)
    if plugin.action_names:
        assert {len(plugin.action_names())} == counts
        assert not plugin.action_names(continuous_actions=True)
    if plugin.keys:
        assert max(plugin.keys().values()) < min(counts)


@pytest.mark.parametrize(
    ("key", "heading"), [("left", [-1, 0]), ("right", [1, 0]), ("down", [0, -1]), ("up", [0, 1])]
)
def test_arrow_keys_move_the_way_they_point(key, heading):
    chosen = game("simple")
    env = chosen.make()
    env.reset(seed=0)
    observations, *_ = env.step({"agent_0": chosen.plugin.keys()[(key,)]})
    assert np.sign(observations["agent_0"][:2]).tolist() == heading


@pytest.mark.parametrize(
    ("name", "groups", "teams"),
    [
        ("simple_adversary", [1, 2], [1, 2]),
        ("simple_spread", [3], [3]),
        ("simple_speaker_listener", [1, 1], [2]),
        ("simple_crypto", [1, 1, 1], [1, 2]),
        ("simple_world_comm", [1, 3, 2], [4, 2]),
        ("collect_treasure", [6, 2], [8]),
    ],
)
def test_sizes_of_groups_and_teams(name, groups, teams):
    spec = game(name).spec
    assert [len(members) for members in spec.groups.values()] == groups
    assert [len(members) for members in spec.teams.values()] == teams


def test_metrics_measure_each_sides_nearest_agent():
    chosen = game("simple_adversary")
    env = chosen.make()
    env.reset(seed=0)
    for agent, offset in zip(
        env.unwrapped.world.agents, [(0.15, 0.08), (0.6, 0.8), (0.09, 0.12)], strict=True
    ):
        agent.state.p_pos = agent.goal_a.state.p_pos + offset
    assert chosen.plugin.metrics(env) == pytest.approx(
        {
            "distance/agent": 0.15,
            "success/agent": 1,
            "distance/adversary": 0.17,
            "success/adversary": 0,
        }
    )


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"N": 0}, "env.kwargs.N must be at least 1"),
        ({"N": 10**9}, "env.kwargs.N must be at most 100"),
        ({"N": 2.5}, "whole number"),
        ({"N": True}, "whole number"),
        ({"N": None}, "whole number"),
        ({"max_cycles": 0}, "max_cycles must be at least 1"),
        ({"max_cycles": float("inf")}, "number"),
        ({"max_cycles": "long"}, "whole number"),
        ({"continuous_actions": "yes"}, "true or false"),
        ({"num_agent_neighbors": 10**9}, "at most"),
        ({"radius": -1}, "radius must be above 0"),
        ({"knn_mode": "near"}, "compact, masked"),
        ({"max_cycle": 5}, "Did you mean 'max_cycles'"),
    ],
)
def test_bad_arguments_are_named(kwargs, message):
    with pytest.raises(UserError, match=message):
        game("simple_adversary", **kwargs).make()


def test_a_count_may_be_written_as_a_float():
    twin = game("simple_adversary", N=3.0, max_cycles=1e2).twin(1, np.random.default_rng(0))
    assert len(twin.observations) == 4


def test_the_camera_stays_still_while_an_agent_runs_off():
    env = game("simple", max_cycles=60).make(render_mode="rgb_array")
    env.reset(seed=0)
    colour = (env.unwrapped.world.landmarks[0].color * 200).astype(int)
    places = []
    for _ in range(2):
        places.append(np.argwhere((env.render() == colour).all(axis=2)))
        for _ in range(25):
            env.step({"agent_0": 1})
    assert len(places[0]) and np.array_equal(*places)


def test_every_algorithm_gets_the_tasks_discount():
    names = ("ippo", "mappo", "qmix", "rllib_ppo")
    configs = [compose(["env=simple_spread", f"algorithm={name}"]) for name in names]
    assert {config.algorithm["gamma"] for config in configs} == {0.9}
