"""What a team's agents learn from when one of them leaves, and a critic that serves a team."""

import numpy as np
import pytest
import torch
from algorithm_of import algorithm_of
from hypothesis import given, settings
from hypothesis import strategies as st
from in_process import learner_of, planned, returns, sampler_for, train_small
from off_policy_games import started

from marl import UserError, load
from marl.algorithms.ppo import leavers
from marl.composition import compose
from marl.envs.game import Game
from marl.envs.teams import Teams
from marl.training.new_run import new_run

pytestmark = pytest.mark.filterwarnings("ignore::marl.errors.Notice")
EXIT = ("env.factory=games.team_games:Exit", "env.teams={a:[a_0,a_1]}", "env.reward=team_mean")
GAMES = "env.factory=games.team_games:"
# Leaving in time is worth 7 a head, leaving at once 6, and staying 3.
PAYS = "env.kwargs.together=1.0"
COSTLY = ("env.kwargs.together=-0.1", "env.kwargs.later=-10")


def per_head(*words, steps=1300):
    return np.mean(list(returns(train_small(*words, steps=steps), "greedy=true").values()))


@pytest.mark.parametrize("word", ["algorithm=ippo", "algorithm=mappo", "algorithm=happo"])
def test_an_agent_leaves_when_that_pays_its_team_later(word):
    assert per_head(*EXIT, PAYS, word) == pytest.approx(7)


def test_an_agent_stays_when_leaving_costs_its_team_later():
    assert per_head(*EXIT, *COSTLY, "algorithm=mappo", "sharing=none") == pytest.approx(-0.3)


def test_an_exit_pays_in_a_turn_based_game_too():
    game = "env.factory=games.team_games:exit_in_turn"
    assert per_head(game, *EXIT[1:], PAYS, "algorithm=mappo", steps=2600) == pytest.approx(7)


@pytest.mark.parametrize(
    ("heir", "words"),
    [
        ("a_1", []),
        ("b_0", []),
        ("a_1", ["env.kwargs.length=3", "algorithm.n_step=2", "algorithm.buffer_size=210"]),
        ("b_0", ["model=gru", "algorithm.sequence_length=2"]),
    ],
)
def test_iql_values_an_exit_by_what_the_team_goes_on_to_earn(heir, words):
    team = f"env.kwargs.heir={heir}", f"env.teams={{t:[a_0,{heir}]}}", "env.reward=team_sum"
    settings = "algorithm=iql", "algorithm.gamma=0.5", "algorithm.updates=15", "algorithm.tau=0.5"
    with started(f"{GAMES}Handover", *team, *settings, *words) as (algorithm, learner, _):
        for _ in range(8):
            algorithm.train()
        saved = learner.replay_state()
        for _ in ("as it is", "as a resumed run has it"):
            batch = next(learner.batches(["a"]))["a"]
            exits = (batch.present > batch.next_present)[:, 0]
            assert exits.any()
            targets = batch.target[exits] / float(batch.scale[0])
            assert targets.min() > 1.8 and float(targets.median()) == pytest.approx(2, abs=0.15)
            learner.make_buffers(learner.groups)
            learner.load_replay_state(saved)


def test_a_leaver_is_owed_what_a_teammate_earns_who_joins_as_it_leaves():
    words = (
        "env.kwargs.joins=true",
        "env.reward=team_sum",
        "algorithm.gae_lambda=1",
        "algorithm.gamma=0.5",
    )
    run_spec, start = planned(
        f"{GAMES}Handover",
        EXIT[1],
        *words,
        "env.time_limit=end",
        "algorithm.normalize_values=false",
    )
    learner = learner_of(run_spec)
    rollouts = sampler_for(run_spec, start, as_in_training=True).sample(2).rollouts
    exits = torch.as_tensor(rollouts["a"].inherits[0].ravel()).nonzero()[:, 0]
    assert len(exits)
    assert learner.batches(rollouts)["a"].columns["target"][exits].numpy() == pytest.approx(1.5)


