"""`algorithm=bc`, on the files that `marl evaluate record=` writes."""

import re
from pathlib import Path

import numpy as np
import pytest
from in_process import returns, train_small

import marl
from marl.algorithms.assembly import make_sampler
from marl.composition import compose
from marl.envs.game import Game
from marl.training.new_run import new_run
from marl_plugins.cloning.playback import Playback

pytestmark = pytest.mark.filterwarnings("ignore::marl.errors.Notice")
QUICK = ["algorithm=bc", "algorithm.num_envs=32", "algorithm.batch_env_steps=384", "loggers=[]"]
QUICK += ["algorithm.lr=0.02", "evaluation.episodes=0", "resources.threads=1"]


def game(name):
    return f"env.factory=tiny_games:{name}"


def recorded(*words, file="data.npz", episodes=64, change=None):
    """Random play, in which `change` may then put other actions."""
    marl.evaluate([*words, f"episodes={episodes}", f"record={file}"])
    data = dict(np.load(file))
    if change:
        change(data)
        np.savez(file, **data)
    return data


def cloned(*words, data="data.npz", steps=3000):
    return marl.train([*QUICK, f"algorithm.data={data}", f"stop.env_steps={steps}", *words])


@pytest.mark.parametrize(
    ("words", "cut"),
    [
        ([game("Survival"), "env.kwargs.length=3"], []),
        ([game("Latecomer")], []),
        (["env=tictactoe"], []),
        (["env=tictactoe"], ["max_episode_steps=4"]),
        (["env=simple_spread", "env.kwargs.continuous_actions=true"], ["max_episode_steps=5"]),
    ],
    ids=["leavers", "a latecomer", "turns", "turns cut short", "continuous"],
)
def test_a_pass_gives_the_learner_each_recorded_move_once_with_its_rewards(words, cut):
    data = recorded(*words, *cut, episodes=6)
    config = compose([*QUICK, *words, "algorithm.data=data.npz", "env.reward=own", "sharing=none"])
    run_spec, start = new_run(config, Game(config.env))
    policies = {name: weights.build() for name, weights in start.policies.items()}
    rng = np.random.default_rng(0)
    sampler = make_sampler(run_spec, Playback(run_spec, 1, rng), policies, (), rng)
    sample = sampler.sample(data["lengths"].sum())
    assert not len(sample.episodes)
    for column, agent in enumerate(run_spec.game.spec.agents):
        rollout, moved = sample.rollouts[agent], data["acting"][:, column]
        codec = run_spec.game.spec.action_codecs[agent]
        actions = run_spec.policy_specs[agent].to_game(rollout.actions[rollout.acted], codec)
        found = rollout.observations[rollout.acted], actions
        wanted = data[f"observations/{agent}"][moved], data[f"actions/{agent}"][moved]
        found, wanted = (
            sorted(np.hstack([one.reshape(len(one), -1) for one in both]).tolist())
            for both in (found, wanted)
        )
        np.testing.assert_allclose(found, wanted, atol=1e-6)
        assert rollout.rewards.sum() == pytest.approx(data["returns"][:, column].sum(), abs=1e-3)


def test_it_keeps_the_recorded_odds_among_the_legal_moves_of_several_files():
    """One file always plays 0, and one three times as long the legal one of 2 and 3."""
    words = game("Masked"), "env.kwargs.where=info"
    recorded(*words, file="low.npz", episodes=32, change=lambda d: d["actions/a_0"].fill(0))

    def best(data):
        data["actions/a_0"] = 3 - data["legal/a_0"][:, 2]

    recorded(*words, file="high.npz", episodes=96, change=best)
    run = cloned(*words, data="[low.npz,high.npz]")
    entropy = -(0.25 * np.log(0.25) + 0.75 * np.log(0.75))
    assert run.metrics["learner/a/cloning_loss"] == pytest.approx(entropy, abs=0.03)
    assert run.metrics["learner/a/accuracy"] == pytest.approx(0.75, abs=0.03)
    assert not any(key.startswith("return/") for key in run.metrics)


