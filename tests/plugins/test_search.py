"""`algorithm=alphazero` and `{who:RUN,search:N}`, as a user meets them."""

import io
import shutil
from pathlib import Path

import numpy as np
import pyspiel
import pytest
from in_process import sampler_for

import marl
from marl.algorithms.assembly import make_learner
from marl.checkpoints.finding import checkpoints_of
from marl.composition import compose
from marl.config.env import EnvConfig
from marl.envs.game import Game
from marl.training.new_run import new_run
from marl_plugins.in_a_row import find_connect_four_position
from marl_plugins.search.board import board_of
from marl_plugins.search.copies import CopiedRules
from marl_plugins.search.learner import turn_boards, value_targets
from marl_plugins.search.network import Network
from marl_plugins.search.window import Window

NIM = "env.factory=games.search_games:nim"
QUIET = ("evaluation.episodes=0", "resources.threads=1", "resources.runners=0", "loggers=[]")
SMALL = ("algorithm=alphazero", "algorithm.num_envs=8", "algorithm.batch_env_steps=64", *QUIET)


def planned(*words):
    config = compose([*SMALL, *words])
    return new_run(config, Game(config.env))


def wins(seat, *words, episodes=16):
    result = marl.evaluate([*words, f"episodes={episodes}"])
    return result["outcomes"][seat]["win"]["rate"]


@pytest.fixture(scope="module")
def nim(tmp_path_factory):
    """A run of the user's own game, and its untrained checkpoint."""
    words = [NIM, *SMALL, "algorithm.simulations=4", "algorithm.reuse=16", "algorithm.lr=0.01"]
    words += ["algorithm.batch_size=64", "stop.env_steps=320", "checkpoints.replay=true"]
    run = marl.train([*words, f"run_dir={tmp_path_factory.mktemp('runs')}/nim"]).path
    return run, checkpoints_of(run)[0]


def test_it_learns_a_users_own_game_from_both_seats(nim):
    def mistakes(checkpoint):
        saved, count = marl.load(checkpoint), 0
        for piles in (one for one in np.ndindex(4, 3) if (one[0] - one[1]) % 3):
            mask = np.array([pile >= taken for pile in piles for taken in (1, 2)], np.int8)
            player = saved.player("first" if sum(piles) in (2, 5) else "second", greedy=True)
            pile, extra = divmod(player.act({"observation": piles, "action_mask": mask}), 2)
            count += (piles[pile] - 1 - extra - piles[1 - pile]) % 3 != 0
        return count

    assert mistakes(nim[0]) == 0 < mistakes(nim[1])


def test_search_makes_an_untrained_policy_perfect(nim):
    rival = f"players.second={nim[0]}"
    assert wins("first", f"players.first={{who:{nim[1]},search:60}}", rival, episodes=4) == 1
    assert wins("first", f"players.first={nim[1]}", rival) < 0.6


def test_a_resumed_run_has_its_window_and_its_searching_rival(nim, monkeypatch):
    shutil.copytree(nim[1], "rival")
    words = [NIM, *SMALL, "algorithm.simulations=1", "checkpoints.replay=true", "trust=true"]
    words += [
        "evaluation.episodes=1",
        "evaluation.times=1",
        "evaluation.against={who:./rival,search:2}",
    ]
    marl.train([*words, "stop.env_steps=64", "run_dir=run"])
    shutil.rmtree("rival")
    added, add = [], Window.add
    monkeypatch.setattr(
        Window, "add", lambda self, moves: (add(self, moves), added.append(len(self)))
    )
    marl.resume(["run_dir=run", "stop.env_steps=128"])
    assert 48 <= added[0] <= 64 and added[1] >= added[0] + 48
    rivals = marl.load("run").contents.record.rivals
    assert {who.planner["search"] for pool in rivals for who in pool[0].seats.values()} == {2}


