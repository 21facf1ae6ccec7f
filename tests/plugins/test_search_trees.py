"""Gumbel search against minimax and the paper's formulas, and the rules that it plays by."""

import copy
import math

import numpy as np
import pytest
from pettingzoo.classic.tictactoe.board import Board
from scipy.special import log_softmax, softmax

from marl.config.env import EnvConfig
from marl.envs.check.twin import twin_mismatch
from marl.envs.game import Game
from marl.players.seating import Assignment, Scripted
from marl.rollouts.stepper import GameStepper
from marl_plugins.in_a_row import TICTACTOE
from marl_plugins.othello_board.boards import Boards
from marl_plugins.othello_board.lookahead import OthelloLookahead
from marl_plugins.othello_board.rules import Rules as OthelloRules
from marl_plugins.search import gumbel
from marl_plugins.search.board import board_of
from marl_plugins.search.gumbel import Search
from marl_plugins.search.rules import Rules, View


class Tree(Rules):
    """A random tree in which any move may pay, and a player may move several times running."""

    def __init__(self, seed, width, depth):
        rng, count = np.random.default_rng(seed), sum(width**level for level in range(depth + 1))
        self.width, self.played = width, []
        self.paid, self.movers = rng.integers(-3, 4, count), rng.integers(2, size=count)
        self.legal = rng.random((count, width)) < 0.8
        self.over = (np.arange(count) >= count - width**depth) | ~self.legal.any(axis=1)

    def find(self, turn, mover):
        raise NotImplementedError

    def play(self, positions, actions):
        assert self.legal[positions, actions].all() and not self.over[positions].any()
        after = positions * self.width + 1 + actions
        self.played += after.tolist()
        return after, self.paid[after]

    def view(self, positions):
        return View(positions, self.legal[positions], self.movers[positions], self.over[positions])

    def minimax(self, node):
        """What each legal move is worth to the first player."""
        found = {}
        for action in np.flatnonzero(self.legal[node]):
            child = node * self.width + 1 + action
            best = min if self.movers[child] else max
            found[action] = self.paid[child] + (
                0 if self.over[child] else best(self.minimax(child).values())
            )
        return found


def misleading(seed):
    rng = np.random.default_rng(seed)
    return lambda view: (
        log_softmax(3 * rng.normal(size=view.legal.shape), axis=1),
        rng.normal(size=len(view.legal)),
    )


def assert_optimal(found, row, worth):
    best = {action for action, value in worth.items() if value == max(worth.values())}
    assert found.values[row] == pytest.approx(max(worth.values()), abs=1e-5)
    assert found.actions[row] in best and set(np.flatnonzero(found.policies[row])) <= best


@pytest.mark.parametrize("seed", range(8))
def test_with_a_simulation_for_each_node_it_is_minimax_whatever_the_network_says(seed, monkeypatch):
    monkeypatch.setattr(gumbel, "MOST_NODES", (700, 700))
    tree = Tree(seed, width=4, depth=4)
    roots = np.flatnonzero(~tree.over[:21])
    found = Search(tree, misleading(seed), 340, 2, 0.2)(roots, np.random.default_rng(seed))
    for row, root in enumerate(roots):
        sign = 1 - 2 * tree.movers[root]
        assert_optimal(found, row, {a: sign * value for a, value in tree.minimax(root).items()})


def test_it_solves_tictactoe_as_minimax_does_on_pettingzoos_board():
    def worth(board, mover):
        found = {}
        for move in board.legal_moves():
            board.play_turn(mover, move)
            status = board.game_status()
            found[move] = -max(worth(board, 1 - mover).values()) if status == -2 else status >= 0
            board.squares[move] = 0
        return found

    rng, boards, positions = np.random.default_rng(0), [], np.zeros((20, 4), np.int64)
    openings = np.array([rng.permutation(9)[:3] for _ in positions])
    for moves in openings.T:
        positions = TICTACTOE.play(positions, moves)[0]
    for moves in openings.tolist():
        boards.append(board := Board())
        for ply, move in enumerate(moves):
            board.play_turn(ply % 2, move)
    found = Search(TICTACTOE, misleading(0), 2000, 8, 0.2)(positions, rng)
    assert set(found.values.round()) == {-1, 0, 1}
    for row, board in enumerate(boards):
        assert_optimal(found, row, worth(board, 1))


@pytest.mark.parametrize("reward", ["win", "discs"])
def test_it_solves_othello_endings_with_passes(reward):
    rules, rng = OthelloRules(reward), np.random.default_rng(1)

    def worth(board):
        found, sign = {}, 1 - 2 * board.mover[0]
        for move in np.flatnonzero(board.legal()[0]):
            (after := copy.copy(board)).play(np.array([move]))
            found[move] = sign * (rules.earned(after) - rules.earned(board))[0]
            found[move] -= 0 if after.over()[0] else max(worth(after).values())
        return found

    boards = Boards.opened(12, 56, rng)
    positions = np.vstack([boards.discs, boards.moves, boards.mover.astype(np.uint64)]).T
    found = Search(OthelloLookahead(rules), misleading(0), 500, 8, 0.2)(positions, None)
    for row in range(12):
        one = Boards(1)
        one.discs, one.moves = boards.discs[:, [row]], boards.moves[:, [row]]
        one.mover = boards.mover[[row]]
        assert_optimal(found, row, worth(one))


