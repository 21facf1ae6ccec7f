import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyspiel
import pytest
from open_spiel.python.algorithms.exploitability import nash_conv
from open_spiel.python.algorithms.policy_aggregator import PolicyAggregator
from open_spiel.python.policy import TabularPolicy

import marl
from marl.checkpoints import reading, writing
from marl.checkpoints.checkpoint import load
from marl.envs.opponent import Seat, Turn

QUICK = ["resources.threads=1", "algorithm.num_envs=64", "algorithm.batch_env_steps=256"]


def words(task):
    return ["env=open_spiel", f"env.kwargs.task='{task}'"]


def sharpened(folder, name, factor):
    """An untrained checkpoint whose choices are far from uniform, and differ between states."""
    contents = reading.read(folder, trust=False)
    for weights in contents.policies.values():
        weights.arrays["action_head.weight"] = weights.arrays["action_head.weight"] * factor
    writing.write(Path(name), replace(contents), {})
    return name


def as_open_spiel_policy(name, task):
    """A checkpoint's probabilities in each of OpenSpiel's own information states."""
    checkpoint, table = load(name), TabularPolicy(pyspiel.load_game(task))
    spec = checkpoint.game.spec
    for player, agent in enumerate(spec.agents):
        rows = np.flatnonzero([state.current_player() == player for state in table.states])
        seen = np.float32([table.states[row].information_state_tensor() for row in rows])
        turn = Turn(np.arange(len(rows)), seen, 0.0 * rows, table.legal_actions_mask[rows] > 0)
        (option,) = checkpoint.pool([agent], False)
        seated = option.seats[agent].sit(Seat(spec, agent, len(rows), np.random.default_rng(0)))
        table.action_probability_array[rows] = seated.probabilities(turn)
    return table


def gains(result):
    return [response["gain"]["mean"] for response in result["responses"].values()]


@pytest.mark.parametrize(("task", "known"), [("kuhn_poker", 0.4583), ("leduc_poker", 2.3736)])
def test_uniform_play_has_its_published_exploitability(result_of, task, known):
    result = result_of("exploit", *words(task), "players.player=random")
    assert (result["method"], result["exact"], result["per"]) == ("exact", True, "episode")
    assert result["exploitability"] == pytest.approx(known, abs=5e-5)
    assert result["nash_conv"] == pytest.approx(2 * result["exploitability"])
    assert f"{known} per episode (exact)" in result["out"]


@pytest.mark.parametrize(
    "task",
    [
        "leduc_poker",
        "kuhn_poker(players=3)",
        "liars_dice(dice_sides=3)",
        "first_sealed_auction(max_value=4)",
        "tiny_hanabi",
    ],
)
def test_each_gain_in_a_checkpoint_is_open_spiels(result_of, save, task):
    name = sharpened(save("run", *words(task)), "sharp", 300)
    policy = as_open_spiel_policy(name, task)
    expected = nash_conv(policy.game, policy, return_only_nash_conv=False)
    alone = ["env.teams={a:[player_0],b:[player_1]}"] * (task == "tiny_hanabi")
    result = result_of("exploit", f"checkpoint={name}", *alone)
    assert gains(result) == pytest.approx(expected.player_improvements, abs=1e-5)
    assert result["nash_conv"] == pytest.approx(expected.nash_conv, abs=1e-5)


@pytest.mark.parametrize("task", ["goofspiel(num_cards=3,imp_info=True)", "matrix_brps", "blotto"])
def test_a_response_does_not_see_a_move_that_is_made_with_its_own(result_of, task):
    game = pyspiel.convert_to_turn_based(pyspiel.load_game(task))
    expected = nash_conv(game, TabularPolicy(game), return_only_nash_conv=False)
    result = result_of("exploit", *words(task), "players.player=random")
    assert gains(result) == pytest.approx(expected.player_improvements)


def test_a_mixture_is_weighted_by_reach(result_of, save):
    task = "kuhn_poker"
    names = [sharpened(save(f"run{n}", *words(task), f"seed={n}"), f"s{n}", 900) for n in (0, 1)]
    members = [as_open_spiel_policy(name, task) for name in names]
    game = members[0].game
    mixed = PolicyAggregator(game).aggregate([0, 1], [members] * 2, [[0.25, 0.75]] * 2)
    result = result_of("exploit", "players.player=[{who:s0,weight:1},{who:s1,weight:3}]")
    assert result["nash_conv"] == pytest.approx(nash_conv(game, mixed), abs=1e-5)


def test_a_population_is_not_its_average_policy(result_of, save):
    # Whoever checked as the first player is the member that always folds.
    save("psro", *words("kuhn_poker"), population=[(0.5, [1, 0]), (0.5, [0, 1])])
    responses = result_of("exploit", "checkpoint=psro")["responses"]
    # After a check, betting wins 1. After a bet, a jack folds, a queen gets 0 and a king 2.
    assert responses["player_1"]["best_response"]["mean"] == pytest.approx((1 + 1 / 3) / 2)


def test_one_side_alone_gets_its_best_response_and_no_exploitability(result_of):
    result = result_of("exploit", *words("kuhn_poker"), "players.player_0=cfr")
    assert result["exploitability"] is None and result["nash_conv"] is None
    best = result["responses"]["player_1"]["best_response"]["mean"]
    assert best == pytest.approx(1 / 18, abs=1e-3)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("env.kwargs.task=chess players.player=random", "over 600,000 nodes"),
        ("env.kwargs.task=negotiation players.player=random", "chance events"),
        ("players.player=mcts", "probabilities"),
        ("env.kwargs.players=3 players.player_0=random seat=player", "several agents"),
    ],
)
def test_what_is_not_exact_is_never_called_so(refused, given, expected):
    if "seat=" in given:
        given = given.replace("seat=player", "env.teams={a:[player_0],b:[player_1,player_2]}")
    assert expected in refused("exploit", "env=open_spiel", *given.split(), "exact=true")


def test_a_recurrent_policy_falls_back_on_a_trained_response_and_says_so(result_of, save):
    save("run", *words("kuhn_poker"), "model=gru")
    given = ["checkpoint=run", "seat=player_1", "stop.env_steps=256", "evaluation.episodes=0"]
    result = result_of("exploit", *given, "episodes=50", *QUICK)
    assert (result["method"], result["exact"], result["nash_conv"]) == ("trained", False, None)
    assert "has a memory" in result["reason"] and result["reason"] in result["err"]


@pytest.mark.parametrize("competition", ["none", "psro"])
def test_training_logs_the_figure_that_exploit_gives(result_of, competition):
    given = [f"competition={competition}", "stop.env_steps=2048", "evaluation.times=2"]
    if competition == "psro":
        given += ["competition.every_env_steps=512", "competition.episodes=64"]
    run = marl.train([*words("kuhn_poker"), *given, *QUICK])
    lines = map(json.loads, (run.path / "metrics.jsonl").read_text().splitlines())
    curve = [line[key] for line in lines if (key := "evaluation/exploitability") in line]
    assert len(curve) == 3 and curve[0] == pytest.approx(0.458, abs=0.02)
    assert curve[-1] == pytest.approx(
        result_of("exploit", f"checkpoint={run.path}")["exploitability"]
    )