def test_a_ppo_policy_searches_in_a_tournament_and_against_a_person(cli, monkeypatch):
    words = ["env=tictactoe", "sharing=none", "algorithm.batch_env_steps=64", "stop.env_steps=1"]
    marl.train([*words, *QUIET, "run_dir=ppo"])
    result = marl.tournament(["players=[./ppo,{who:./ppo,search:40}]", "episodes=8"])
    assert result["players"] == ["ppo", "ppo(search=40)"] and result["table"][1][0] > 0.6
    monkeypatch.setattr("sys.stdin", io.StringIO("1\n2\n3\n4\n5\n6\n7\n8\n9\n"))
    played = cli("play", "players.player_2={who:./ppo,search:100}", "episodes=1")
    assert played.status == 0 and "lost" in played.out


def test_the_shipped_othello_policy_searches_and_says_so():
    words = ["players.first_0={who:trained:othello,search:2}", "episodes=1"]
    assert marl.evaluate(words)["players"]["first_0"] == "trained:othello (search=2)"


def test_mcts_follows_connect_four_from_a_random_opening():
    words = ["env=connect_four", "env.kwargs.random_opening=5", "players.player_0=mcts"]
    assert wins("player_0", *words, episodes=8) > 0.8
    env = Game(EnvConfig(name="connect_four", kwargs={"random_opening": 6})).make()
    for seed in range(5):
        env.reset(seed=seed)
        start = pyspiel.load_game("connect_four").new_initial_state()
        state = find_connect_four_position(start, 0, env.last()[0]["observation"])
        assert "".join(str(state).split()) == "".join(".xo"[one] for one in env.unwrapped.board)


@pytest.mark.parametrize("words", [["env=tictactoe"], ["env=open_spiel", "env.kwargs.task=nim"]])
def test_value_targets_are_lambda_returns_of_each_agents_own_moves(words):
    run_spec, start = planned(*words, "algorithm.opening_moves=1", "algorithm.simulations=4")
    sampler = sampler_for(run_spec, start, as_in_training=True)
    sampler.sample(3)
    (rollout,) = sampler.sample(12).rollouts.values()
    inputs, targets = rollout.agent_inputs, value_targets(rollout, 0.7)

    def plain(step, *lane):
        own, later = inputs["search_value"][step, *lane], rollout.next_step[step, *lane]
        ends = rollout.terminated[step, *lane]
        if inputs["opening"][step, *lane] or not (ends or rollout.acted[later, *lane]):
            return own
        return 0.3 * own + 0.7 * (
            rollout.rewards[step, *lane] + (0 if ends else plain(later, *lane))
        )

    moves = np.argwhere(rollout.acted)
    assert targets[rollout.acted] == pytest.approx([plain(*move) for move in moves], abs=1e-6)
    # Only the first agent's first move is in the opening, and each policy is of its own position.
    assert (inputs["opening"] == rollout.first * (1, 0))[rollout.acted].all()
    assert (inputs["search_policy"] * inputs["legal"]).sum(3)[rollout.acted] == pytest.approx(1)


def test_a_turned_board_keeps_its_moves_and_who_is_playing():
    run_spec, start = planned("env=tictactoe")
    learner = make_learner(run_spec, {name: one.build() for name, one in start.policies.items()})
    seen = np.zeros((8, 3, 3, 3), np.float32)
    seen[:, 0, 1, 0] = seen[:, 0, 0, 1] = seen[..., 2] = 1
    legal = seen[..., :2].sum(3).reshape(8, 9) == 0
    batch = {"observation": seen, "legal": legal, "search_policy": legal / 7}
    turn_boards(batch, learner._symmetries["player"])
    assert len(np.unique(seen, axis=0)) == 8 and seen[..., 2].all()
    assert (legal == (seen[..., :2].sum(3).reshape(8, 9) == 0)).all()
    assert (legal == (batch["search_policy"] > 0)).all()


def test_a_player_judges_a_board_alike_however_it_is_turned():
    run_spec, start = planned("env=tictactoe")
    spec, policy = run_spec.game.spec, start.policies["player"].build()
    board = board_of(spec)
    network = Network(spec, {agent: (policy, agent) for agent in spec.agents}, board.symmetries)
    positions = np.zeros((2, 4), np.int64)
    # The second game is the first, turned by a quarter.
    quarter = np.rot90(np.arange(9).reshape(3, 3)).ravel()
    for move in (0, 5):
        positions = board.rules.play(positions, np.array([move, quarter[move]]))[0]
    logits, values = network(board.rules.view(positions))
    assert logits[0] == pytest.approx(logits[1, quarter], abs=1e-5)
    assert values[0] == pytest.approx(values[1], abs=1e-5) and abs(values[0]) > 1e-3