@pytest.mark.parametrize("algorithm", ["ippo", "mappo", "mmd", "iql"])
def test_with_own_rewards_teams_change_no_weight(algorithm):
    def weights(*teams):
        words = ["algorithm.warmup_env_steps=0"] * (algorithm == "iql")
        config = compose(
            [
                EXIT[0],
                f"algorithm={algorithm}",
                "algorithm.batch_env_steps=96",
                "resources.threads=1",
                *words,
                *teams,
            ]
        )
        with algorithm_of(new_run(config, Game(config.env))[0]) as built:
            for _ in range(2):
                built.train()
            return built.get_weights()

    # The first weights round differently with another number of threads.
    torch.set_num_threads(1)
    unknown = weights()
    for teams in EXIT[1], "env.teams={one:[a_0],two:[a_1]}":
        np.testing.assert_equal(weights(teams), unknown)


@pytest.mark.parametrize(
    "word",
    [
        "algorithm=happo",
        "algorithm=mat",
        "algorithm=vdn",
        "algorithm=qmix",
        "env.reward=team_sum",
        "competition=self_play",
    ],
)
def test_whatever_depends_on_teams_is_refused_where_they_are_not_known(word):
    config = compose([EXIT[0], word])
    with pytest.raises(UserError, match=r"'env\.teams=\{team:\[a_0,a_1\]\}'"):
        new_run(config, Game(config.env))


def test_a_run_saves_and_stops_at_the_first_exception_to_its_rule(tmp_path):
    words = (
        f"{GAMES}Turncoat",
        "env.kwargs.turns_at=300",
        "env.reward=team_sum",
        "algorithm.num_envs=1",
    )
    with pytest.raises(UserError, match=r"env\.teams="):
        train_small(*words, f"run_dir={tmp_path}")
    saved = load(tmp_path, trust=True)
    assert saved.env_steps == 192
    assert saved.contents.record.game_teams == Teams({"a": ["a_0", "a_1"]}, "same_pay")


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.floats(0, 1), st.floats(0, 1))
def test_with_one_team_value_a_leavers_advantage_is_that_of_an_agent_who_stayed(seed, gamma, lam):
    rng, steps = np.random.default_rng(seed), 7
    rewards, values = rng.normal(size=(2, steps + 1))
    errors = rewards[:-1] + gamma * values[1:] - values[:-1]
    team = [errors[t:] @ (gamma * lam) ** np.arange(steps - t) for t in range(steps)]
    time, exits = np.arange(steps + 1)[:, None], np.array([*rng.integers(steps, size=2), steps])
    acted = (time <= exits) & (time < steps)
    leaves, following = acted & (time == exits), np.roll(values, -1)[:, None].repeat(3, 1)
    stays, ending = acted & ~leaves, np.zeros((steps + 1, 3))
    for t in reversed(range(steps)):
        ahead = gamma * (following[t] + lam * ending[t + 1])
        ending[t] = acted[t] * (rewards[t] + stays[t] * ahead - values[t])
    grids = (grid[:, None] for grid in (leaves, stays, stays, following, ending))
    found = leavers.inherited_advantages(*grids, gamma, lam)[:, 0]
    assert found[acted] == pytest.approx(np.array(team)[np.nonzero(acted)[0]])


@pytest.mark.parametrize("model", ["mlp", "gru"])
def test_the_state_is_stored_once_and_the_trunk_runs_once_for_a_team(model):
    words = ["env=simple_spread", "env.kwargs.max_cycles=5", "algorithm.sequence_length=4"]
    words += ["algorithm=mappo", "algorithm.normalize_values=false"]
    run_spec, start = planned(*words, f"model={model}")
    learner, rows = learner_of(run_spec), []
    policy = learner.policies["agent"]
    rollouts = sampler_for(run_spec, start, policies=learner.policies).sample(12).rollouts
    assert rollouts["agent"].team_inputs["state"].shape == (13, 16, 54)
    batch = learner.batches(rollouts)["agent"]
    policy.critic.trunk.encoder.register_forward_hook(lambda _, x, y: rows.append(len(y)))
    # Unrolled in training, the critic gives the values that single steps gave the advantages.
    values = batch.compute(lambda block: policy.value_head(policy.critic_features(block)[0])[:, 0])
    assert sum(rows) == 12 * 16
    stepped = batch.made("value")
    torch.testing.assert_close(values[batch.acted], stepped, atol=1e-4, rtol=1e-4)


def test_teams_of_one_are_pointed_out():
    with pytest.warns(UserWarning, match="team of one"):
        planned("env=rps", "algorithm=happo")
