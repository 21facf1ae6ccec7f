"""One game as text, as squares to click on or as a picture."""

import numpy as np

from marl import Board
from marl_plugins.othello_board import bitboards
from marl_plugins.othello_board.boards import AGENTS, Boards

_SQUARE, _MARGIN, _HEADER = 40, 24, 32
_FRAME, _FELT, _LINES, _LAST = "#23272b", "#2e7d4f", "#1d5233", "#e4572e"
_DISCS = ("#0c0c0c", "#f4f4f0")


def text(board: Boards, last: int | None) -> str:
    marks = np.full(64, " . ")
    for squares, mark in zip(_squares(board), (" X ", " O ", " * "), strict=True):
        marks[squares] = mark
    if last is not None:
        marks[last] = f"({marks[last][1]})"
    rows = [f"{number} {''.join(row)}" for number, row in enumerate(marks.reshape(8, 8), 1)]
    black, white = board.scores()[:, 0]
    turn = "Game over" if board.over()[0] else f"{'XO'[board.mover[0]]} to play (*)"
    status = f"X {AGENTS[0]} {black}, O {AGENTS[1]} {white}. {turn}."
    return "\n".join(["   " + "  ".join("abcdefgh"), *map(str.rstrip, rows), status])


def clickable(board: Boards) -> Board:
    owners = np.array([1, 2]) @ bitboards.unpack(board.colours().ravel())
    black, white = board.scores()[:, 0]
    actions = np.arange(64).reshape(8, 8)
    return Board(owners.reshape(8, 8), actions, _DISCS, _FELT, f"Black {black}, white {white}")


def picture(board: Boards, last: int | None) -> np.ndarray:
    # Only rendering needs Pillow, and the plugin must be quick to import.
    from PIL import Image, ImageDraw

    # Drawn at twice the size and then reduced, to smooth the discs.
    square, margin, header = 2 * _SQUARE, 2 * _MARGIN, 2 * _HEADER
    side = 8 * square + 2 * margin
    image = Image.new("RGB", (side, side + header), _FRAME)
    draw = ImageDraw.Draw(image)

    def centre(row: float, column: float) -> tuple[float, float]:
        return margin + (column + 0.5) * square, header + margin + (row + 0.5) * square

    def write(row: float, column: float, words: str, anchor: str = "mm") -> None:
        draw.text(centre(row, column), words, "#d0d4d8", anchor=anchor, font_size=0.35 * square)

    for row, column in np.ndindex(8, 8):
        corners = centre(row - 0.5, column - 0.5), centre(row + 0.5, column + 0.5)
        draw.rectangle(corners, _FELT, _LINES, width=2)
    for line, letter in enumerate("abcdefgh"):
        write(-0.8, line, letter)
        write(line, -0.8, str(line + 1))
    for squares, colour, radius in zip(
        _squares(board), (*_DISCS, _LINES), (0.41, 0.41, 0.1), strict=True
    ):
        for index in squares.tolist():
            draw.circle(centre(*divmod(index, 8)), radius * square, colour)
    if last is not None:
        draw.circle(centre(*divmod(last, 8)), 0.08 * square, _LAST)
    for column, agent, colour, score in zip((0, 5), AGENTS, _DISCS, board.scores(), strict=True):
        draw.circle(centre(-1.45, column), 0.22 * square, colour, "#d0d4d8", width=2)
        write(-1.45, column + 0.4, f"{agent}  {score[0]}", "lm")
    return np.array(image.reduce(2))


def _squares(board: Boards) -> list[np.ndarray]:
    """The squares of black's discs, white's discs and the mover's legal moves."""
    flags = bitboards.unpack(np.append(board.colours(), board.moves[0]))
    return [np.flatnonzero(one) for one in flags]
