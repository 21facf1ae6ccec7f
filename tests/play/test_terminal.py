import io
import json
import os
import pty
import re
import sys
import termios
from pathlib import Path

import numpy as np
import pytest
from sharing_games import save_checkpoint

from marl.playing import keyboard


@pytest.fixture
def play(cli, monkeypatch):
    """Types words, one a line, into `marl play`. Gives what it printed, and its result."""

    def run(typed, *words):
        if isinstance(typed, str):
            typed = io.StringIO("".join(f"{word}\n" for word in typed.split()))
        monkeypatch.setattr(sys, "stdin", typed)
        outcome = cli("play", "seed=0", *words, "output=result.json")
        assert outcome.status == 0, outcome
        return outcome.out + outcome.err, json.loads(Path("result.json").read_text())

    return run


def test_moves_are_keys_or_names_and_the_score_runs(play):
    words = "env=rps", "env.kwargs.max_cycles=4", "players.player_1=rock"
    text, result = play("2 PAPER 7 nonsense s 1 2", *words)
    assert "[1] rock  [2] paper  [3] scissors" in text
    assert text.count("no legal move") == 2
    assert re.findall(r"core: you (\S+),", text) == ["+1", "+2", "+1", "+1", "+1"]
    assert result["returns"] == {"player_0": [1], "player_1": [-1]}
    assert (result["outcomes"], result["unfinished"]["player_0"]) == (["won"], 1)


def test_the_meter_is_about_the_throw_just_made(play):
    text, _ = play("1 1 1 q", "env=rps", "players.player_1=frequency_hunter")
    # After n rocks, and a prior of a third for each throw.
    expected = [f"{(n + 1 / 3) / (n + 1):.0%}" for n in range(3)]
    assert re.findall(r"rock .* (\d+%)  < you", text) == expected
    for before_a_throw in text.split("Score:"):
        assert "%" not in before_a_throw.partition("\n> ")[0]


def test_rps_brings_an_opponent_with_a_meter(play):
    text, result = play("1", "env=rps")
    assert result["players"] == {"player_1": "ensemble"} and "expected you to play" in text


def test_a_hidden_move_is_told_only_after_the_answer(play):
    text, _ = play("3 1", "env.factory=sharing_games:sealed_bids", "seat=bot_1", "episodes=1")
    assert re.findall("bot_0 plays|> ", text) == ["> ", "bot_0 plays"] * 2
    assert "Final score: you +4" in text


@pytest.mark.parametrize(
    ("env", "typed", "board"),
    [
        ("tictactoe", "2", r"^ . \| X \| .\n-"),
        ("connect_four", "2", r"^ .  X(  .){5}\n 1  2"),
        ("othello_board", "d3", r"^3 .{9} X"),
        ("othello env.controller=othello_board", "d3", r"^3 .{9} X"),
        ("leduc_holdem", "", r"^Your hand: [JQK][hs]   Table: none"),
    ],
)
def test_the_board_shows_a_move_where_it_was_named(play, env, typed, board):
    assert re.search(board, play(typed, *f"env={env}".split())[0], re.MULTILINE)


def test_a_board_game_is_played_to_its_end_with_taken_squares_refused(play):
    text, result = play("5 5 1 2 3 4 6 7 8 9", "env=tictactoe", "episodes=1")
    assert "no legal move" in text
    assert result["outcomes"] == [
        ["lost", "drew", "won"][int(result["returns"]["player_1"][0]) + 1]
    ]


def test_a_matrix_is_shown_from_the_persons_side(play):
    tables = "env.kwargs.payoffs=[[1,2,3],[4,5,6]]", "env.kwargs.second_payoffs=[[0,0,7],[0,0,7]]"
    text, result = play("2 2", "env=matrix", "seat=player_1", *tables)
    assert re.search(r"^ 2 +7, 3 +7, 6$", text, re.MULTILINE)
    assert result["returns"]["player_1"] == [7, 7]


def test_a_vector_is_typed_as_numbers(play):
    words = "env.factory=sharing_games:Noise", "env.kwargs.kind=throttle", "ui=terminal"
    text, result = play("9,0,0 1,1 nan,0,0 -2,1.5,4", *words)
    assert text.count("no legal move") == 3 and result["unfinished"]["bot_0"] == 3.5


def test_the_person_faces_the_policy_and_not_its_sparring_partner(play):
    save_checkpoint("saved", "env=rps", "players.player_1=rock")
    assert play("", "checkpoint=saved")[1]["players"] == {"player_0": "saved"}
    assert "use seat=player_1" in play("", "checkpoint=saved", "seat=player_0")[0]
    assert play("", "env=rps", "players.player_0=paper")[1]["seat"] == "player_1"


def test_ctrl_c_keeps_the_finished_games(play):
    class Interrupting(io.StringIO):
        def readline(self):
            if line := super().readline():
                return line
            raise KeyboardInterrupt

    assert play(Interrupting("0\n0\n"), "env=matrix")[1]["episodes"] == 2


def test_a_terminal_needs_no_enter_and_is_left_as_it_was(monkeypatch):
    ours, theirs = pty.openpty()
    before = termios.tcgetattr(theirs)
    with os.fdopen(theirs) as terminal, os.fdopen(ours, "wb", buffering=0) as keys:
        monkeypatch.setattr(sys, "stdin", terminal)
        with pytest.raises(EOFError), keyboard.reader(single_keys=True) as read:
            keys.write(b"12\x1b[A")
            assert [read(), read()] == ["1", "2"]
            keys.write(b"\x04")
            read()
        assert termios.tcgetattr(theirs) == before


def test_without_a_seed_the_opponent_cannot_be_learned_by_heart(play):
    seeds = [play("", "env=matrix", "seed=null")[1]["seed"] for _ in range(3)]
    assert np.ptp(seeds) > 0


def test_bad_seats_are_refused(refused):
    assert "player_0" in refused("play", "env=rps", "seat=player0")
    assert "both fill" in refused("play", "env=rps", "seat=player_1", "players.player_1=rock")
    assert "draws no picture" in refused("play", "env=matrix", "ui=window")
    assert "nothing to play" in refused("play")


def test_poker_shows_your_card_and_the_bets(play):
    words = "env=open_spiel", "env.kwargs.task=leduc_poker", "players.player_0=random", "episodes=1"
    text, result = play("call " * 4, *words)
    assert re.search(r"Your card: [JQK]   Table: none   Chips in the pot: you 1, player_0 \d", text)
    assert re.search(r"player_0 plays (Call|Raise)", text) and "[1] Call" in text
    assert "Private" not in text and result["episodes"] == 1


def test_a_secret_move_is_never_told(play):
    words = "env=open_spiel", "env.kwargs.task=phantom_ttt", "episodes=1"
    text, result = play("0 1 2 3 4 5 6 7 8", *words)
    assert result["episodes"] == 1 and "You play x(0,0)" in text
    assert "player_1 plays" not in text and "o(" not in text


def test_moves_are_named_for_the_position(play):
    text, _ = play("Nf3 q", "env=open_spiel", "env.kwargs.task=chess", "seat=player_1")
    assert "You play Nf3" in text and "player_0 plays" in text
