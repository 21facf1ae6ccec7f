"""Games from which a wrong number could come with nothing raised."""

import numpy as np
import pytest
from games.habit_games import LIT, BatchedLamps, Lamps, LampsInTurns
from games.habit_play import best_returns, game_of, lamps, verdict
from gymnasium import spaces
from in_process import planned, sampler_for, train_small
from ray.rllib.env.env_context import EnvContext

import marl
from marl import registry
from marl.composition import compose
from marl.envs.check.replay import difference
from marl.envs.game import Game
from marl.rllib.stock.env import StockEnv
from marl.training.new_run import new_run

pytestmark = pytest.mark.filterwarnings("ignore::marl.errors.Notice")


class Relay(Lamps):
    """a_0 leaves at once, and a_1 comes in after round `start`. Their rival plays throughout."""

    possible_agents, start = ("a_0", "a_1", "rival"), 2

    def reset(self, seed=None, options=None):
        result = super().reset(seed)
        self.agents.remove("a_1")
        return result

    def step(self, actions):
        seen, rewards, *rest = super().step({"a_0": -1, "a_1": -1} | actions)
        self.agents = self.agents and ["rival", *["a_1"] * (self.round >= self.start)]
        return seen, rewards, *rest


def test_a_team_that_plays_on_after_a_step_with_nobody_in_it_is_refused():
    shared = {"teams": {"a": ["a_0", "a_1"], "b": ["rival"]}, "reward": "team_sum"}
    assert "a_1 comes in after its whole team has left" in verdict(Relay, **shared)[0]
    assert verdict(Relay, kwargs={"start": 1}, **shared)[0] is verdict(Relay)[0] is None
    words = "env.teams={a:[a_0,a_1],b:[rival]}", "env.reward=team_sum"
    with pytest.raises(marl.UserError, match="a_1 comes in"):
        sampler_for(*planned(f"env.factory={registry.register(Relay)}", *words)).sample(4)


def test_a_training_reward_needs_no_entry_among_the_rewards():
    class Sparse(Lamps):
        def step(self, actions):
            seen, paid, ends, cuts, _ = super().step(actions)
            return seen, {}, ends, cuts, {a: {"training_reward": 2 * paid[a]} for a in paid}

    assert best_returns(game_of(Sparse)) == ([0, 0], [8, 8])


def test_an_agent_that_stays_listed_while_its_flag_rises_and_drops_is_refused():
    class Respawning(Lamps):
        def step(self, actions):
            seen, paid, ends, cuts, infos = super().step({"a_0": -1} | actions)
            return seen, paid, ends | {"a_0": self.round in (1, 4)}, cuts, infos

    assert "may have missed a move" in verdict(Respawning)[0]


def test_an_ante_is_reported_and_belongs_to_no_move():
    class Ante(LampsInTurns):
        def reset(self, seed=None, options=None):
            super().reset(seed)
            self.rewards = {"a_0": -1, "a_1": -2}
            self._accumulate_rewards()

    assert verdict(Ante) == (None, [])
    assert best_returns(game_of(Ante)) == ([43, 42], [44, 44])


def test_a_faint_reward_that_only_last_reports_is_refused():
    class Faint(LampsInTurns):
        def _accumulate_rewards(self):
            self._cumulative_rewards["a_0"] += 1e-6 * self.rewards["a_0"]
            self._clear_rewards()

    assert "put every reward in self.rewards" in verdict(Faint)[0]


def test_faint_values_are_compared_by_their_own_size():
    def differs(wanted, given, sizes):
        return difference({"pay": np.array([wanted])}, {"pay": np.array([given])}, sizes)

    assert differs(1e-6, 2e-6, {}) and not differs(1e-6, 2e-6, {"pay": 1.0})


@pytest.mark.parametrize(("dtype", "refused"), [(np.float32, True), (np.float64, False)])
def test_times_that_their_space_rounds_away_are_refused(dtype, refused):
    seen = spaces.Box(0, np.inf, (3,), dtype)
    refusal, _ = verdict(lamps(seen=seen, show=lambda lamp: 1.7e9 + LIT[lamp].astype(float)))
    assert ("cannot tell apart" in (refusal or "")) == refused


def test_times_in_the_state_of_a_batched_game_are_refused():
    class Clocked(BatchedLamps):
        def __init__(self, size, rng):
            super().__init__(size, rng)
            self.spec = marl.GameSpec.of(
                self.spec.observation_spaces, self.spec.action_spaces, state_size=1
            )

        def state(self):
            return 1.7e9 + self.round[:, None]

    assert "state() changes from" in verdict(Clocked)[0]


def test_an_action_space_that_is_changed_in_place_is_refused():
    class Growing(Lamps):
        moves = spaces.Discrete(3)

        def _light(self):
            self.moves.n = np.int64(3 + self.round)
            return super()._light()

    assert "action space changes in play" in verdict(Growing)[0]


@pytest.mark.parametrize(("level", "shown"), [(1e-5, 1), (0.25, 0.25), (1e5, 1)])
def test_rllibs_own_algorithms_get_rewards_of_a_usual_size(level, shown):
    words = f"env.factory={registry.register(lamps(level=level))}", "algorithm=rllib_ppo"
    config = compose(words)
    env = StockEnv(EnvContext({"run_spec": new_run(config, Game(config.env))[0]}, 0))
    env.open([], [], np.random.default_rng(0))
    hits = {seat: seen[:3].argmax() for seat, seen in env.reset()[0].items()}
    assert env.step(hits)[1] == {0: shown, 1: shown}


def test_a_run_that_broke_its_rule_of_teams_is_not_sent_to_resume():
    class Parting(Lamps):
        steps = 0

        def pay(self, hits):
            self.steps += 1
            return np.array([hits[0], hits[0] + (self.steps > 300)])

    words = f"env.factory={registry.register(Parting)}", "env.reward=team_sum"
    with pytest.warns(match="are saved. The run is"), pytest.raises(marl.UserError, match="paid"):
        train_small(*words, "algorithm.num_envs=1", steps=900)
