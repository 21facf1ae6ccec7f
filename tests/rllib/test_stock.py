import json
import os
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from algorithm_of import algorithm_for

from marl.algorithms.ppo.losses import surrogate_loss, value_loss
from marl.checkpoints import finding, reading, run_folder
from marl.errors import GameError
from marl.rllib import ray_start
from marl.rllib.results import Diverged

CUE = (
    "env.factory=stock_games:Cue",
    "model.hidden=[16]",
    "algorithm.num_envs=4",
    "algorithm.batch_env_steps=128",
    "algorithm.gamma=0.5",
    "algorithm.lr=0.02",
    "evaluation.episodes=0",
    "resources.threads=1",
)
TUNING = {
    "rllib_ppo": ["algorithm.minibatch_size=64", "algorithm.kl_weight=0.01"],
    "rllib_appo": ["algorithm.fragment_length=8"],
    "rllib_dqn": [
        "algorithm.fragment_length=4",
        "algorithm.minibatch_size=32",
        "algorithm.warmup_env_steps=200",
        "algorithm.target_every_env_steps=64",
        "algorithm.epsilon_env_steps=1000",
    ],
}


@pytest.fixture(scope="module", autouse=True)
def no_ray_left_running():
    ray_start.prepare()
    import ray

    running = ray.is_initialized()
    yield
    if not running:
        ray.shutdown()


def words(algorithm, *more):
    return [f"algorithm={algorithm}", *CUE, *TUNING[algorithm], *more]


def greedy_return(cli, run="run"):
    outcome = cli(
        "evaluate", f"checkpoint={run}", "trust=true", "greedy=true", "episodes=20", "output=e.json"
    )
    assert outcome.status == 0, outcome.err
    return json.loads(Path("e.json").read_text())["agents"]["player_0"]["mean"]


def adam_steps(folder):
    state = reading.read_state(folder)["training"]
    return state["optimizer/policy_0/step/action_head.weight"].item()


@pytest.mark.parametrize("algorithm", TUNING)
@pytest.mark.slow
def test_it_learns_saves_evaluates_and_resumes(algorithm, cli):
    outcome = cli("train", *words(algorithm, "stop.env_steps=1280", "run_dir=run"))
    assert outcome.status == 0, outcome.err
    assert greedy_return(cli) == 4
    rows = run_folder.read_metrics(Path("run"))
    assert rows[0]["return/agent/player_0"] < 2.7 < 3.3 < rows[-1]["return/agent/player_0"]
    first = finding.checkpoints_of(Path("run"))[-1]
    assert {file.suffix for file in first.rglob("*.*")} == {".json", ".safetensors"}
    before = adam_steps(first)

    outcome = cli("resume", "run_dir=run", "trust=true", "stop.env_steps=1536")
    assert outcome.status == 0, outcome.err
    rows = run_folder.read_metrics(Path("run"))
    assert [row["env_steps"] for row in rows] == list(range(128, 1537, 128))
    assert rows[10]["return/agent/player_0"] > 3.3
    assert adam_steps(finding.checkpoints_of(Path("run"))[-1]) > before > 10


@pytest.mark.parametrize("algorithm", TUNING)
@pytest.mark.slow
def test_values_are_bootstrapped_and_the_state_comes_back_exactly(algorithm):
    with algorithm_for(*words(algorithm), "model.agent_id=false") as built:
        for _ in range(12):
            built.train()
        weights, state = built.policies()["player"], built.training_state(replay=False)
    policy = weights.build()
    inputs = policy.normalize({"observation": torch.tensor([[100.0], [100.1]])})
    if algorithm != "rllib_dqn":
        values = policy.value_head(policy.critic_features(inputs)[0])
    else:
        values = policy.action_head(policy.actor_features(inputs)[0]).max(1).values
    # 1 a step for ever is worth 2. If a truncation were taken for the end, it would be about 1.6.
    assert values.mean().item() == pytest.approx(2, abs=0.2)

    with algorithm_for(*words(algorithm), "model.agent_id=false") as built:
        built.load_policies({"player": weights.arrays})
        built.load_training_state(state, 1536)
        np.testing.assert_equal(built.training_state(replay=False), state)
        built.train()
        counter = ("env_runners", "num_env_steps_sampled_lifetime")
        assert built.metrics.peek(counter) == 1536 + 128


