"""Classic games for a person: as text, and as boards to click on."""

from typing import Any

import numpy as np

from marl import Board

# Upstream numbers the squares down each column, and people read across.
TICTACTOE_SQUARES = "147258369"
CONNECT_FOUR_COLUMNS = "1234567"


def tictactoe(env: Any, agent: str) -> str:
    squares = zip(env.unwrapped.board.squares, TICTACTOE_SQUARES, strict=True)
    marks = np.reshape([(name, "X", "O")[owner] for owner, name in squares], (3, 3)).T
    return "\n---+---+---\n".join(f" {' | '.join(row)}" for row in marks) + _yours(env, agent)


def connect_four(env: Any, agent: str) -> str:
    marks = np.reshape([".XO"[owner] for owner in env.unwrapped.board], (6, 7))
    rows = [f" {'  '.join(row)}" for row in (*marks, CONNECT_FOUR_COLUMNS)]
    return "\n".join(rows) + _yours(env, agent)


def tictactoe_board(env: Any, agent: str) -> Board:
    return Board(np.reshape(env.unwrapped.board.squares, (3, 3)).T, np.arange(9).reshape(3, 3).T)


def connect_four_board(env: Any, agent: str) -> Board:
    owners, columns = np.reshape(env.unwrapped.board, (6, 7)), np.tile(np.arange(7), (6, 1))
    return Board(owners, columns, pieces=("#e8483b", "#f7c933"), colour="#2456b3")


def poker(env: Any, agent: str) -> str:
    """Only what this player may know."""
    seat = env.possible_agents.index(agent)
    seen = env.unwrapped.env.get_state(seat)["raw_obs"]
    table = _cards(seen.get("public_cards") or seen.get("public_card"))
    staked = ", ".join(
        f"{'you' if index == seat else env.possible_agents[index]} {chips}"
        for index, chips in enumerate(seen["all_chips"])
    )
    return f"Your hand: {_cards(seen['hand'])}   Table: {table}   Chips in the pot: {staked}"


def _cards(cards: str | list[str] | None) -> str:
    # RLCard writes the suit first.
    listed = [cards] if isinstance(cards, str) else cards or []
    return " ".join(card[1:] + card[0].lower() for card in listed) or "none"


def _yours(env: Any, agent: str) -> str:
    return f"   You are {'XO'[env.possible_agents.index(agent)]}."
