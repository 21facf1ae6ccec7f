import numpy as np
import pyspiel
import pytest
from open_spiel.python.algorithms.exploitability import exploitability
from open_spiel.python.policy import TabularPolicy

import marl
from marl.config.env import EnvConfig
from marl.envs.check.twin import twin_mismatch
from marl.envs.game import Game
from marl_plugins.open_spiel import table, views
from marl_plugins.open_spiel.cfr import solve
from marl_plugins.open_spiel.rules import load

GOOFSPIEL = "goofspiel(num_cards=3,imp_info=True)"
SMALL_NIM = "nim(pile_sizes=1;2;3)"


def game(task, **parameters):
    return Game(EnvConfig(name="open_spiel", kwargs={"task": task, **parameters}))


def words(task):
    return ["env=open_spiel", f"env.kwargs.task='{task}'"]


def play_at_random(batch, rng):
    """Every copy's return over one episode."""
    batch.reset(np.arange(batch.size))
    total = np.zeros(batch.rewards.shape)
    while not batch.done.all():
        live = ~batch.done
        batch.step([(legal * rng.random(legal.shape)).argmax(axis=1) for legal in batch.legal])
        total[live] += batch.rewards[live]
    return total


@pytest.mark.parametrize(
    "task",
    [
        "leduc_poker",
        "kuhn_poker(players=3)",
        GOOFSPIEL,
        "matrix_pd",
        SMALL_NIM,
        "cliff_walking(horizon=4,width=3,height=2)",
    ],
)
def test_the_twin_plays_as_open_spiel_does(task):
    assert twin_mismatch(game(task), seed=0, steps=150) is None


@pytest.mark.parametrize("task", ["leduc_poker", GOOFSPIEL, "backgammon", "negotiation"])
def test_it_passes_marl_check(cli, task):
    outcome = cli("check", *words(task), "steps=40")
    assert outcome.status == 0, outcome.out


def test_the_twin_deals_with_the_games_own_probabilities():
    # Uniform play is worth 1/8 to the first player in Kuhn poker.
    rng = np.random.default_rng(0)
    returns = play_at_random(game("kuhn_poker").twin(100_000, rng), rng)
    assert returns.mean(axis=0) == pytest.approx([0.125, -0.125], abs=0.015)


@pytest.mark.parametrize("task", ["leduc_poker", "negotiation"])
def test_the_seed_decides_the_deal(task):
    env = game(task).make()

    def deal(seed):
        env.reset(seed=seed)
        return str(env.position)

    assert deal(1) == deal(1)
    assert len({deal(seed) for seed in range(8)}) > 3


def test_neither_a_policy_nor_a_person_sees_the_other_card():
    env, seen = game("leduc_poker").make(), {}
    for seed in range(200):
        env.reset(seed=seed)
        own, other = env.position.history()
        view = env.observe("player_0")["observation"].tobytes(), views.text(env, "player_0")
        seen.setdefault(own, {})[other] = view
    assert [len(by_other) for by_other in seen.values()] == [5] * 6
    assert all(len(set(by_other.values())) == 1 for by_other in seen.values())
    assert "Your card: K" in seen[5][0][1]


def test_parameters_are_keys_or_part_of_the_task():
    for spec in game("kuhn_poker", players=3).spec, game(" kuhn_poker(players=3)").spec:
        assert spec.teams == {f"player_{n}": (f"player_{n}",) for n in range(3)}
    assert load("cliff_walking", horizon=7).game.max_game_length() == 7
    assert load("pathfinding", step_reward=-1).game.get_parameters()["step_reward"] == -1.0


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("env.kwargs.task=leduc", "leduc_poker"),
        ("env.kwargs.task=null", "Unknown OpenSpiel game"),
        ("env.kwargs.player=3", "players"),
        ("env.kwargs.players=1", "min_num_players"),
        ("env.kwargs.players=many", "Wrong type"),
        ("env.kwargs.players=[2]", "OpenSpiel refused"),
        ("env.kwargs.task='kuhn_poker(players=2'", "bracket"),
        ("env.kwargs.task=coordinated_mp", "no tensor"),
        ("env.kwargs.task=mfg_garnet", "mean-field"),
        ("players.player_0={who:cfr,iterations:0}", "iterations"),
        ("env.kwargs.task=chess players.player_0=cfr", "600,000 nodes"),
        ("env.kwargs.task=hearts players.player_0=mcts", "hidden"),
        ("env.kwargs.task=matrix_rps players.player_0=mcts", "needs turns"),
    ],
)
def test_bad_input_is_refused(refused, given, expected):
    assert expected in refused("evaluate", "env=open_spiel", *given.split())


