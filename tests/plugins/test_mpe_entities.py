"""The entity view of the particle games, held to their worlds."""

import numpy as np
import pytest

import marl
from marl.composition import compose
from marl.config.env import EnvConfig
from marl.envs.check.twin import twin_mismatch
from marl.envs.game import Game
from marl_plugins.mpe import arguments
from marl_plugins.mpe.entities import LAYOUTS

SIGHTS = [
    {},
    {"radius": 1.0},
    {"num_agent_neighbors": 2, "num_landmark_neighbors": 4},
    {"num_agent_neighbors": 1, "radius": 1.2, "knn_mode": "masked"},
]


def sights(name):
    return SIGHTS if "radius" in arguments.defaults(name) else SIGHTS[:1]


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_row_is_an_entity_of_the_world_and_nothing_of_the_vector_is_lost(name):
    for sight in sights(name):
        env = arguments.make(name, entities=True, **sight)
        env.reset(seed=0)
        seen, world = env.step(dict.fromkeys(env.agents, 1))[0], env.unwrapped.world
        for agent in world.agents:
            own, view = seen[agent.name], env.views[agent.name]
            assert env.observation_space(agent.name).contains(own)
            vector = env.unwrapped.observe(agent.name)[None]
            assert np.array_equal(view.vectors(view.encoded(vector)), vector)
            for kind in {"agents", "landmarks"} & set(own):
                entities = [one for one in getattr(world, kind) if one is not agent]
                offsets = np.array([one.state.p_pos - agent.state.p_pos for one in entities])
                rows = own[kind][own[f"{kind}_mask"] == 1]
                gaps = np.linalg.norm(rows[:, None, :2] - offsets, axis=2)
                assert (gaps.min(axis=1) < 1e-6).all()
                if name != "simple_world_comm":
                    near = np.linalg.norm(offsets, axis=1) <= sight.get("radius", np.inf)
                    assert len(rows) == min(near.sum(), sight.get(f"num_{kind[:-1]}_neighbors", 99))
                if kind == "agents" and name in ("simple_tag", "simple_world_comm") and not sight:
                    for row, index in zip(rows, gaps.argmin(axis=1), strict=True):
                        other, moves = entities[index], row[2:4] if "tag" in name else row[4:]
                        assert row[4 if "tag" in name else 2] == other.adversary
                        assert np.allclose(moves, other.state.p_vel * (not other.adversary))


@pytest.mark.parametrize(
    ("name", "kwargs"),
    [
        ("simple_spread", {"N": 1}),
        ("simple_spread", {"N": 4, "radius": 1.0}),
        ("simple_tag", {"num_good": 2, "num_obstacles": 0}),
        ("simple_adversary", SIGHTS[3]),
        ("simple_push", {}),
        ("simple_reference", {}),
        ("simple_speaker_listener", {}),
    ],
)
def test_the_twin_shows_the_same_lists(name, kwargs):
    game = Game(EnvConfig(name, kwargs=kwargs | {"entities": True, "max_cycles": 3}))
    assert twin_mismatch(game, 0, size=2, steps=5) is None


def test_a_model_of_entities_gets_that_view():
    assert compose(["env=simple_spread", "model=entities"]).env.kwargs == {"entities": True}
    assert compose(["env=simple_spread"]).env.kwargs == {}


def test_the_follower_plays_the_same_in_either_view():
    words = ["env=simple_adversary", "players.adversary=follower", "episodes=2"]
    results = [marl.evaluate([*words, f"env.kwargs.entities={on}"]) for on in ("true", "false")]
    assert results[0]["agents"] == results[1]["agents"]