@pytest.mark.parametrize(
    "more",
    [
        ["env.kwargs.actions=continuous", "players.player_1=random"],
        ["env.kwargs.actions=multi"],
        ["env.kwargs.hidden=true", "model=gru", "model.memory=8", "algorithm.minibatch_size=256"],
    ],
    ids=["continuous beside a frozen player", "multi-discrete", "memory"],
)
@pytest.mark.slow
def test_ppo_learns_other_shapes_of_game(more, cli):
    outcome = cli("train", *words("rllib_ppo", *more, "stop.env_steps=1280", "run_dir=run"))
    assert outcome.status == 0, outcome.err
    assert greedy_return(cli) == 4


def test_agents_that_die_and_join_reach_rllib_with_the_right_endings():
    overrides = ["env.factory=stock_games:Relay", "algorithm=rllib_ppo", "algorithm.num_envs=1"]
    with algorithm_for(*[*overrides, "algorithm.batch_env_steps=10"]) as built:
        result = built.train()
        episodes = built.env_runner.sample(num_timesteps=5)
    assert result["env_runners"]["num_env_steps_sampled"] == 10
    assert result["episodes"].returns.tolist() == [[15, 3, 9]] * 2
    lives = [
        (seat, list(own.get_rewards()), own.is_terminated, own.get_observations(-1).item())
        for episode in episodes
        for seat, own in sorted(episode.agent_episodes.items())
    ]
    assert lives == [
        (0, [1, 2, 3], False, 3),
        (1, [1, 2], True, 0),
        (0, [4, 5], False, 5),
        (2, [4, 5], True, 0),
    ]


@pytest.mark.slow
def test_one_seed_gives_one_result_and_no_two_copies_play_alike():
    def run(seed):
        with algorithm_for(*words("rllib_dqn", f"seed={seed}")) as built:
            built.train()
            episodes = built.env_runner.sample(num_timesteps=128)
            built.train()
            cues = [np.ravel(episode.agent_episodes[0].get_observations()) for episode in episodes]
            copies = {np.concatenate(cues[copy::4]).tobytes() for copy in range(4)}
            return built.policies()["player"].arrays, copies

    (weights, copies), (again, _), (_, others) = run(0), run(0), run(1)
    np.testing.assert_equal(weights, again)
    assert len(copies | others) == 8


def test_a_games_error_is_shown_once(cli):
    outcome = cli("train", *words("rllib_ppo", "env.kwargs.fails=true"))
    assert outcome.status != 0
    assert outcome.err.count("ZeroDivisionError: the cue is broken") == 1
    assert "ray/rllib" not in outcome.err


@pytest.mark.slow
def test_a_remote_runner_is_replaced_and_its_games_error_comes_home():
    def break_games(runner):
        for env in runner.env.envs:
            for game in env.unwrapped._stepper.env.envs:
                game.fails = True

    def die_while_sampling(runner):
        runner.env.envs[0].unwrapped._stepper.step = lambda: os._exit(1)

    def train_after_a_loss():
        with pytest.warns(match="runner was lost"):
            result = built.train()
        return result["env_runners"]["num_env_steps_sampled"], len(result["episodes"])

    with algorithm_for(*words("rllib_ppo", "resources.runners=1")) as built:
        assert built.train()["num_env_steps_sampled_lifetime"] == 128
        group = built.env_runner_group
        (pid,) = group.foreach_env_runner(lambda _: os.getpid(), local_env_runner=False)
        psutil.Process(pid).kill()
        assert train_after_a_loss() == (128, 32)
        group.foreach_env_runner(die_while_sampling, local_env_runner=False)
        assert train_after_a_loss() == (128, 32)
        group.foreach_env_runner(break_games, local_env_runner=False)
        with pytest.raises(GameError, match="the cue is broken"):
            built.train()


