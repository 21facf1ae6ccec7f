"""The replay buffer, and what resuming restores."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from in_process import sampler_for
from off_policy_games import QUICK, started

import marl
from marl.algorithms.replay.buffer import ReplayBuffer
from marl.algorithms.replay.sizes import USUAL_BYTES_OF_PICTURES
from marl.errors import Notice
from marl.training.running import resume

LAYOUT = {
    "id": ((), "int64"),
    "moved": ((), "bool"),
    "starts": ((), "bool"),
    "ahead": ((), "int32"),
}
SPREAD = ("env=simple_spread", "algorithm.updates=3")
NO_UPDATES = ("algorithm.warmup_env_steps=10000",)


def filled(capacity, lengths, sequence_length):
    """A buffer given episodes that each end in an outcome. Rows are numbered from 0."""
    buffer, count = ReplayBuffer(LAYOUT, capacity), 0
    for length in lengths:
        age = np.arange(length + 1)
        moved = age < length
        starts = moved & (age % sequence_length == 0)
        buffer.add({"id": count + age, "moved": moved, "starts": starts, "ahead": moved * 1})
        count += length + 1
    return buffer, count


def held(buffer):
    arrays = buffer.arrays()
    return np.roll(arrays["id"], -arrays["oldest"]).tolist()


@given(st.integers(8, 30), st.integers(8, 30), st.lists(st.integers(1, 40), min_size=1, max_size=6))
def test_the_newest_rows_are_kept_with_their_outcomes_whatever_the_capacity(first, second, lengths):
    buffer, count = filled(first, lengths, 3)
    restored = ReplayBuffer(LAYOUT, second)
    restored.load_arrays(buffer.arrays())
    assert held(buffer) == list(range(count))[-first:]
    assert held(restored) == held(buffer)[-second:]
    for one in (buffer, restored):
        rows, real = one.draw(50, np.random.default_rng(0))
        assert (np.diff(one.columns["id"][rows], axis=0)[real] == 1).all()
        assert one.columns["moved"][rows[:-1][real]].all()


@given(st.integers(12, 30), st.lists(st.integers(1, 11), min_size=1, max_size=9))
def test_each_move_stays_in_one_sequence_as_the_oldest_go(capacity, lengths):
    buffer, _ = filled(capacity, lengths, 5)
    rows, real = buffer.sequences(buffer.starts)
    assert sorted(rows[:-1][real]) == np.flatnonzero(buffer.columns["moved"]).tolist()


@pytest.mark.parametrize(
    ("game", "length", "found"),
    [
        ("Recall", 32, {3}),
        ("Recall", 2, {1, 2}),
        ("Survival env.kwargs.length=7", 32, None),
    ],
)
def test_sequences_run_on_from_one_iteration_to_the_next(game, length, found):
    words = f"env.factory=tiny_games:{game} algorithm.sequence_length={length}".split()
    with started(*words, "algorithm=iql", "model=gru", *NO_UPDATES) as (_, learner, start):
        sampler = sampler_for(learner.run_spec, start)
        for steps in (1, 1, 2, 1, 4):
            learner.learn(sampler.sample(steps).rollouts, 0)
        buffer = learner.buffers["a"]
        assert found in (None, set(buffer.sequences(buffer.starts)[1].sum(0)))
        assert buffer.columns["a/memory"][buffer.starts].any() == (length == 2)


def test_no_sequence_runs_on_into_a_restarted_runners_games():
    with started(*SPREAD, "algorithm=vdn", "algorithm.td_lambda=0.5", *NO_UPDATES) as found:
        _, learner, start = found
        for seed in (0, 1):
            learner.learn(sampler_for(learner.run_spec, start, seed).sample(4).rollouts, 0)
        buffer = learner.buffers["agent"]
        assert buffer.sequences(buffer.starts)[1].shape == (4, 16)


def test_every_move_is_as_likely_as_any_other_and_a_batch_has_its_size():
    buffer, _ = filled(100, [1, 7, 2, 10], 4)
    rows, real = buffer.draw(100_000, np.random.default_rng(0))
    counts = np.bincount(rows[:-1][real], minlength=100)[buffer.columns["moved"]]
    assert counts == pytest.approx([100_000 / 20] * 20, rel=0.05)


def test_the_default_buffer_of_a_picture_game_fits_and_its_mixer_reads_pictures():
    words = ["env=pong", "algorithm=qmix", "env.teams={both:[first_0,second_0]}"]
    words += ["algorithm.num_envs=1", "algorithm.batch_env_steps=4", "algorithm.updates=1"]
    with started(*words, "algorithm.batch_size=2") as (algo, learner, _):
        columns = learner.buffers["both"].columns
        assert 0.99 < sum(one.nbytes for one in columns.values()) / USUAL_BYTES_OF_PICTURES <= 1
        assert columns["state"].dtype == np.uint8
        assert algo.train()["marl"]["learner/both/mixer_grad_norm"] > 0


def test_targets_start_as_the_loaded_weights_and_follow_by_tau():
    with started("algorithm=iql", "env=rps", "algorithm.updates=1") as (algo, learner, start):
        (name, weights), *_ = start.policies.items()
        algo.load_policies({name: {key: array + 1 for key, array in weights.arrays.items()}})
        assert algo.policies()[name].arrays["exploration"] == 1
        algo.train()
        key = "action_head.bias"
        before, after = weights.arrays[key] + 1, algo.policies()[name].arrays[key]
        assert np.abs(after - before).min() > 1e-3
        target = learner.targets[name].state_dict()[key].numpy()
        assert target == pytest.approx(0.9 * before + 0.1 * after, abs=1e-6)


@pytest.mark.parametrize("algorithm", ["qmix", "maddpg", "masac"])
def test_a_restored_learner_takes_exactly_the_same_next_step(algorithm):
    words = [
        *SPREAD,
        f"algorithm={algorithm}",
        f"env.kwargs.continuous_actions={algorithm != 'qmix'}",
    ]
    with started(*words) as (first, learner, start), started(*words) as (second, restored, _):
        for _ in range(2):
            first.train()
        second.load_policies({name: weights.arrays for name, weights in first.policies().items()})
        second.load_training_state(first.training_state(replay=True), 192)
        np.testing.assert_equal(second.policies()["agent"].arrays, first.policies()["agent"].arrays)
        rollouts = sampler_for(learner.run_spec, start).sample(12).rollouts
        for one in (learner, restored):
            one.rng = np.random.default_rng(0)
            one.learn(rollouts, 0.2)
        np.testing.assert_equal(second.policies()["agent"].arrays, first.policies()["agent"].arrays)
        np.testing.assert_equal(
            second.training_state(replay=True), first.training_state(replay=True)
        )


def resumed(*words):
    """The logged lines of four iterations, with a stop after the second."""
    words = [*QUICK, *SPREAD, "algorithm=qmix", "algorithm.warmup_env_steps=150", *words]
    run = marl.train([*words, "stop.env_steps=192"])
    resume(run.path, {"stop": {"env_steps": 384}})
    return [json.loads(line) for line in (run.path / "metrics.jsonl").read_text().splitlines()]


def test_resuming_goes_on_with_a_saved_buffer():
    rows = resumed("checkpoints.replay=true")
    assert [row["learner/agent/replay_size"] for row in rows] == [96, 192, 288, 384]
    assert ["learner/agent/value_loss" in row for row in rows] == [False, True, True, True]


def test_resuming_without_one_warms_up_again():
    with pytest.warns(Notice, match="replay buffer was not saved"):
        rows = resumed()
    assert [row["learner/agent/replay_size"] for row in rows] == [96, 192, 96, 192]
    assert ["learner/agent/value_loss" in row for row in rows] == [False, True, False, True]
