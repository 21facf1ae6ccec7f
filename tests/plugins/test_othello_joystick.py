"""Othello by joystick: the view of cells, `othello_cursor`, and the opponent `joystick`."""

import io
import re

import numpy as np
import pytest
import torch
from scipy.stats import chisquare

import marl
from marl import Seat, Turn, UserError
from marl.config.env import EnvConfig
from marl.envs.game import Game
from marl_plugins.othello_board import joystick
from marl_plugins.othello_board.boards import AGENTS, Boards
from marl_plugins.othello_board.cursor import STEPS_TO_STALL, OthelloCursor
from marl_plugins.othello_board.pointer import REACH, Pointer
from marl_plugins.othello_board.steering import Joystick

# d3 c3 b3 b2 f5 a3 a1 c1, after which black has no move.
FORCED_PASS = [19, 18, 17, 9, 37, 16, 0, 2]
ONE = np.arange(1)


def cartridge(**preprocessing):
    return Game(EnvConfig(name="othello", preprocessing={"view": "cells"} | preprocessing)).make()


def cursor_game(size=1, seed=0):
    game = OthelloCursor(size, np.random.default_rng(seed))
    game.reset(np.arange(size))
    return game


def ask(player, game):
    rows = np.arange(game.size)
    return player.act(Turn(rows, game.observations[0], np.zeros(game.size), game.legal[0]))


def test_the_cursor_game_shows_what_the_cartridge_shows_after_the_same_pushes():
    real, ours = cartridge(sticky_actions=0.0), cursor_game()
    real.reset(seed=0)
    rng, opening = np.random.default_rng(0), list(FORCED_PASS)

    def square():
        return 63 - int(real.ale.getRAM()[79])

    def hold(push):
        """For a step. What the waiting player does must not matter."""
        return real.step({a: push if a == mover else rng.integers(10) for a in AGENTS})[0]

    movers, hidden, discs, idle = [], 0, 4, dict.fromkeys(AGENTS, joystick.NOOP)
    while discs < 14:
        mover, before = AGENTS[ours.acting[0].argmax()], square()
        # Random pushes cross the edges, and fire on squares that are not allowed.
        push = joystick.push(before, opening[0]) if opening else rng.integers(10)
        ours.step([np.array([push])] * 2)
        seen = [hold(push) for _ in range(2)][-1]
        if push > joystick.FIRE:
            while square() == before:
                hold(push)
            seen = hold(joystick.NOOP)
        elif ours.observations[0][..., :2].sum() > discs:
            discs, opening = discs + 1, opening[1:]
            movers.append(mover)
            while joystick.is_turning(real.ale.getRAM()):
                real.step(idle)
            # A pass takes the cartridge a moment more.
            seen = [real.step(idle)[0] for _ in range(20)][-1]
        turn = ours.acting[0].argmax()
        own, waiting = seen[AGENTS[turn]], seen[AGENTS[1 - turn]]
        np.testing.assert_array_equal(own, ours.observations[0][0])
        np.testing.assert_array_equal(waiting[..., :2], own[..., 1::-1])
        assert not waiting[..., 2].any()
        hidden += not own[..., 2].any()
    assert movers[7:9] == ["second_0"] * 2 and hidden > 5


def test_the_cells_come_from_the_screen_alone():
    env = cartridge(screen="frozen", noop_max=0)
    first = env.reset(seed=0)[0]["first_0"]
    while not env.ale.getRAM()[44]:
        pushes = {"first_0": joystick.towards(env.ale.getRAM(), 44), "second_0": joystick.NOOP}
        seen = env.step(pushes)[0]["first_0"]
    np.testing.assert_array_equal(seen, first)


def test_the_first_view_has_four_discs_wherever_the_no_op_start_ends():
    env = cartridge(noop_max=4)
    assert {env.reset(seed=seed)[0]["first_0"].sum() for seed in range(12)} == {4}


def test_a_person_is_shown_the_board_and_the_cursor(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("up_left\n"))
    assert re.search(r"^7 .{18}\(\.\)", cli("play", "env=othello_cursor").out, re.MULTILINE)


def test_joystick_plays_each_legal_square_equally_often_however_far_it_is():
    game = cursor_game(size=2000)
    player = Joystick(Seat(game.spec, "first_0", game.size, np.random.default_rng(1)))
    player.reset(np.arange(game.size))
    while game.acting[:, 0].any():
        game.step([ask(player, game), np.zeros(game.size, int)])
    # The rival's cursor starts on the new disc.
    squares, counts = np.unique(
        game.observations[1][..., 2].reshape(-1, 64).argmax(axis=1), return_counts=True
    )
    assert squares.tolist() == np.flatnonzero(Boards(1).legal()[0]).tolist()
    assert chisquare(counts).pvalue > 0.01