def recall(data):
    """Only the last move shows the cue."""
    for agent in ("a_0", "a_1"):
        data[f"actions/{agent}"][2::3] = data[f"observations/{agent}"][::3, 0] > 0


def test_a_clone_with_memory_resumes_and_serves_as_a_start_a_teacher_and_a_partner():
    words = game("Recall"), "model=gru", "model.memory=16"
    recorded(words[0], change=recall)
    run = cloned(*words, steps=2000)
    run = marl.resume([f"run_dir={run.path}", "stop.env_steps=4000"])
    assert returns(run, "greedy=true") == {"a_0": 1, "a_1": 1}
    warm = train_small(*words, f"warm_start={run.path}", "algorithm.lr=1e-5", steps=192)
    assert returns(warm, "greedy=true") == {"a_0": 1, "a_1": 1}
    taught = train_small(*words, f"teacher={run.path}", f"players.a_1={run.path}", steps=192)
    assert taught.metrics["return/agent/a_1"] > 0.9 > taught.metrics["return/agent/a_0"]
    assert taught.metrics["learner/a/imitation_loss"] > 0.05


def test_the_previous_action_that_a_policy_is_fed_is_the_recorded_one():
    def repeat(data):
        for agent in ("a_0", "a_1"):
            data[f"actions/{agent}"] = data[f"actions/{agent}"][::3].repeat(3)

    recorded(game("Recall"), change=repeat)
    run = cloned(game("Recall"), "model=gru", "model.memory=16", "model.previous=true")
    assert run.metrics["learner/a/cloning_loss"] == pytest.approx(np.log(2) / 3, abs=0.03)


def test_continuous_actions_are_cloned_and_a_frozen_seat_is_not():
    words = game("EverySpace"), "env.kwargs.names=[bounded,discrete]"

    def best(data):
        data["actions/bounded_0"] = 12 + 6 * data["observations/bounded_0"][:, 1:]

    recorded(*words, change=best)
    run = cloned(*words, "players.discrete_0=random")
    assert returns(run, "greedy=true")["bounded_0"] > 0.95
    assert list(marl.load(run.path).contents.policies) == ["bounded"]


@pytest.mark.parametrize(
    ("change", "word", "cause"),
    [
        (None, "algorithm.data=[]", "none is given"),
        (None, "algorithm.data=nowhere.npz", "is no file"),
        (None, "algorithm.data=text.npz", "is no recording"),
        (None, "algorithm.data=damaged.npz", "is no recording"),
        (None, "teacher=random", "Remove teacher"),
        (None, "algorithm.groups.a.name=ippo", "algorithm.groups"),
        (None, game("Latecomer"), "its agents are a_0, a_1"),
        (None, game("Roles"), "observations/a_0 is float32 [4, 2]"),
        (lambda data: data.pop("acting"), "seed=0", "is no recording"),
        (lambda data: data["actions/a_0"].fill(2), "seed=0", "masked or out of range"),
        (lambda data: data["legal/a_0"].fill(False), "seed=0", "masked or out of range"),
        (lambda data: data["rewards"].fill(np.nan), "seed=0", "NaN or infinity in rewards"),
        (lambda data: data["acting"][:, 1].fill(False), "seed=0", "a_1 never moves"),
    ],
)
@pytest.mark.slow
def test_data_that_cannot_be_cloned_is_refused(refused, change, word, cause):
    recorded(game("Cue"), episodes=4, change=change)
    Path("text.npz").write_text("no archive")
    # Each file in it now claims to need an unknown version of the zip format.
    damaged = re.sub(rb"(?s)(PK\x01\x02..).", rb"\1~", Path("data.npz").read_bytes())
    Path("damaged.npz").write_bytes(damaged)
    assert cause in refused(
        "train", game("Cue"), *QUICK, "algorithm.data=data.npz", "stop.env_steps=64", word
    )
    assert not list(Path().glob("runs/*"))
