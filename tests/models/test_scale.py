"""Neither the size of a game's numbers nor their kind decides what is learned."""

import numpy as np
import pytest
import torch
from gymnasium import spaces
from in_process import planned, returns, train_small
from scipy import stats

import marl
from marl.envs.actions import ActionCodec
from marl.envs.spaces import ObservationCodec
from marl.models.distributions import Categorical, Gaussian, Mixed
from marl.models.inputs import global_state
from marl.models.normalizer import FaintNormalizer, RewardUnit, RobustNormalizer


def game(name):
    return f"env.factory=games.unit_games:{name}"


def fed(normalizer, values, batches=7):
    for batch in np.array_split(values, batches):
        normalizer.update(torch.from_numpy(batch))
    return normalizer(torch.from_numpy(values)).numpy()


@pytest.mark.parametrize("seed", range(5))
def test_running_statistics_are_those_of_all_the_values_at_any_scale(seed):
    rng = np.random.default_rng(seed)
    columns = [rng.normal(size=300), rng.integers(3, size=300), np.arange(300), -np.arange(300)]
    values = np.stack([*columns, np.arange(300) > 200], axis=1) * 10.0 ** rng.integers(-30, 30, 5)
    values = values.astype(np.float32)
    expected = stats.zscore(values.astype(float))
    np.testing.assert_allclose(fed(RobustNormalizer((5,)), values), expected, atol=1e-4)


@pytest.mark.parametrize("markers", [[3e38], [-9999], [1e6, -1e6]])
@pytest.mark.parametrize("first", [0, 150])
def test_a_marker_is_left_out_of_the_statistics_whenever_it_comes(markers, first):
    values = np.random.default_rng(0).random((300, 1), np.float32)
    marked = np.isin(np.arange(300), np.arange(first, first + 60))
    values[marked, 0] = np.resize(markers, 60)
    seen = fed(RobustNormalizer((1,)), values)
    np.testing.assert_allclose(seen[~marked], stats.zscore(values[~marked]), atol=1e-4)
    np.testing.assert_array_equal(seen[marked], 10 * np.sign(values[marked]))


def test_only_the_faint_entries_of_a_unit_box_are_stretched():
    values = np.random.default_rng(0).integers(2, size=(70, 4)) * np.float32([1, -0.3, 0, 1e-12])
    seen = fed(FaintNormalizer((4,)), values := values.astype(np.float32))
    np.testing.assert_array_equal(seen[:, :3], values[:, :3])
    np.testing.assert_allclose(seen[:, 3], values[:, 3] > 0, atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 1, 2), (2, 1, 1)])
def test_a_faint_plane_is_stretched_as_a_whole(shape):
    boards = np.random.default_rng(0).integers(3, size=(14, 4, 4, 2)) / 2
    boards = boards if shape[0] == 1 else np.moveaxis(boards, 3, 1)
    faint = (boards * np.reshape([1e-6, 1], shape)).astype(np.float32)
    np.testing.assert_allclose(fed(FaintNormalizer(shape), faint), boards, atol=1e-4)


@pytest.mark.parametrize(("paid", "seen"), [(1e-9, 0.5), (2, 2), (1e9, 8), (0, 0)])
def test_a_memory_is_fed_rewards_of_a_usual_size(paid, seen):
    previous = np.float32([[1, -paid]] * 7)
    np.testing.assert_allclose(fed(RewardUnit(), previous)[0], [1, -seen], rtol=1e-6)


def test_every_state_of_a_large_discrete_has_a_short_code_of_its_own():
    space = spaces.Dict(a=spaces.Discrete(5000, start=-3), b=spaces.MultiDiscrete([3, 10**6]))
    codec = ObservationCodec(space)
    codes = {codec.encode({"a": a, "b": np.array([1, 999_999])}).tobytes() for a in range(-3, 1497)}
    assert codec.shape == (2 * 71 + 3 + 3 * 100,) and len(codes) == 1500
    assert ObservationCodec(space["a"], None).shape == (5000,)
    with pytest.raises(IndexError):
        codec.encode({"a": 4997, "b": np.array([0, 0])})


@pytest.mark.parametrize(("name", "best"), [("Faint", 1), ("Vast", 1), ("Awkward", 0.95)])
def test_a_signal_is_learned_whatever_its_size(name, best):
    assert min(returns(train_small(game(name), steps=1500), "greedy=true").values()) > best - 0.08


