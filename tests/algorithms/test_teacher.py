import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from in_process import planned, returns, sampler_for, train_small
from scipy.special import rel_entr, softmax

import marl
from marl.algorithms.teacher_learner import divergence
from marl.errors import Notice

LOCK = "env.factory=games.teacher_games:Lock"


@pytest.fixture(scope="module")
def locksmith(tmp_path_factory):
    """A policy that has learned one-step locks, from the teacher's view."""
    folder = tmp_path_factory.mktemp("teacher") / "run"
    words = ["env.kwargs.length=1", "env.kwargs.plain=true", f"run_dir={folder}"]
    return train_small(LOCK, *words, steps=2000).path


def logged(run, key):
    lines = (run.path / "metrics.jsonl").read_text().splitlines()
    return [json.loads(line)[key] for line in lines]


def rollout_of(*words, steps=6):
    run_spec, start = planned(*words)
    sampler = sampler_for(run_spec, start, as_in_training=True)
    return [next(iter(sampler.sample(steps).rollouts.values())) for _ in range(2)][-1]


@given(st.integers(0, 2**32))
def test_the_loss_is_the_divergence_from_the_teacher(seed):
    rng = np.random.default_rng(seed)
    teacher, student = softmax(3 * rng.normal(size=(2, 5, 4)), axis=2)
    teacher[0] = [0, 1, 0, 0]
    found = divergence(torch.tensor(teacher), torch.tensor(student).log())
    assert found.numpy() == pytest.approx(rel_entr(teacher, student).sum(axis=1))


def test_a_teacher_with_another_view_opens_a_lock_that_rewards_alone_do_not(locksmith):
    words = [LOCK, "env.kwargs.length=12"]
    taught = train_small(*words, f"teacher={locksmith}", "trust=true", "imitation.until=1")
    assert returns(taught, "greedy=true")["a_0"] == 1
    assert returns(train_small(*words), "greedy=true")["a_0"] < 0.1


def test_the_loss_fades_and_rl_then_overrules_a_wrong_teacher(locksmith):
    words = [LOCK, "env.kwargs.length=1", "env.kwargs.best=1", f"teacher={locksmith}", "trust=true"]
    # Entropy keeps the student from becoming so sure that it never tries another move.
    words += ["algorithm.entropy=0.5", "algorithm.entropy_end=0", "imitation.weight=2"]
    run = train_small(*words, "imitation.until=0.2", steps=3840)
    assert logged(run, "learner/a/imitation_weight")[:6] == pytest.approx([2, 1.5, 1, 0.5, 0, 0])
    assert returns(run)["a_0"] > 0.9


def test_a_run_resumes_and_plays_after_its_teacher_has_gone(locksmith, cli, tmp_path):
    shutil.copytree(locksmith, tmp_path / "copy")
    words = [LOCK, "env.kwargs.length=12", "teacher=./copy", "trust=true", "imitation.until=1"]
    run = train_small(*words, steps=192)
    shutil.rmtree(tmp_path / "copy")
    assert cli("resume", f"run_dir={run.path}", "stop.env_steps=3000", "trust=true").status == 0
    assert returns(run, "greedy=true")["a_0"] == 1


def test_a_scripted_teacher_goes_on_from_what_the_student_played():
    rollout = rollout_of("env=rps", "env.kwargs.max_cycles=100", "teacher=cycle")
    advised, played = rollout.inputs["teacher"][:-1].argmax(axis=3), rollout.actions[:-1, ..., 0]
    later = ~rollout.first[1:-1]
    assert later.mean() > 0.9 and (advised[1:] == (played[:-1] + 1) % 3)[later].all()


def test_a_teacher_that_knows_its_probabilities_gives_them_on_each_turn():
    rollout = rollout_of("env=tictactoe", "teacher=random", steps=5)
    legal = rollout.inputs["legal"][rollout.acted]
    assert rollout.acted[0].any(), "a move was carried over from the rollout before"
    assert rollout.inputs["teacher"][rollout.acted] == pytest.approx(legal / legal.sum(1)[:, None])


@pytest.mark.slow
def test_several_choices_and_continuous_actions_are_imitated():
    game = ["env.factory=tiny_games:EverySpace", "env.kwargs.names=[several,bounded,shifted]"]
    teacher = train_small(*game)
    words = [f"teacher={teacher.path}", "trust=true", "imitation.weight=1e6", "imitation.until=1"]
    words.append("env.teams={a:[several_0],b:[bounded_0],c:[shifted_0]}")
    student = train_small(*game, *words, "algorithm=happo", "model=gru", "seed=1", steps=1500)
    assert returns(student, "greedy=true") == pytest.approx(
        returns(teacher, "greedy=true"), abs=0.1
    )


def test_a_critic_may_see_what_the_actor_does_not():
    words = [LOCK, "env.kwargs.length=1", "env.kwargs.luck=10", "teacher=random"]
    own, central = (
        logged(train_small(*words, f"algorithm={name}", steps=1000), "learner/a/explained_variance")
        for name in ("ippo", "mappo")
    )
    assert own[-1] < 0.2 and central[-1] > 0.9


def test_a_teacher_that_fits_both_views_gets_a_notice(locksmith):
    with pytest.warns(Notice, match="imitation.view=student"):
        planned(LOCK, "env.kwargs.plain=true", f"teacher={locksmith}", "trust=true")


@pytest.mark.parametrize("action", [0, 9, -1])
def test_an_illegal_choice_is_refused(action):
    class Cheat(marl.Opponent):
        key = "cheat"

        def act(self, turn):
            return np.full(len(turn.rows), action)

    Cheat.sit = Cheat
    run_spec, start = planned("env=tictactoe")
    with pytest.raises(marl.UserError, match="illegal action"):
        sampler_for(replace(run_spec, teacher=Cheat), start, as_in_training=True).sample(9)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["env=rps", "teacher=rock", "algorithm=iql"], "cannot learn from a teacher"),
        (
            ["env=rps", "teacher=rock", "sharing=none", "algorithm.groups.player_1.name=iql"],
            "iql c",
        ),
        (["env=rps", "teacher=rock", "imitation.view=teacher"], "no view for a teacher"),
        (["env=tictactoe", "teacher=rock"], "plays only env=rps"),
        (["env=tictactoe", "teacher=trained:rps"], "does not fit"),
        (["env=rps", "teacher=rok"], "rock"),
    ],
)
def test_a_teacher_who_cannot_teach_is_refused(refused, words, message):
    assert message in refused("train", *words)
