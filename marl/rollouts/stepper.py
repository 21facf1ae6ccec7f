"""A batch of games in play: it seats the opponents, guards the numbers and keeps the score."""

import numpy as np

from marl.envs.actions import allows_a_move
from marl.envs.batched import BatchedEnv
from marl.envs.opponent import Opponent, Seat, Turn
from marl.errors import UserError
from marl.players.crowd import CrowdMember, CrowdPlayer
from marl.players.decisions import states_of
from marl.players.seating import Assignment, PlayerSpec, Scripted, Seating
from marl.players.table import Table
from marl.players.trained import JointPolicyPlayer, PolicyPlayer
from marl.rollouts.episodes import Episodes


class GameStepper:
    """Steps a batch of games, asking the seated players for their moves and keeping the score.

    Training and evaluation both go through it.

    Attributes:
        seating: Applies to each episode that starts after it is set.
        learning: Bool [B, A]. Seats that the seating left empty, whose actions the caller gives.
        live: Bool [B]. Copies with an episode under way.
        actions: For each agent, what the next step will play. The caller fills the learners' rows.
        unpaid: [B, A]. Raw reward since each agent's last move, or 0 before its first.
    """

    def __init__(self, env: BatchedEnv, seating: Seating, rng: np.random.Generator) -> None:
        self.env, self.seating = env, seating
        self._draws, self._rng = rng.spawn(2)
        self.actions = [
            np.zeros((env.size, *codec.shape), codec.dtype)
            for codec in env.spec.action_codecs.values()
        ]
        self.learning = np.ones(env.acting.shape, bool)
        self.live = np.zeros(env.size, bool)
        self.unpaid = np.zeros(env.acting.shape)
        self._moved = np.zeros(env.acting.shape, bool)
        self._returns = np.zeros(env.acting.shape)
        self._paid: frozenset[int] = frozenset()
        self._lengths = np.zeros(env.size, int)
        self._history = np.full((env.size, 0), -1) if env.spec.perfect_information else None
        self._tags = np.full(env.size, -1)
        self._players: dict[tuple[int, str], tuple[Opponent, np.ndarray]] = {}
        self._table = Table(env)

    @classmethod
    def at_random(cls, env: BatchedEnv, rng: np.random.Generator) -> "GameStepper":
        return cls(env, [[Assignment(dict.fromkeys(env.spec.agents, Scripted("random")))]], rng)

    def start(self, rows: np.ndarray) -> None:
        """Begin new episodes in some copies, and draw who plays them."""
        self.env.reset(rows)
        self.live[rows] = self.learning[rows] = True
        self._moved[rows] = False
        self.unpaid[rows] = self._returns[rows] = self._lengths[rows] = 0
        self._tags[rows] = -1
        if self._history is not None:
            self._history[rows] = -1
        for _, playing in self._players.values():
            playing[rows] = False
        for pool in self.seating:
            weights = np.array([option.weight for option in pool])
            drawn = self._draws.choice(len(pool), len(rows), p=weights / weights.sum())
            for index in np.unique(drawn):
                option, chosen = pool[index], rows[drawn == index]
                self._tags[chosen] = np.maximum(self._tags[chosen], option.tag)
                for agent, player_spec in option.seats.items():
                    self._seat(agent, player_spec, chosen)
        self._dismiss_retired()
        self._check_observations()

    def step(self) -> tuple[np.ndarray, Episodes | None]:
        """Play one step. Returns the copies whose episodes ended, and how those went."""
        env = self.env
        self._table.plans.clear()
        for (column, key), (player, playing) in self._players.items():
            rows = np.flatnonzero(playing & env.acting[:, column] & self.live)
            if len(rows):
                self._ask(player, key, column, rows)
        if self._history is not None:
            self._history = self._with_moves(self._history)
        self._moved |= env.acting
        self.unpaid *= ~env.acting
        env.step(self.actions)
        if not (np.isfinite(env.rewards).all() and np.isfinite(env.training_rewards).all()):
            bad = ~(np.isfinite(env.rewards) & np.isfinite(env.training_rewards))
            for column in np.flatnonzero(bad[self.live].any(axis=0)).tolist():
                raise self._not_a_number("a reward", column)
        self._returns += env.rewards
        self.unpaid += env.rewards * self._moved
        if len(self._paid) < len(env.spec.agents):
            self._paid |= set(np.flatnonzero(env.training_rewards.any(axis=0)).tolist())
        self._lengths += 1
        self._check_observations()
        self._forget_the_departed()
        ended = np.flatnonzero(env.done & self.live)
        if not len(ended):
            return ended, None
        self.live[ended] = False
        return ended, self.so_far(ended).with_metrics(env.metrics(ended))

    def require_no_waiting(self) -> None:
        """Unless the batch is turn-based, a waiting learner's move is cut off or misplaced."""
        env = self.env
        if env.spec.turn_based or not (waiting := env.alive & ~env.acting).any():
            return
        waiting &= self.learning & ~env.done[:, None]
        if waiting.any():
            agent = env.spec.agents[waiting.any(axis=0).argmax()]
            fix = (
                "Observe it in every step and ignore its action, or use ippo with env.reward=own."
                if env.spec.may_wait
                else "Give GameSpec.of turn_based=True, or keep acting equal to alive."
            )
            raise UserError(
                f"{agent} sits out a step of {env.spec.name}, and this run needs agents that move "
                f"together. {fix}"
            )

    def turn(self, column: int, rows: np.ndarray) -> Turn:
        """What an agent is shown in some copies where it must move."""
        env, history = self.env, None if self._history is None else self._history[rows]
        seen, legal = env.observations[column][rows], env.legal[column][rows]
        return Turn(rows, seen, self.unpaid[rows, column], legal, history)

    def so_far(self, rows: np.ndarray) -> Episodes:
        """The episodes in some copies as they stand, without the game's metrics."""
        return Episodes(
            self._returns[rows], self._lengths[rows], self._tags[rows], {}, paid=self._paid
        )

    def opponents(self, row: int) -> dict[str, Opponent]:
        """Who is playing each filled seat of one copy."""
        agents, seated = self.env.spec.agents, self._players.items()
        return {agents[column]: player for (column, _), (player, rows) in seated if rows[row]}

    def keys(self, row: int) -> dict[str, str]:
        """The same, by the key of each one's `PlayerSpec`."""
        agents, seated = self.env.spec.agents, self._players.items()
        return {agents[column]: key for (column, key), (_, rows) in seated if rows[row]}

    def inspect(self) -> None:
        """Have the policies look into their moves. Call it before every step of a round."""
        states = states_of(self.env)
        for player, _ in self._players.values():
            if isinstance(player, PolicyPlayer):
                player.inspect(states)

    def decisions(self) -> list[dict[str, np.ndarray]]:
        """For each agent, a `Decision`'s fields in the last step: [B, ...], with NaN for none."""
        found: list[dict[str, np.ndarray]] = [{} for _ in self.actions]
        for (column, _), (player, _) in self._players.items():
            if isinstance(player, PolicyPlayer) and player.decided:
                rows, fields = player.decided
                for name, values in fields.items():
                    blank = np.full((self.env.size, *values.shape[1:]), np.nan, np.float32)
                    found[column].setdefault(name, blank)[rows] = values
        return found

    def _seat(self, agent: str, player_spec: PlayerSpec, rows: np.ndarray) -> None:
        spec, size = self.env.spec, self.env.size
        place = (spec.agents.index(agent), player_spec.key)
        if place not in self._players:
            player = player_spec.sit(Seat(spec, agent, size, *self._rng.spawn(1)))
            self._players[place] = player, np.zeros(size, bool)
            if isinstance(player, JointPolicyPlayer):
                player.join(self._table, self._players[place][1])
        player, playing = self._players[place]
        playing[rows], self.learning[rows, place[0]] = True, False
        if isinstance(player, CrowdPlayer) and isinstance(player_spec, CrowdMember):
            player.chosen[rows] = player_spec.index
        player.reset(rows)

    def _dismiss_retired(self) -> None:
        idle = [place for place, (_, playing) in self._players.items() if not playing.any()]
        if idle:
            options = [option for pool in self.seating for option in pool]
            current = {who.key for option in options for who in option.seats.values()}
            for place in idle:
                if place[1] not in current:
                    del self._players[place]

    def _ask(self, player: Opponent, key: str, column: int, rows: np.ndarray) -> None:
        env = self.env
        agent, turn = env.spec.agents[column], self.turn(column, rows)
        actions = np.asarray(player.act(turn))
        if choices := env.spec.action_codecs[agent].choices:
            parts = actions.reshape(len(rows), -1)[:, : len(choices)].astype(int)
            places = parts + np.cumsum((0, *choices[:-1]))
            inside = ((parts >= 0) & (parts < choices)).all()
            if not (inside and np.take_along_axis(turn.legal, places, axis=1).all()):
                raise UserError(f"{key} chose an illegal action as {agent}. Seat someone else.")
        self.actions[column][rows] = actions

    def _with_moves(self, history: np.ndarray) -> np.ndarray:
        rows, movers = np.nonzero(self.env.acting & self.live[:, None])
        if self._lengths[rows].max(initial=0) >= (room := history.shape[1]):
            history = np.pad(history, ((0, 0), (0, room + 16)), constant_values=-1)
        history[rows, self._lengths[rows]] = np.array(self.actions)[movers, rows]
        return history

    def _forget_the_departed(self) -> None:
        """An agent that leaves in mid-episode may join again, as a new life."""
        left = self.env.terminated | self.env.truncated
        if not left.any():
            return
        left &= ~self.env.done[:, None]
        self._moved &= ~left
        self.unpaid *= ~left
        for (column, _), (player, playing) in self._players.items():
            if len(rows := np.flatnonzero(left[:, column] & playing)):
                player.reset(rows)

    def _check_observations(self) -> None:
        env = self.env
        for column, (agent, codec) in enumerate(env.spec.action_codecs.items()):
            seen, legal = env.observations[column], env.legal[column]
            if seen.dtype.kind == "f" and not np.isfinite(seen).all():
                current = (env.acting[:, column] | env.truncated[:, column]) & self.live
                if not np.isfinite(seen[current]).all():
                    raise self._not_a_number("an observation", column)
            if not legal.all():
                moving = legal[env.acting[:, column] & self.live & ~env.done]
                if not allows_a_move(moving, codec.choices).all():
                    raise UserError(
                        f"{env.spec.name} gave {agent} a turn with no legal action. "
                        "Allow a pass, skip its turn, or end the episode."
                    )

    def _not_a_number(self, what: str, column: int) -> UserError:
        spec = self.env.spec
        return UserError(
            f"{spec.name} gave {spec.agents[column]} {what} that is NaN or infinite, which would "
            "ruin learning. Fix the game; `marl check` can help to find it."
        )