def test_an_untrained_networks_values_do_not_dwarf_small_rewards():
    def targets(prize):
        run_spec, start = planned(NIM, f"env.kwargs.prize={prize}", "algorithm.simulations=2")
        (rollout,) = sampler_for(run_spec, start, as_in_training=True).sample(6).rollouts.values()
        return value_targets(rollout, 0.7)[rollout.acted] / prize

    assert np.abs(targets(1e-4)).max() == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "kwargs"),
    [
        ("open_spiel", {"task": "quoridor"}),
        ("othello_board", {"reward": "discs", "random_opening": 8}),
    ],
)
def test_an_installed_game_is_searched_by_its_own_rules(name, kwargs):
    spec = Game(EnvConfig(name=name, kwargs=kwargs)).spec
    assert not isinstance(board_of(spec).rules, CopiedRules)


def test_a_window_keeps_the_latest_moves_in_order():
    window = Window(5)
    for part in ([0, 1, 2], [3, 4, 5, 6], [7]):
        window.add({"value": np.array(part)})
    assert window.oldest_first()["value"].tolist() == [3, 4, 5, 6, 7]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (f"{NIM} env.kwargs.fault=dice", "two different games"),
        (f"{NIM} env.kwargs.fault=card", "two different games"),
        (f"{NIM} env.kwargs.fault=secret", "not shown its rival's move"),
        (f"{NIM} env.kwargs.fault=gift", "rewards that cancel"),
        (f"{NIM} env.kwargs.fault=lock", "deepcopy raises"),
        (f"{NIM} env.kwargs.fault=global", "plays differently"),
        (f"{NIM} env.wrappers=[games.search_games:unchanged]", "env.wrappers"),
        (f"{NIM} model=gru", "memory"),
        (f"{NIM} players.first=random", "self-play"),
        ("env.factory=games.search_games:undeclared", "perfect_information"),
        ("env.factory=games.search_games:askew env.kwargs.fault=mirror", "symmetries"),
        ("env.factory=games.search_games:one_askew env.kwargs.fault=mirror", "symmetries"),
        (f"{NIM} env.kwargs.fault=secret_then_wait", "not shown its rival's move"),
        (f"{NIM} env.kwargs.fault=card env.kwargs.waits=70", "two different games"),
        ("env.factory=games.search_games:misruled", "rules= of .* differ"),
        ("env.factory=games.search_games:no_order", "each index once"),
        ("env=open_spiel env.kwargs.task=kuhn_poker", "no chance and nothing hidden"),
        ("env=open_spiel env.kwargs.task=pig", "no chance and nothing hidden"),
        ("env=open_spiel env.kwargs.task=phantom_ttt", "no chance and nothing hidden"),
        ("env=rps", "take turns"),
        ("env=tictactoe env.kwargs.random_opening=5", "from 0 to 4"),
    ],
)
def test_training_refuses_what_cannot_be_searched(words, cause):
    with pytest.raises(marl.UserError, match=cause):
        planned(*words.split())


@pytest.mark.parametrize(
    ("who", "cause"),
    [
        ("player_0={who:trained:leduc,search:8}", "no chance and nothing hidden"),
        ("first_0={who:trained:othello,search:0}", "from 1 to 10,000"),
        ("first_0={who:trained:othello,serch:8}", "Did you mean 'a checkpoint's option.search'"),
    ],
)
def test_a_player_that_cannot_search_is_refused(refused, who, cause):
    assert cause in refused("evaluate", f"players.{who}")
    assert not list(Path().iterdir())


def test_chance_that_the_first_test_missed_stops_the_game_and_is_never_seen(nim, monkeypatch):
    monkeypatch.setattr("marl_plugins.search.board.examine", lambda *_: None)
    words = [f"players.player={{who:{nim[0]},search:2}}", "env.kwargs.fault=dice"]
    with pytest.raises(marl.UserError, match="declares perfect information, but"):
        marl.evaluate(words)
