"""Games as other packages write them: with Dicts of agents, their own adapters, and helpers."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from games import generated_games
from games.habit_games import Lamps, TupleLamps
from games.habit_play import best_returns, game_of, verdict
from gymnasium import spaces
from pettingzoo import ParallelEnv

from marl import EnvPlugin, UserError
from marl.envs.learnability import check_before_training
from marl.envs.teams import Teams
from marl_plugins.matrix import MatrixGame, MatrixTwin

SIGNS = spaces.Box(0, 1, (2,), np.float32)


class Signs(gymnasium.Env):
    """For three steps, 7 and 8 earn 1 for the sign that they see. It needs an action from both."""

    observation_space = spaces.Dict({7: SIGNS, 8: SIGNS})
    action_space = spaces.Dict({7: spaces.Discrete(2), 8: spaces.Discrete(2)})

    def __init__(self, shared=False, down=(), tell=None):
        self.shared, self.down, self.tell = shared, down, tell or {}

    def look(self):
        self.signs = {agent: self.np_random.integers(2) for agent in (7, 8)}
        return {agent: np.eye(2, dtype=np.float32)[sign] for agent, sign in self.signs.items()}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.look(), {}

    def step(self, actions):
        hits = {agent: float(actions[agent] == self.signs[agent]) for agent in (7, 8)}
        hits[7] *= self.time not in self.down
        self.time += 1
        rewards = sum(hits.values()) if self.shared else hits
        return (
            self.look(),
            rewards,
            {7: self.time in self.down, 8: False},
            self.time == 3,
            self.tell,
        )


class SignsAdapter(ParallelEnv):
    """It reads the game's Dict spaces, which only the game as it is has. It doubles the rewards."""

    metadata = {}  # noqa: RUF012

    def __init__(self, env):
        self.env, self.possible_agents = env, list(env.action_space.keys())

    def observation_space(self, agent):
        return self.env.observation_space[agent]

    def action_space(self, agent):
        return self.env.action_space[agent]

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return self.env.reset(seed=seed)[0], {agent: {} for agent in self.agents}

    def step(self, actions):
        seen, rewards, ends, cut, _ = self.env.step(actions)
        self.agents = [] if cut else self.agents
        doubled = {agent: 2 * reward for agent, reward in rewards.items()}
        return seen, doubled, ends, dict.fromkeys(ends, cut), {agent: {} for agent in ends}


def adapt(env):
    return SignsAdapter(env)


@pytest.mark.parametrize(
    ("changes", "raw", "learned"),
    [
        ({}, [3, 3], [3, 3]),
        ({"shared": True}, [6, 6], [6, 6]),
        ({"down": (1, 2, 3)}, [1, 3], [1, 3]),
        ({"tell": {"training_reward": {7: 0.5, 8: 2}}}, [3, 3], [1.5, 6]),
        ({"tell": {7: {"training_reward": 0.5}, "speed": 1}}, [3, 3], [1.5, 3]),
    ],
)
def test_a_dict_of_agents_may_give_values_by_agent_or_for_all(changes, raw, learned):
    make = partial(Signs, **changes)
    assert verdict(make) == (None, [])
    assert best_returns(game_of(make)) == (raw, learned)


@pytest.mark.parametrize("wrapper", ["SignsAdapter", "adapt"])
def test_a_games_own_adapter_is_given_the_game_as_it_is(wrapper):
    assert best_returns(game_of(Signs, wrappers=[f"{__name__}:{wrapper}"]))[0] == [6, 6]


def test_a_pettingzoo_wrapper_is_given_a_dict_of_agents_as_a_pettingzoo_env():
    game = game_of(Signs, wrappers=["supersuit:frame_stack_v1"])
    assert game.spec.observation_codecs["7"].shape == (8,)


@pytest.mark.parametrize(
    "make", [partial(Signs, down=(1,)), partial(generated_games.Tuples, 0, ["leaves", "returns"])]
)
def test_a_flag_that_drops_again_is_refused_where_the_game_takes_every_action(make):
    assert "flag drops again" in verdict(make)[0]


def test_a_stored_run_still_plays_a_game_whose_flag_drops_again():
    with pytest.warns(match="flag drops again"):
        assert best_returns(game_of(partial(Signs, down=(1,)), Teams()))[0][1] == 3


@pytest.mark.parametrize("method", ["get_available_actions", "action_masks"])
def test_a_methods_name_refuses_no_game(method):
    refusal, said = verdict(type("Helped", (TupleLamps,), {method: lambda env: [0, 1]}))
    assert refusal is None and f"{method}()" in said[0]


class MoreButtons(Lamps):
    def action_space(self, agent):
        return spaces.Discrete(3 if self.round < 2 else 5)


class MoreSigns(Signs):
    def look(self):
        self.observation_space = spaces.Dict(
            dict.fromkeys((7, 8), spaces.Box(0, 1 + self.time, (2,)))
        )
        return super().look()


class MoreInTuple(TupleLamps):
    def reset(self, seed=None, options=None):
        self.action_space = spaces.Tuple([spaces.Discrete(3)] * 2)
        return super().reset(seed=seed)

    def step(self, actions):
        self.action_space = spaces.Tuple([spaces.Discrete(4)] * 2)
        return super().step(actions)


@pytest.mark.parametrize(
    ("make", "kind"), [(MoreButtons, "action"), (MoreSigns, "observation"), (MoreInTuple, "action")]
)
def test_a_space_that_changes_in_play_is_refused(make, kind):
    assert f"{kind} space changes in play" in verdict(make)[0]


def test_an_env_among_rllibs_examples_has_its_spaces():
    from ray.rllib.examples.envs.classes.multi_agent import double_row_corridor_env as corridor

    spec = game_of(corridor.DoubleRowCorridorEnv, kwargs={"length": 3}).spec
    assert spec.action_spaces["agent_1"] == spaces.Discrete(4)
    assert spec.observation_spaces["agent_0"].high.tolist() == [2, 2]


@pytest.mark.parametrize("rounds", [4, 50])
def test_a_twin_that_differs_is_not_trained_on_however_late_it_does(rounds):
    def twin(spec, size, rng, **kwargs):
        return MatrixTwin(spec, size, rng, rounds=rounds + 1)

    plugin = EnvPlugin(make=partial(MatrixGame, rounds=rounds), twin=twin)
    with pytest.raises(UserError, match="twin differs from the reference env"):
        check_before_training(game_of(plugin))
    check_before_training(game_of(plugin, twin=False))