def test_open_spiel_prints_no_error_of_its_own(capfd):
    with pytest.raises(marl.UserError):
        load("kuhn_poker", players=1)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("limit", ["MOST_NODES", "MOST_NUMBERS"])
def test_the_walk_stops_at_its_limits(monkeypatch, limit):
    monkeypatch.setattr(table, limit, 50)
    with pytest.raises(marl.NoTree, match="over 50"):
        table._walk(load("kuhn_poker"))


@pytest.mark.parametrize(("task", "most"), [("kuhn_poker", 5e-4), ("leduc_poker", 3e-3)])
def test_cfr_is_an_equilibrium_by_open_spiels_measure(task, most):
    found = table.table_of(load(task))
    strategies, policy = solve(found.tree, 300), TabularPolicy(pyspiel.load_game(task))
    rows = {
        seen.tobytes(): row
        for observations, strategy in zip(found.tree.observations, strategies, strict=True)
        for seen, row in zip(observations, strategy, strict=True)
    }
    for index, state in enumerate(policy.states):
        seen = np.float32(state.information_state_tensor())
        policy.action_probability_array[index] = rows[seen.tobytes()]
    assert exploitability(policy.game, policy) < most


def test_cfr_earns_the_value_of_kuhn_poker():
    result = marl.evaluate(
        [*words("kuhn_poker"), "players.player=cfr", "reference=false", "episodes=40000"]
    )
    assert result["agents"]["player_0"]["mean"] == pytest.approx(-1 / 18, abs=0.02)


@pytest.mark.parametrize(
    ("task", "who", "episodes", "least"),
    [
        ("leduc_poker", "{who:mcts,rollouts:30}", 150, 0.5),
        ("tic_tac_toe", "mcts", 20, 0.5),
        ("pig(winscore=10)", "{who:mcts,rollouts:30}", 100, 0.1),
        (SMALL_NIM, "{who:cfr,iterations:100}", 50, 0.9),
        (GOOFSPIEL, "{who:cfr,iterations:100}", 300, 0.3),
    ],
)
def test_the_opponents_beat_random_play_from_the_second_seat(task, who, episodes, least):
    result = marl.evaluate([*words(task), f"players.player_1={who}", f"episodes={episodes}"])
    assert result["agents"]["player_1"]["mean"] > least


def test_they_enter_a_tournament(cli):
    entrants = "players=[cfr,random,{who:mcts,rollouts:10}]"
    outcome = cli("tournament", *words("kuhn_poker"), entrants, "episodes=20")
    assert outcome.status == 0, outcome.err
    assert "cfr" in outcome.out and "mcts" in outcome.out


@pytest.mark.parametrize(
    ("task", "sizes"),
    [
        ("tiny_hanabi", [2]),
        ("lewis_signaling", [2]),
        ("trade_comm(num_items=2)", [2]),
        ("turn_based_simultaneous_game(game=matrix_coordination())", [2]),
        ("repeated_game(stage_game=matrix_coordination(),num_repetitions=2)", [2]),
        ("tiny_bridge_4p", [2, 2]),
        ("euchre", [2, 2]),
        ("spades", [2, 2]),
        ("kuhn_poker(players=3)", [1, 1, 1]),
    ],
)
def test_teammates_are_those_whom_the_game_pays_alike(task, sizes):
    played = game(task)
    spec, rewards = played.spec, played.play_randomly(0, 150).rewards
    assert [len(team) for team in spec.teams.values()] == sizes and rewards.any()
    for team in spec.teams.values():
        assert not np.ptp(rewards[:, [spec.agents.index(agent) for agent in team]], axis=1).any()
    assert ("env" in played.plugin.defaults) == (max(sizes) > 1)