def test_a_float64_state_reaches_the_critic_whole():
    run_spec, _ = planned(game("Awkward"), "algorithm=mappo")
    batch = run_spec.game.batch(16, np.random.default_rng(0))
    batch.reset(np.arange(16))
    spec = run_spec.policy_specs["caller"]
    assert (
        set(global_state(batch, spec).ravel()) == {2e9, 2e9 + 1} and spec.state.dtype == "float64"
    )


@pytest.mark.parametrize(
    ("name", "algorithm"), [("Coin", "ippo"), ("Coin", "iql"), ("Coin", "qmix"), ("Dial", "masac")]
)
def test_the_unit_of_the_reward_changes_no_weight(name, algorithm):
    words = [game(name), f"algorithm={algorithm}", "algorithm.num_envs=8", "stop.env_steps=192"]
    words += ["algorithm.batch_env_steps=64", "evaluation.episodes=0", "resources.threads=1"]
    words += ["env.teams={all:[caller_0,caller_1]}"]
    words += ["algorithm.warmup_env_steps=0", "algorithm.updates=2"] * (algorithm != "ippo")
    heads = []
    for unit in (2.0**-40, 2.0**30):
        run = marl.train([*words, f"env.kwargs.unit={unit:.20e}"])
        arrays = marl.load(run.path, trust=True).contents.policies["caller"].arrays
        heads.append(arrays["action_head.bias"])
    assert np.abs(heads[0]).max() > 1e-4
    np.testing.assert_allclose(*heads, atol=1e-5)


def test_a_mixed_distribution_is_the_product_of_its_parts():
    logits, mean, log_std = (
        torch.tensor([[0.3, -1, 2]]),
        torch.tensor([[0.5]]),
        torch.tensor([-1.0]),
    )
    mixed = Mixed(Categorical(logits, (3,)), Gaussian(mean, log_std))
    other = Mixed(Categorical(0 * logits, (3,)), Gaussian(0 * mean, 0 * log_std))
    parts = (
        torch.distributions.Categorical(logits=logits),
        torch.distributions.Normal(0.5, np.e**-1),
    )
    plain = torch.distributions.Categorical(logits=0 * logits), torch.distributions.Normal(0.0, 1.0)
    expected = parts[0].log_prob(torch.tensor(1)) + parts[1].log_prob(torch.tensor(0.2))
    torch.testing.assert_close(mixed.log_prob(torch.tensor([[1, 0.2]])), expected)
    torch.testing.assert_close(mixed.entropy(), parts[0].entropy() + parts[1].entropy())
    divergence = sum(map(torch.distributions.kl_divergence, parts, plain))
    torch.testing.assert_close(mixed.kl(other.parameters()), divergence)


def test_a_mixed_action_is_decoded_with_its_choices_first_and_takes_a_mask():
    inner = spaces.Tuple([spaces.Box(0, 9, (2,)), spaces.Discrete(3, start=1)])
    codec = ActionCodec(spaces.Dict(a=inner, b=spaces.MultiBinary(1)))
    action = codec.decode(np.float32([2, 1, 4.5, 5.5]))
    assert (action["a"][0].tolist(), action["a"][1], action["b"].tolist()) == ([4.5, 5.5], 3, [1])
    mask = {"a": (None, np.int8([1, 0, 1])), "b": np.int8([0])}
    assert codec.flat_mask(mask).tolist() == [1, 0, 1, 1, 0]


def test_a_choice_with_an_amount_under_a_ceiling_is_learned_and_recorded():
    run = train_small(game("CallAndBid"))
    assert min(returns(run, "greedy=true", "record=played.npz").values()) > 0.9
    call, bid = np.load("played.npz")["actions/caller_0"].T
    assert set(call) == {0, 1} and np.abs(bid + 71.5).mean() < 0.3
    assert 0.15 < returns(run, "players.caller_0=random")["caller_0"] < 0.4


@pytest.mark.parametrize("algorithm", ["iql", "maddpg", "rllib_ppo"])
def test_other_algorithms_refuse_a_mixed_action(refused, algorithm):
    message = refused("train", game("CallAndBid"), f"algorithm={algorithm}")
    assert "parts" in message and "ippo" in message


def test_a_hundred_million_actions_are_refused(refused):
    assert "100,000,000 actions" in refused("train", game("Countless"))
