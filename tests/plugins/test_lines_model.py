"""`model=lines`, against a plain loop over the board."""

import itertools
from pathlib import Path

import pytest
import torch

import marl
from marl import UserError
from marl_plugins.search.lines import DIRECTIONS, GAIN, Lines


def by_loop(table, boards, length):
    _, height, width, planes = boards.shape
    sums = torch.zeros(*boards.shape[:3], table.shape[2])
    starts = itertools.product(enumerate(DIRECTIONS), range(height), range(width))
    for (direction, (down, right)), row, column in starts:
        cells = [(row + step * down, column + step * right) for step in range(length)]
        if all(0 <= r < height and 0 <= c < width for r, c in cells):
            for index, board in enumerate(boards):
                bits = "".join(str(int(one > 0)) for cell in cells for one in board[cell])
                entry = table[direction * 2 ** (length * planes) + int(bits[::-1], 2)]
                for cell, added in zip(cells, entry, strict=True):
                    sums[index][cell] += GAIN * added
    return sums.flatten(1, 2)


@pytest.mark.parametrize(("shape", "length"), [((6, 7, 2), 4), ((3, 3, 3), 3), ((1, 5, 1), 2)])
@pytest.mark.parametrize("exporting", [False, True])
def test_features_and_gradients_are_sums_over_the_lines(shape, length, exporting, monkeypatch):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        net, boards = Lines(shape, length, 3, [4]), torch.randint(2, (2, *shape)).float()
        weights = torch.randn(2, shape[0] * shape[1], 3)
    wanted = by_loop(net.table, boards, length)
    with monkeypatch.context() as patch:
        patch.setattr(torch.compiler, "is_compiling", lambda: exporting)
        found = net.features(boards.flatten(1))
    torch.testing.assert_close(found, wanted)
    slopes = (torch.autograd.grad((one * weights).sum(), net.table) for one in (found, wanted))
    torch.testing.assert_close(*slopes)


@pytest.mark.slow
def test_it_exports():
    words = ["experiment=connect_four_zero", "algorithm.num_envs=4", "algorithm.batch_env_steps=8"]
    marl.train([*words, "stop.env_steps=1", "evaluation.episodes=0", "run_dir=run"])
    # An export is refused unless onnxruntime agrees with torch.
    marl.export(["checkpoint=run"])
    assert list(Path().rglob("*.onnx"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("env=rps", "needs a board"),
        ("env=tictactoe", "model.length=4"),
        ("env=connect_four model.agent_id=true", "0s and 1s"),
        ("env=othello_board", "Lower model.length"),
    ],
)
def test_what_it_cannot_read_is_refused(words, message):
    with pytest.raises(UserError, match=message):
        marl.train([*words.split(), "model=lines", "stop.env_steps=1"])