@pytest.mark.slow
def test_a_hung_remote_runner_is_replaced():
    def hang(runner):
        runner.env.envs[0].unwrapped._stepper.step = lambda: time.sleep(3600)
        return os.getpid()

    patience = "resources.runner_timeout_seconds=3"
    with algorithm_for(*words("rllib_ppo", "resources.runners=1", patience)) as built:
        built.train()
        (hung,) = built.env_runner_group.foreach_env_runner(hang, local_env_runner=False)
        with pytest.warns(match="no answer in 3 s"):
            assert built.train()["env_runners"]["num_episodes"] >= 32
        assert not psutil.pid_exists(hung)


@pytest.mark.slow
def test_appo_reports_divergence_and_does_not_wait_for_a_dead_learner():
    with algorithm_for(*words("rllib_appo")) as built:
        arrays = built.policies()["player"].arrays
        arrays["action_head.weight"][...] = np.nan
        built.load_policies({"player": arrays})
        with pytest.raises(Diverged):
            built.train()


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        ("algorithm=rllib_ppo env=tictactoe", "turn-based"),
        ("algorithm=rllib_dqn env=simple_spread env.kwargs.continuous_actions=true", "Discrete"),
        ("algorithm=rllib_dqn env=simple_spread model=gru", "no memory"),
        ("algorithm=rllib_dqn env=simple_spread algorithm.replay_env_steps=1e9", "GB"),
        ("algorithm=rllib_ppo env=simple_spread model=gru algorithm.minibatch_size=8", "sequences"),
        ("algorithm=rllib_appo env=simple_speaker_listener sharing=all", "different actions"),
    ],
)
def test_what_cannot_work_is_refused(overrides, reason, refused):
    assert reason in refused("train", *overrides.split())


@pytest.mark.parametrize("actions", ["discrete", "multi", "continuous"])
def test_our_ppo_loss_and_gradient_are_rllibs(actions):
    overrides = words("rllib_ppo", f"env.kwargs.actions={actions}", "algorithm.kl_weight=0")
    with algorithm_for(*overrides) as built:
        learner, settings = built.learner_group._learner, built.run_spec.settings
    module, rng = learner.module["policy_0"], np.random.default_rng(0)
    policy = module.policy

    def normal(*shape):
        return torch.tensor(rng.normal(size=shape), dtype=torch.float32)

    with torch.no_grad():
        policy.action_head.weight.copy_(normal(*policy.action_head.weight.shape) / 3)
        seen = normal(200, 1)
        played = policy.act({"observation": seen.numpy()}, "explore", rng)
    action = torch.tensor(played["action"])
    # The policy has moved since it played, so that ratios are clipped on both sides.
    log_prob = torch.tensor(played["log_prob"]) + normal(200) / 2
    advantage, target = normal(200), 5 * normal(200)

    inputs = policy.normalize({"observation": seen})
    distribution = policy.distribution(policy.action_head(policy.actor_features(inputs)[0]), None)
    log_ratio = distribution.log_prob(action) - log_prob
    value = policy.value_head(policy.critic_features(inputs)[0]).squeeze(1)
    ours = (
        surrogate_loss(log_ratio, advantage, settings.clip)
        + settings.value_weight * value_loss(value, target)
        - settings.entropy * distribution.entropy()
    ).mean()

    batch = {"obs": seen, "action_logp": log_prob, "advantages": advantage, "value_targets": target}
    batch["actions"] = action.squeeze(1) if actions == "discrete" else action
    outputs = module.forward_train(batch)
    assert type(learner).__name__ == "PPOTorchLearner"
    theirs = learner.compute_loss_for_module(
        module_id="policy_0", config=learner.config, batch=batch | outputs, fwd_out=outputs
    )

    ratios = log_ratio.exp()
    assert (ratios < 1 - settings.clip).any() and (ratios > 1 + settings.clip).any()
    torch.testing.assert_close(ours, theirs)
    parameters = list(policy.parameters())
    torch.testing.assert_close(*(torch.autograd.grad(loss, parameters) for loss in (ours, theirs)))