def arms(values, logits):
    """A tree in which one player makes every move, and the first decides what is expected."""
    tree = Tree(0, width=len(values), depth=5)
    tree.paid[:], tree.movers[:], tree.legal[:] = 0, 0, True
    tree.over[: len(values) ** 4] = False

    def arm(node):
        return node - 1 if node <= tree.width else arm((node - 1) // tree.width)

    def judge(view):
        guesses = [values[arm(node)] if node else 0.1 for node in view.observations]
        return np.tile(logits, (len(guesses), 1)), np.array(guesses)

    return tree, judge, arm


def test_the_root_halves_its_moves_and_improves_the_policy_by_the_papers_formula():
    values, logits = np.array([0.1, 0.3, -0.2, 0.2, 0.9]), log_softmax([0.4, 0.3, 0.2, 0.1, 0])
    tree, judge, arm = arms(values, logits)
    found = Search(tree, judge, 16, 4, 0.2)(np.zeros(1, int), None)
    # Two rounds of eight: two for each of the four likeliest, then four for each of the best two.
    assert np.bincount([arm(node) for node in tree.played]).tolist() == [2, 6, 2, 6]
    assert len(set(tree.played)) == 16
    mixed = (0.1 + 16 * np.average(values[:4], weights=np.exp(logits[:4]))) / 17
    completed = np.append(values[:4], mixed)
    policy = softmax(logits + (50 + 6) * 0.2 * completed)
    assert found.actions[0] == 1
    assert found.policies[0] == pytest.approx(policy, abs=1e-5)
    assert found.values[0] == pytest.approx(policy @ completed, abs=1e-5)


def test_among_moves_of_equal_value_it_samples_from_the_policy():
    chances = np.array([0.6, 0.3, 0.1])
    tree, judge, _ = arms(np.full(3, 0.1), np.log(chances))
    found = Search(tree, judge, 3, 3, 0.2)(np.zeros(2000, int), np.random.default_rng(0))
    assert np.bincount(found.actions) / 2000 == pytest.approx(chances, abs=3 / math.sqrt(8000))


@pytest.mark.parametrize("opening", [0, 3])
@pytest.mark.parametrize(("name", "steps"), [("tictactoe", 60), ("connect_four", 100)])
def test_the_twin_is_the_real_game(name, steps, opening):
    game = Game(EnvConfig(name=name, kwargs={"random_opening": opening}))
    assert twin_mismatch(game, seed=opening, size=4, steps=steps) is None


@pytest.mark.parametrize(
    ("name", "kwargs", "symmetries"),
    [
        ("tictactoe", {"random_opening": 1}, 7),
        ("connect_four", {"random_opening": 2}, 1),
        ("othello_board", {"random_opening": 3}, 7),
        ("open_spiel", {"task": "dots_and_boxes"}, 0),
        ("go", {"board_size": 3}, 0),
    ],
)
def test_the_rules_follow_the_real_game_and_commute_with_its_symmetries(name, kwargs, symmetries):
    game, rng, only = Game(EnvConfig(name=name, kwargs=kwargs)), np.random.default_rng(0), [0]
    board, env = board_of(game.spec), game.reference(1, rng)
    rules, seats = board.rules, dict.fromkeys(game.spec.agents, Scripted("random"))
    assert len({cells.tobytes() for cells, _ in board.symmetries}) == symmetries
    stepper = GameStepper(env, [[Assignment(seats)]], rng)
    stepper.start(np.array(only))
    while stepper.live[0]:
        turn = stepper.turn(mover := env.acting[0].argmax(), np.array(only))
        positions = board.positions(game.spec.agents[mover], turn)
        stepper.step()
        after, paid = rules.play(positions, move := stepper.actions[mover])
        view = rules.view(after)
        assert (paid[0], view.over[0]) == (env.rewards[0, 0], env.done[0])
        for cells, actions in board.symmetries:
            seen = turn.observations.ravel()[cells].reshape(turn.observations.shape)
            turned = rules.find(type(turn)(turn.rows, seen, turn.rewards, turn.legal), mover)
            assert (rules.view(turned).legal == turn.legal[:, actions]).all()
            turned, also_paid = rules.play(turned, np.flatnonzero(actions == move))
            assert (
                rules.view(turned).observations.ravel() == view.observations.ravel()[cells]
            ).all()
            assert also_paid == paid
