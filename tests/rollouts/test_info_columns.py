"""`env.info_columns`: in these games the cost is a multiple of the reward, so both must line up."""

import numpy as np
import pytest
from gymnasium import spaces
from in_process import planned, sampler_for
from tiny_games import Simultaneous, Survival, Turns, alike

import marl
from marl.envs.check.twin import twin_mismatch
from marl.rollouts.rollout import join

pytestmark = pytest.mark.filterwarnings("ignore::marl.errors.Notice")


class Costly(Survival):
    """Agents leave at different times."""

    def __init__(self, fault=None):
        super().__init__(length=4)
        self.fault = fault

    def step(self, actions):
        *outcome, _ = super().step(actions)
        infos = {
            a: {"cost": np.array([2 * r]), "hit": {"wall": r > 1}} for a, r in outcome[1].items()
        }
        if self.fault == "late":
            infos = {agent: {"cost": 1} for agent in self.possible_agents}
        elif self.fault and "a_1" in infos and self.time == 2:
            infos["a_1"] = {
                "sparse": {},
                "unknown": {"cost": np.nan},
                "vector": {"cost": np.ones(2)},
            }[self.fault]
        return *outcome, infos


class Tolls(Turns):
    """Anyone may be next, and anyone may be paid. Infos are left standing in between."""

    def __init__(self, shared=False, silent=False):
        self.shared, self.silent = shared, silent

    def see(self, agent):
        return self.time

    def play(self, agent, action):
        paid = self.agents if self.shared or self.rng.integers(2) else [agent]
        amount = float(self.rng.integers(3))
        info = {} if self.silent and self.time == 3 else {"cost": 2 * amount}
        for one in paid:
            self.rewards[one], self.infos[one] = amount, info if self.shared else dict(info)
        return None if self.time == 6 else self.agents[self.rng.integers(2)]


class Once(Simultaneous):
    def __init__(self, factor=2):
        super().__init__(*alike(["a_0", "a_1"], spaces.Discrete(1), spaces.Discrete(2)))
        self.paid = {}

    def see(self, agent):
        return 0

    def info(self, agent):
        return {"cost": 2 * self.paid.get(agent, 9)}

    def play(self, actions):
        self.paid = {agent: float(action) for agent, action in actions.items()}
        return self.paid, self.agents


class OnceTwin(marl.BatchedEnv):
    def __init__(self, spec, size, rng, factor=2):
        super().__init__(spec, size, rng)
        self.factor, self.infos = factor, {"cost": np.zeros((size, 2))} if factor else {}

    def reset(self, rows):
        self.acting[rows] = self.alive[rows] = True
        self.done[rows] = False
        for seen in self.observations:
            seen[:] = 1

    def step(self, actions):
        self.rewards[:] = np.stack(actions, axis=1)
        self.infos["cost"][:] = self.factor * self.rewards
        self.terminated[:] = self.done[:] = True
        self.acting[:] = self.alive[:] = False


once = marl.EnvPlugin(make=Once, twin=OnceTwin)


def plan(game, *words):
    factory = game if ":" in game else f"{__file__}:{game}"
    return planned(f"env.factory={factory}", "env.info_columns=[cost]", *words)


def rollouts(game, *words):
    sampler = sampler_for(*plan(game, *words), as_in_training=True)
    return [one for _ in range(4) for one in sampler.sample(3).rollouts.values()]


@pytest.mark.parametrize(
    "words",
    [
        ["Costly"],
        ["Tolls"],
        ["Tolls", "env.kwargs.shared=true"],
        ["Tolls", "env.metrics={cost:sum}", "algorithm.batch_env_steps=32"],
        ["once"],
        ["once", "env.kwargs.factor=0"],
    ],
    ids=" ".join,
)
def test_a_move_collects_its_infos_as_it_does_its_rewards(words):
    for rollout in rollouts(*words):
        assert rollout.rewards.any()
        for one in (rollout, join([rollout, rollout.copies(slice(1, None, 2))])):
            np.testing.assert_array_equal(one.infos["cost"], 2 * one.rewards)


def test_the_metric_of_a_column_still_counts_each_value_once():
    words = "Tolls", "env.kwargs.shared=true", "env.metrics={cost:sum}"
    episodes = sampler_for(*plan(*words)).sample(7).episodes
    assert episodes.metrics["cost"].tolist() == (2 * episodes.returns.mean(1)).tolist()


def test_a_nested_flag_is_a_number_and_stays_the_agents_own_under_a_teams_reward():
    words = "env.info_columns=[hit/wall]", "env.teams={us:[a_0,a_1]}", "env.reward=team_sum"
    for rollout in rollouts("Costly", *words):
        hit = rollout.infos["hit/wall"]
        assert hit.any() and np.array_equal(hit, rollout.actions[..., 0] * rollout.acted)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["Costly", "env.kwargs.fault=sparse"], "no finite number as the info 'cost' .* a_1"),
        (["Costly", "env.kwargs.fault=unknown"], "no finite number"),
        (["Costly", "env.kwargs.fault=vector"], "no finite number"),
        (["Costly", "env.info_columns=[cots]"], "no finite number as the info 'cots'"),
        (["Tolls", "env.kwargs.silent=true"], "no finite number"),
        (["Costly", "env.kwargs.fault=late"], "after it was terminated"),
        (["games.method_games:Lock"], r"infos\['cost'\] is missing"),
    ],
)
def test_a_value_that_is_missing_or_lost_stops_the_run(words, cause):
    with pytest.raises(marl.UserError, match=cause):
        rollouts(*words)


def test_a_frozen_agent_need_not_report():
    assert rollouts("Costly", "env.kwargs.fault=sparse", "players.a_1=random")


def test_a_twins_infos_are_held_to_the_reference_env():
    assert twin_mismatch(plan("once")[0].game, 0) is None
    assert "the info cost" in twin_mismatch(plan("once", "env.kwargs.factor=3")[0].game, 0)


def test_what_an_agent_saw_next_is_its_next_turn():
    """The observation is the time, and each step is one move."""
    for rollout in rollouts("Tolls"):
        now, later = rollout.observations.argmax(-1), rollout.next_observations.argmax(-1)
        waited = rollout.next_step - np.arange(len(now))[:, None, None]
        assert (later - now == waited)[1:][rollout.continues[1:]].all()
        assert not rollout.next_observations[~rollout.continues].any()


def test_what_an_agent_saw_next_at_a_time_limit_is_not_the_next_episodes_start():
    rollout = sampler_for(*plan("games.method_games:Road")).sample(31).rollouts["car"]
    due = rollout.actions[..., 0] * (0.2 + 0.8 * rollout.observations[..., 0])
    assert rollout.timing["truncated"][29].all() and due[29].any()
    np.testing.assert_allclose(rollout.next_observations[..., 1], due, atol=1e-6)
