"""Finds the runs that cannot be learning: before training starts, and in its first iterations."""

from collections.abc import Collection, Sequence
from itertools import compress

import numpy as np
from gymnasium import spaces

from marl import registry
from marl.envs.check.replay import check_copies, check_pictures
from marl.envs.check.twin import check_twin
from marl.envs.game import Game
from marl.envs.late_pay import refuse_late_pay
from marl.envs.probe import Probe
from marl.envs.teams import how_to_set, listed
from marl.errors import notice

REPLAYED_STEPS = 20
# How much training it takes before a silence means something.
EPISODES_WITHOUT_REWARD = 64
STEPS_WITHOUT_ENDING = 1000


def check_before_training(game: Game, shares_rewards: bool = False) -> None:
    """Refuse a game that would be learned wrongly, and warn of one that cannot be learned.

    Of a packaged game only the twin is played for this: `marl check` does the rest for its author.
    `shares_rewards` says that the algorithm learns from a team's reward, whatever `env.reward` is.
    """
    check_description(game)
    if not game.is_packaged:
        check_play(game, game.probe, shares_rewards)
        steps = min(REPLAYED_STEPS, len(game.probe.rewards))
        check_copies(game, steps, 0)
        check_pictures(game, min(steps, 5), 0)
    # The tests hold marl's own twins to their reference envs, some of which are slow to play.
    tested = game.is_packaged and game.config.name in registry.built_in("env")
    if not tested and game.has_twin:
        # As far as the probe played, which is past the end of an episode if it can be.
        check_twin(game, len(game.probe.rewards), 0)


def check_description(game: Game) -> None:
    """Report what is wrong in the state and the teams."""
    spec, faults = game.spec, game.faults
    if game.unused_state and not game.is_packaged:
        faults.warn(
            "state",
            f"state() is not used, as {game.unused_state}. A central critic sees the observations.",
            "To use it, return one flat array of finite numbers.",
        )
    if game.config.reward != "own":
        game.require_teams(f"env.reward={game.config.reward}")
        if all(len(members) == 1 for members in spec.teams.values()) and len(spec.agents) > 1:
            problem = f"env.reward={game.config.reward} changes nothing, as each agent is alone."
            faults.warn("teams", problem, how_to_set(spec))


def check_play(game: Game, probe: Probe, shares_rewards: bool) -> None:
    """Report agents that have nothing to decide or to go by, or are paid after their exit."""
    spec, faults, steps = game.spec, game.faults, len(probe.rewards)
    agents = np.array(spec.agents)
    # Where no episode has ended, an agent may still be to come.
    if not probe.acted.all() and len(probe.lengths):
        faults.warn(
            "agents",
            f"{listed(agents[~probe.acted].tolist())} never acted in {steps:,} random steps.",
            "An agent learns only from its turns: bring it in, or drop it from possible_agents.",
        )
    for agent in agents[probe.acted & ~probe.chose].tolist():
        if isinstance(spec.action_spaces[agent], spaces.MultiBinary):
            faults.refuse(
                "masks",
                f"{agent}'s mask forces every button, in all of {steps:,} random steps.",
                "In a MultiBinary mask, 0 forces a button off and 1 on: write 2 for a free one.",
            )
    # In a matrix game there may be nothing to see.
    if (blind := probe.acted & ~probe.saw_change).any() and game.plugin.payoffs is None:
        faults.warn(
            "observations",
            f"The observation of {listed(agents[blind].tolist())} never changed in {steps:,} "
            "random steps.",
            "A policy can then only learn one fixed mix of actions: make it show the game.",
        )
    teams = [list(map(spec.agents.index, team)) for team in _sharing(game, shares_rewards)]
    refuse_late_pay(spec, probe.attendance, teams, faults)


class TrainingMonitor:
    """The watcher of a run's first episodes, for what a short probe cannot settle."""

    def __init__(self, game: Game, learners: Sequence[str], shared: bool = False) -> None:
        """`shared`: an algorithm learns from a team's reward, whatever `env.reward` is."""
        self._game, self._learners, self._shared = game, learners, shared
        self._episodes = 0
        self._paid = np.zeros(len(game.spec.agents), bool)

    def update(
        self, episodes: int, paid: Collection[int], steps_per_copy: int, last: bool = False
    ) -> None:
        """Take one iteration's episodes, and the columns that have had a training reward.

        After the `last`, any silence counts.
        """
        game, before = self._game, self._episodes
        self._episodes += episodes
        self._paid[list(paid)] = True
        if not self._episodes:
            overdue = not game.is_packaged or steps_per_copy > game.plugin.max_episode_steps
            if last and not overdue:
                notice(
                    f"No return was logged: an episode of {game.name} lasts longer than the "
                    f"{steps_per_copy:,} steps that each copy played. Raise stop.env_steps."
                )
            elif last or (overdue and steps_per_copy >= STEPS_WITHOUT_ENDING):
                warn_of_no_ending(game, f"after {steps_per_copy:,} steps of each copy")
        elif before < EPISODES_WITHOUT_REWARD and (
            last or self._episodes >= EPISODES_WITHOUT_REWARD
        ):
            played = f"in {self._episodes:,} episodes"
            warn_of_no_reward(game, self._learners, self._paid, played, self._shared)


def warn_of_no_ending(game: Game, played: str) -> None:
    """`played` says for how long none came."""
    game.faults.warn(
        "endings",
        f"No episode has ended, {played}.",
        "No return is logged until one does. If episodes can go on for ever, truncate them at a "
        "time limit.",
    )


def warn_of_no_reward(
    game: Game, agents: Sequence[str], paid: np.ndarray, played: str, shares_rewards: bool = False
) -> None:
    """Of those `agents` that have no reward to learn from, given who was `paid` [A]."""
    earning = set(compress(game.spec.agents, paid))
    earning.update(*[team for team in _sharing(game, shares_rewards) if earning & set(team)])
    if unpaid := [agent for agent in agents if agent not in earning]:
        game.faults.warn(
            "rewards",
            f"The reward of {listed(unpaid)} is always 0, {played}.",
            "Nothing can be learned until a reward comes: check step(), or shape a sparse reward "
            "in info[agent]['training_reward'].",
        )


def _sharing(game: Game, shares_rewards: bool) -> list[tuple[str, ...]]:
    """The teams whose members learn from one reward."""
    shared = shares_rewards or game.config.reward != "own"
    return [team for team in game.spec.teams.values() if shared and len(team) > 1]
