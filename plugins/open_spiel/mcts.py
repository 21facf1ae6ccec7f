"""The opponent `mcts`: OpenSpiel's tree searches, from only what their seat has been shown."""

from collections import deque
from typing import Any

import numpy as np

from marl import NoTree, Opponent, Seat, Turn, UserError, require_extra
from marl_plugins.in_a_row import find_connect_four_position
from marl_plugins.open_spiel.rules import Rules, load
from marl_plugins.open_spiel.table import table_of
from marl_plugins.othello_board.opponents import find_position as find_othello_position

MOST_ROLLOUTS = 100_000
# How many positions are tried, to find the one that a seat is shown.
MOST_POSITIONS = 200_000
UCT_CONSTANT = 2.0
# For marl's own boards: OpenSpiel's name for the game, and the way to its state from their planes.
BOARDS = {
    "othello_board": ("othello", find_othello_position),
    "connect_four": ("connect_four", find_connect_four_position),
}


class Mcts(Opponent):
    """Monte Carlo tree search with `rollouts` random games a move."""

    def __init__(self, seat: Seat, rollouts: int = 100) -> None:
        super().__init__(seat)
        if seat.game.name not in (*BOARDS, "open_spiel"):
            raise UserError(
                "mcts plays Othello by squares, Connect Four and OpenSpiel's games, not "
                f"{seat.game.name}. Use env=othello_board, env=othello "
                "env.controller=othello_board, env=connect_four or env=open_spiel."
            )
        # With one rollout the search never looks at a move.
        if type(rollouts) is not int or not 2 <= rollouts <= MOST_ROLLOUTS:
            raise UserError(
                f"The rollouts of mcts must be a whole number from 2 to {MOST_ROLLOUTS:,}, "
                f"not {rollouts!r}."
            )
        require_extra("open-spiel", "pyspiel", needed_by="mcts")
        board = BOARDS.get(seat.game.name)
        rules = load(board[0]) if board else load(**seat.game.kwargs)
        if rules.simultaneous or rules.game.get_type().reward_model.name != "TERMINAL":
            raise UserError(
                f"mcts needs turns, and rewards only at the end, unlike {rules.name}. Seat another."
            )
        search = _InformationSetSearch if rules.hidden else _PerfectInformationSearch
        self._search = search(seat, rules, rollouts)

    def reset(self, rows: np.ndarray) -> None:
        self._search.reset(rows)

    def act(self, turn: Turn) -> np.ndarray:
        return self._search.act(turn)


class _PerfectInformationSearch(Opponent):
    """Follows each game in a state of its own, and searches it with `pyspiel.MCTSBot`."""

    def __init__(self, seat: Seat, rules: Rules, rollouts: int) -> None:
        super().__init__(seat)
        self._rules, self._rollouts = rules, rollouts
        self._player = seat.game.agents.index(seat.agent)
        self._states: dict[int, Any] = {}

    def reset(self, rows: np.ndarray) -> None:
        self._states |= {row: self._rules.game.new_initial_state() for row in rows.tolist()}

    def act(self, turn: Turn) -> np.ndarray:
        actions = []
        for row, seen, legal in zip(turn.rows.tolist(), turn.observations, turn.legal, strict=True):
            if board := BOARDS.get(self.seat.game.name):
                state = board[1](self._states[row], self._player, seen)
            else:
                state = self._find_position(self._states[row], seen, legal)
            if state is None:
                raise UserError(
                    "mcts was shown a board that does not follow from its last move. Reset it."
                )
            actions.append(self._bot().step(state))
            self._states[row] = state.child(actions[-1])
        return np.array(actions, np.int64)

    def _find_position(self, start: Any, seen: np.ndarray, legal: np.ndarray) -> Any:
        """The nearest state after the others' moves that looks like this one, or None."""
        wanted, moves = seen.tolist(), np.flatnonzero(legal).tolist()
        states, tried = deque([start]), set[tuple[int, str]]()
        while states:
            state = states.popleft()
            if state.current_player() == self._player:
                tensor = self._rules.tensor(state, self._player)
                if tensor == wanted and state.legal_actions() == moves:
                    return state
            # A state's text may not show a move that is only begun, so near ones are never skipped.
            elif (key := (state.current_player(), str(state))) not in tried or len(tried) < 100:
                tried.add(key)
                states.extend(state.child(move) for move in state.legal_actions())
            if len(states) + len(tried) > MOST_POSITIONS:
                raise UserError(
                    f"mcts cannot follow {self._rules.name}: over {MOST_POSITIONS:,} positions "
                    "can come between two of its turns. Seat another."
                )
        return None

    def _bot(self) -> Any:
        import pyspiel

        seeds = self.seat.rng.integers(2**31, size=2).tolist()
        return pyspiel.MCTSBot(
            self._rules.game,
            pyspiel.RandomRolloutEvaluator(1, seeds[0]),
            uct_c=UCT_CONSTANT,
            max_simulations=self._rollouts,
            max_memory_mb=1000,
            solve=True,
            seed=seeds[1],
            verbose=False,
        )


class _InformationSetSearch(Opponent):
    """OpenSpiel's information-set MCTS. Each rollout guesses a history that fits what it has seen.

    The guess goes by chance alone, so it reads nothing into its rivals' moves.
    """

    def __init__(self, seat: Seat, rules: Rules, rollouts: int) -> None:
        super().__init__(seat)
        try:
            self._table = table_of(rules)
        except NoTree as reason:
            raise UserError(
                f"mcts cannot guess what is hidden from it, as {reason}. Seat another."
            ) from None
        self._rules, self._rollouts = rules, rollouts
        self._player = seat.game.agents.index(seat.agent)
        self._sequences = np.zeros(seat.size, int)

    def reset(self, rows: np.ndarray) -> None:
        self._sequences[rows] = 0

    def act(self, turn: Turn) -> np.ndarray:
        states = self._table.find(self._player, self._sequences[turn.rows], turn)
        actions = np.array([self._search(state) for state in states], np.int64)
        self._sequences[turn.rows] = 1 + states * self._rules.actions + actions
        return actions

    def _search(self, information_state: int) -> int:
        from open_spiel.python.algorithms import ismcts, mcts

        table, game, rng = self._table, self._rules.game, self.seat.rng
        nodes = np.flatnonzero((table.movers == self._player) & (table.states == information_state))
        paths = [table.path(node) for node in nodes.tolist()]
        chances = np.array([table.probabilities[path].prod() for path in paths])
        guesses = iter(rng.choice(len(paths), self._rollouts + 1, p=chances / chances.sum()))

        def guess(*_: Any) -> Any:
            state = game.new_initial_state()
            for action in table.actions[paths[next(guesses)]].tolist():
                state.apply_action(action)
            return state

        draws = np.random.RandomState(rng.integers(2**31))
        bot = ismcts.ISMCTSBot(
            game,
            mcts.RandomRolloutEvaluator(1, draws),
            # UCT's constant is for returns from -1 to 1.
            uct_c=UCT_CONSTANT * (game.max_utility() - game.min_utility()) / 2,
            max_simulations=self._rollouts,
            random_state=draws,
            use_observation_string=not game.get_type().provides_information_state_string,
            child_selection_policy=ismcts.ChildSelectionPolicy.UCT,
        )
        bot.set_resampler(guess)
        return int(bot.step(guess()))
