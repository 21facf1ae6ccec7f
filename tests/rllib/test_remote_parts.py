"""Remote learners and runners, on this process's local Ray."""

import os
import warnings

import numpy as np
import psutil
import pytest
from algorithm_of import algorithm_for
from scale_games import ECHO, LENGTH
from scale_processes import alive, family, listening, until

from marl.config.resources import cores
from marl.errors import Notice, UserError
from marl.rllib import compat
from marl.rllib.cluster_address import running_clusters

pytestmark = [pytest.mark.slow, pytest.mark.skipif(cores() < 2, reason="Each needs a core.")]
MAPPO = [*ECHO, "algorithm=mappo", "algorithm.lr=0.02"]


def arrays(algorithm):
    return algorithm.policies()["a"].arrays


def steppers(trail):
    return {int(path.name) for path in trail.glob("[0-9]*")}


def test_two_learners_act_as_one_and_learn_until_one_is_lost():
    # With one minibatch, the order of the moves cannot matter.
    with algorithm_for(*MAPPO, "algorithm.minibatches=1") as alone:
        for _ in range(3):
            alone.train()
        expected = arrays(alone)
    with algorithm_for(*MAPPO, "algorithm.minibatches=1", "resources.learners=2") as pair:
        first = arrays(pair)
        returns = [pair.train()["episodes"].returns.mean() for _ in range(3)]
        assert max(np.abs(expected[name] - first[name]).max() for name in first) > 0.05
        for name, array in arrays(pair).items():
            np.testing.assert_allclose(array, expected[name], atol=1e-4, err_msg=name)

        returns += [pair.train()["episodes"].returns.mean() for _ in range(22)]
        assert returns[0] < 0.65 * LENGTH and returns[-1] > 0.9 * LENGTH
        answers = pair.learner_group.foreach_learner(
            lambda one: (
                os.getpid(),
                one.core.policies["a"].state_dict(),
                one.core.training_state(),
            )
        )
        (pid, *ours), (other_pid, *theirs) = (answer.get() for answer in answers)
        assert len({pid, other_pid, os.getpid()}) == 3
        for one, other in zip(ours, theirs, strict=True):
            for name in one:
                np.testing.assert_array_equal(one[name], other[name], err_msg=name)
        assert listening(family()) == {"127.0.0.1"}
        assert compat.own_node().gcs_address not in running_clusters()

        psutil.Process(other_pid).kill()
        with pytest.raises(UserError, match="learner was lost"):
            pair.train()


def test_this_process_shares_with_a_runner_and_a_hung_one_is_replaced_as_it_was(tmp_path):
    words = [f"env.kwargs.trail={tmp_path}", "resources.runner_timeout_seconds=3"]
    with algorithm_for(*MAPPO, *words, "resources.auto_runners=1") as algorithm:
        assert algorithm.call_envs("set_bonus", 10) == [0] * 8
        assert algorithm.train()["env_runners"]["num_env_steps_sampled"] == 128
        (runner,) = steppers(tmp_path) - {os.getpid()}
        assert os.getpid() in steppers(tmp_path)

        hung = psutil.Process(runner)
        (tmp_path / f"hang-{runner}").touch()
        with pytest.warns(Notice, match="no answer in 3 s"):
            assert algorithm.train()["env_runners"]["num_env_steps_sampled"] == 64

        def whole_batch():
            result = algorithm.train()
            return result["env_runners"]["num_env_steps_sampled"] == 128 and result

        with warnings.catch_warnings(action="ignore", category=Notice):
            assert until(whole_batch)["episodes"].returns.min() >= 10 * LENGTH
        assert not alive([hung])


def test_an_overlapping_batch_is_played_by_the_weights_of_one_update_earlier():
    def log_prob_error(weights, rollout):
        policy, moves = weights.build(), rollout.acted
        inputs = policy.normalize(
            policy.tensors({"observation": rollout.inputs["observation"][moves]})
        )
        outputs = policy.action_head(policy.actor_features(inputs)[0]).detach()
        chosen = outputs.log_softmax(1).numpy()[
            np.arange(moves.sum()), rollout.actions[moves][:, 0]
        ]
        return np.abs(chosen - rollout.log_probs[moves]).max()

    with algorithm_for(*MAPPO, "resources.runners=1", "resources.overlap=true") as algorithm:
        algorithm.train()
        earlier = algorithm.policies()["a"]
        algorithm.train()
        (sample,) = algorithm.sample()
        assert log_prob_error(earlier, sample.rollouts["a"]) < 1e-5
        assert log_prob_error(algorithm.policies()["a"], sample.rollouts["a"]) > 1e-3
        returns = [algorithm.train()["episodes"].returns.mean() for _ in range(25)]
        assert returns[-1] > 0.9 * LENGTH


def test_evaluation_runners_give_the_result_of_this_process_while_training_goes_on():
    words = [*MAPPO, "evaluation.episodes=40", "evaluation.tasks.rich.env.kwargs.bonus=5"]
    with algorithm_for(*words) as alone:
        alone.train()
        expected = alone.evaluate()["marl"]
    with algorithm_for(*words, "resources.evaluation_runners=1") as algorithm:
        algorithm.train()
        algorithm.start_evaluation()
        for _ in range(10):
            algorithm.train()
        until(algorithm.evaluation_done)
        assert algorithm.evaluate()["marl"] == expected | {"evaluation/env_steps": 128}
        later = algorithm.evaluate()["marl"]
        assert later["evaluation/score"] > expected["evaluation/score"]
        local = algorithm._episode_runners.values()
        assert all(runner._env is None for runner in local), "nothing was played in this process"

        compat.restart_runner(algorithm.eval_env_runner_group, 1)
        with warnings.catch_warnings(action="ignore", category=Notice):
            assert algorithm.evaluate()["marl"] == later


def test_a_game_that_raises_in_a_runner_shows_its_traceback_once_and_ends_the_run(cli, tmp_path):
    fault = ["env.kwargs.fault=raise_in_runner", f"env.kwargs.trail={tmp_path}"]
    outcome = cli("train", *ECHO, *fault, "resources.runners=2")
    assert outcome.status == 1
    assert outcome.err.count("Traceback") == outcome.err.count("Error: the game broke") == 1
    assert "scale_games.py" in outcome.err and "ray" not in outcome.err.replace("array", "")
