"""Each game has a known best return, and a wrong learning signal would miss it."""

import pytest
from in_process import planned, returns, train_small

import marl

pytestmark = pytest.mark.filterwarnings("ignore:All .* episodes had identical")


def learned(game, *words, steps=3000):
    return returns(train_small(f"env.factory=tiny_games:{game}", *words, steps=steps))


@pytest.mark.parametrize(
    "words",
    [
        ["algorithm=ippo"],
        ["algorithm=mappo"],
        ["algorithm=happo", "env.teams={a:[a_0,a_1]}"],
        ["algorithm=mappo", "model=attention"],
    ],
    ids=" ".join,
)
def test_the_ppo_family_learns_a_cue(words):
    assert min(learned("Cue", *words, steps=1500).values()) > 0.95


@pytest.mark.slow
def test_every_kind_of_space_is_learned_in_one_game():
    run = train_small("env.factory=tiny_games:EverySpace", "algorithm.lr=0.004", steps=2000)
    found = returns(run, "greedy=true")
    assert found.pop("bounded_0") > 0.6
    assert len(found) == 10 and min(found.values()) > 0.95, found


def test_a_continuous_action_is_learned_within_its_bounds():
    assert learned("EverySpace", "env.kwargs.names=[bounded]", steps=10_000)["bounded_0"] > 0.9


@pytest.mark.parametrize("where", ["observation", "info"])
def test_the_best_legal_action_is_learned_and_no_illegal_one_is_sent(where):
    run = train_small("env.factory=tiny_games:Masked", f"env.kwargs.where={where}", steps=1500)
    checkpoint = marl.load(run.path, trust=True)
    env, player = checkpoint.make_env(), checkpoint.player("a_0", greedy=True)
    for seed in range(8):
        seen, infos = env.reset(seed=seed)
        assert player.act(seen["a_0"], info=infos["a_0"]) == 3 - env.cue
    assert 2.3 < returns(run)["a_0"] < 2.7
    assert returns(run, "players.a_0=random")["a_0"] < 1.5


@pytest.mark.parametrize("length", [1, 4])
def test_agents_stay_alive_because_a_time_limit_is_not_a_death(length):
    found = learned("Survival", f"env.kwargs.length={length}", "algorithm.gamma=0.9", steps=6000)
    assert found == pytest.approx({"a_0": length, "a_1": length}, abs=0.1)


def test_an_agent_that_dies_unobserved_and_one_that_joins_late_both_learn():
    assert min(learned("Latecomer").values()) > 0.95


def test_a_move_is_credited_with_a_loss_that_comes_on_another_agents_turn():
    assert learned("Trap") == pytest.approx({"p_0": 0, "p_1": 1}, abs=0.07)


@pytest.mark.parametrize("model", ["gru", "lstm"])
def test_memory_solves_recall(model):
    assert min(learned("Recall", f"model={model}", steps=4000).values()) > 0.95


def test_an_mlp_cannot_recall():
    assert max(learned("Recall", "model=mlp", steps=4000).values()) < 0.65


def test_memory_lasts_between_turns():
    assert learned("Trap", "env.kwargs.hidden=true", "model=gru", steps=5000)["p_1"] > 0.95


@pytest.mark.parametrize(
    "word", ["sharing=none", "sharing={a_0:left,a_1:right}", "model.agent_id=true"]
)
def test_agents_that_can_differ_take_different_roles(word):
    assert learned("Roles", word, steps=1500)["a_0"] > 0.95


@pytest.mark.parametrize(
    ("sharing", "expected"),
    [
        ("group", {"adversary": ["adversary_0"], "agent": ["agent_0", "agent_1"]}),
        ("all", {"shared": ["adversary_0", "agent_0", "agent_1"]}),
        ("none", {agent: [agent] for agent in ("adversary_0", "agent_0", "agent_1")}),
        ("{agent_1:adversary}", {"adversary": ["adversary_0", "agent_1"], "agent": ["agent_0"]}),
    ],
)
def test_sharing_decides_the_policies(sharing, expected):
    run_spec, _ = planned("env=simple_adversary", f"sharing={sharing}")
    assert {name: list(one.agents) for name, one in run_spec.policy_specs.items()} == expected


def test_one_policy_learns_for_two_groups():
    assert min(learned("Latecomer", "sharing=all").values()) > 0.95


def test_the_residual_network_learns_to_avoid_losing_lines():
    words = ["env=tictactoe", "model=resnet", "model.planes=8", "model.blocks=1"]
    run = train_small(*words, "players.player_2=random", "algorithm.lr=0.003", steps=6000)
    # A random first player earns 0.3.
    assert returns(run, "greedy=true")["player_1"] > 0.6


@pytest.mark.slow
def test_simple_adversary_learned_on_the_twin_holds_on_the_real_env():
    run = marl.train(["env=simple_adversary", "stop.env_steps=128000", "resources.threads=1"])
    assert run.metrics["evaluation/game/distance/agent"] < 0.35
