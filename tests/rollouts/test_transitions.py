"""What is stored for learning, against what the games themselves say happened."""

import chaos_games
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from in_process import planned, sampler_for

from marl.rollouts.rollout import join

GAMES = ["ChaosTogether", "ChaosInTurn"]


def stored_moves(rollout, agents):
    seen = rollout.inputs["observation"][..., 0]
    after = rollout.following(seen, rollout.finals["observation"][:, 0])
    for cell in map(tuple, np.argwhere(rollout.acted)):
        outcome = ("truncated" if rollout.final[cell] >= 0 else "next", after[cell])
        yield (
            seen[cell],
            chaos_games.Move(
                agents[cell[2]],
                rollout.actions[cell][0],
                rollout.first[cell],
                rollout.rewards[cell],
                ("terminated", None) if rollout.terminated[cell] else outcome,
            ),
        )


@pytest.mark.parametrize("frozen", [(), ("players.a_1=random",)], ids=["all", "one frozen"])
@pytest.mark.parametrize("game", GAMES)
def test_every_move_is_stored_once_with_its_own_outcome(game, frozen):
    run_spec, start = planned(f"env.factory=chaos_games:{game}", "algorithm.num_envs=3", *frozen)

    @settings(max_examples=15)
    @given(st.integers(0, 2**32), st.lists(st.integers(1, 9), min_size=2, max_size=6))
    def check(seed, lengths):
        chaos_games.MOVES.clear()
        runners, stored = [sampler_for(run_spec, start, seed + i) for i in range(2)], []
        for steps in lengths:
            samples = [runner.sample(steps) for runner in runners]
            for name, policy_spec in run_spec.policy_specs.items():
                rollout = join([sample.rollouts[name] for sample in samples])
                stored += stored_moves(rollout, list(policy_spec.agents))
        settled = {
            seen: move
            for seen, move in chaos_games.MOVES.items()
            if move.outcome and move.agent in run_spec.learners
        }
        assert len(stored) == len(settled)
        assert dict(stored) == settled

    check()


def test_tictactoe_played_to_a_win_totals_one_and_minus_one():
    run_spec, start = planned("env=tictactoe", "algorithm.num_envs=4")
    sample = sampler_for(run_spec, start).sample(90)
    (rollout,) = sample.rollouts.values()
    ends = [rollout.rewards[..., seat][rollout.terminated[..., seat]] for seat in range(2)]
    assert {tuple(row) for row in sample.episodes.returns} == {(1, -1), (-1, 1), (0, 0)}
    assert sorted(ends[0]) == sorted(sample.episodes.returns[:, 0]) == sorted(-ends[1])
    assert not rollout.rewards[~rollout.terminated].any()


def test_a_reused_observation_array_is_copied():
    run_spec, start = planned("env.factory=tiny_games:Cue")
    rollout = sampler_for(run_spec, start).sample(5).rollouts["a"]
    cue = rollout.inputs["observation"].argmax(-1)
    assert np.array_equal(rollout.rewards[:-1], (cue == rollout.actions[..., 0])[:-1])


def test_frames_are_stored_as_bytes_and_rewards_are_clipped_only_for_training():
    run_spec, start = planned("env=space_invaders", "algorithm.num_envs=1")
    sampler = sampler_for(run_spec, start)
    rollouts = sampler.sample(200).rollouts.values()
    assert all(rollout.inputs["observation"].dtype == np.uint8 for rollout in rollouts)
    assert max(rollout.rewards.max() for rollout in rollouts) == 1
    assert sampler.stepper._returns.max() >= 5


def test_a_central_critic_without_a_state_sees_the_joined_observations():
    run_spec, start = planned(
        "env.factory=tiny_games:Recall", "algorithm=mappo", "model.agent_id=false"
    )
    inputs = sampler_for(run_spec, start).sample(4).rollouts["a"].inputs
    joined = inputs["observation"].reshape(5, 16, 1, 4)
    assert np.array_equal(inputs["state"], np.repeat(joined, 2, axis=2))


@pytest.mark.parametrize("game", GAMES)
def test_a_memory_is_fed_its_own_last_action_and_the_reward_since(game):
    run_spec, start = planned(f"env.factory=chaos_games:{game}", "model=gru", "model.previous=true")
    rollout = sampler_for(run_spec, start).sample(20).rollouts["a"]
    fed = rollout.inputs["previous"]
    after = rollout.following(fed, rollout.finals["previous"])
    lives = rollout.acted & ~rollout.terminated
    assert np.array_equal(after[lives][:, :3], np.eye(3)[rollout.actions[lives][:, 0]])
    assert np.array_equal(after[lives][:, 3], rollout.rewards[lives])
    assert not fed[rollout.first].any() and not rollout.inputs["memory"][rollout.first].any()