def test_with_haste_joystick_heads_for_a_nearer_square():
    game = cursor_game(size=50)
    player = Joystick(Seat(game.spec, "first_0", 50, np.random.default_rng(1)), haste=100)
    player.reset(np.arange(50))
    for _ in range(4):
        game.step([ask(player, game), np.zeros(50, int)])
    # From h8, f5 and e6 are three steps away, and d3 and c4 are five.
    assert set(game.observations[1][..., 2].reshape(-1, 64).argmax(axis=1)) == {37, 44}


def test_the_cursor_game_pays_the_winner_and_counts_stalls():
    words = ["env=othello_cursor", "players.second_0=joystick", "episodes=20"]
    result = marl.evaluate([*words, "players.first_0={who:joystick,board:'trained:othello'}"])
    assert result["outcomes"]["first"]["win"]["rate"] >= 0.85
    wins, losses = (result["outcomes"]["first"][key]["rate"] for key in ("win", "loss"))
    assert result["agents"]["first_0"]["mean"] == pytest.approx(wins - losses)
    game = cursor_game()
    for _ in range(2 * STEPS_TO_STALL):
        game.step([np.array([joystick.FIRE])] * 2)
    assert [game.metrics(ONE)[f"stalls/{agent}"][0] for agent in AGENTS] == [2, 0]


def test_with_patience_a_turn_that_lasts_ends_in_a_legal_move():
    game = OthelloCursor(200, np.random.default_rng(0), patience=3)
    game.reset(np.arange(200))
    for step in range(1, 13):
        game.step([np.zeros(200, int)] * 2)
        assert (game.observations[0][..., :2].sum(axis=(1, 2, 3)) == 4 + step // 3).all()
        if step == 3:
            assert set(np.nonzero(game.observations[0][..., 2].reshape(-1, 64))[1]) == {
                19,
                26,
                37,
                44,
            }
    assert (game.metrics(np.arange(200))["stalls/second_0"] == 2).all()


@pytest.mark.slow
def test_the_shipped_policy_wins_a_whole_game_on_the_cartridge():
    words = ["checkpoint=trained:othello_pixels", "players.first_0=joystick", "episodes=1"]
    result = marl.evaluate(words)
    first, second = (result["metrics"][f"score/{agent}"]["mean"] for agent in AGENTS)
    assert result["env"] == "othello" and second > first
    assert result["agents"]["second_0"]["mean"] > second - first - 5


def test_the_policy_of_the_cursor_game_beats_random_moves_with_no_help():
    words = ["checkpoint=trained:othello_cursor", "env.kwargs.patience=0", "episodes=40"]
    result = marl.evaluate([*words, "players.second_0=joystick"])
    assert result["outcomes"]["first"]["win"]["rate"] >= 0.8
    assert result["metrics"]["stalls/first_0"]["mean"] < 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("env=othello players.first_0=joystick", "view=cells"),
        ("env=othello_cursor players.first_0={who:joystick,board:mcts}", "trained:NAME"),
        ("env=othello_cursor players.first_0={who:joystick,board:'trained:rps'}", "does not fit"),
        ("env=othello_cursor players.first_0={who:joystick,haste:-1}", "from 0 to 100"),
    ],
)
def test_what_joystick_cannot_play_is_refused(words, message):
    with pytest.raises(UserError, match=message):
        marl.evaluate([*words.split(), "episodes=1"])


def test_the_pointer_reads_each_line_from_each_square():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        net = Pointer(3, 5)
        discs = torch.randint(-1, 2, (2, 8, 8)).float()
        net.line_bias.data.normal_()
    planes = torch.nn.functional.pad(torch.stack([discs, discs == 0], 1), [REACH] * 4)
    found = net._squares(discs.flatten(1), (discs == 0).flatten(1).float())
    steps = torch.arange(1, REACH + 1)
    for row, column in [(0, 0), (3, 6), (7, 2)]:
        sums = torch.zeros(2, 3, 2)
        for down, right in joystick.SHIFTS[2:].tolist():
            line = planes[..., REACH + row + down * steps, REACH + column + right * steps]
            sums[..., abs(down * right)] += (line.flatten(1) @ net.line.T + net.line_bias.T).relu()
        wanted = (sums.flatten(1) @ net.square.T).relu()
        torch.testing.assert_close(found[:, 8 * row + column].T, wanted)
