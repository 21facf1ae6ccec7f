"""The one class that opens a checkpoint, for `marl.load` and for every command."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from marl.checkpoints import finding, ownership, reading
from marl.checkpoints.format import Contents
from marl.checkpoints.trust import is_own
from marl.config import validation, variables
from marl.config.env import EnvConfig
from marl.envs.game import Game
from marl.envs.opponent import Seat
from marl.errors import UserError, notice, unknown
from marl.models.weights import Arrays
from marl.players.joint import JointPlayer
from marl.players.seating import Assignment, Pool, Scripted, Seating, players_of
from marl.players.single_env import Player
from marl.players.trained import Trained


class Checkpoint:
    """Trained policies, and the game that they were trained on.

    Programs can rely on `make_env`, `player`, `joint_player`, `with_arguments` and the attributes
    below. The rest serves marl's own commands.

    Attributes:
        path: The checkpoint's own folder.
        config: The resolved training config, with a reference in place of each secret.
        env_steps: How long it had trained.
    """

    def __init__(self, name: str, path: Path, contents: Contents) -> None:
        self.name, self.path, self.contents = name, path, contents
        self.config = contents.record.config
        self.env_steps = contents.record.progress.env_steps

    @cached_property
    def env(self) -> EnvConfig:
        env = validation.build(EnvConfig, variables.read_game(self.config["env"]))
        for name in variables.decisive({"env": self.config["env"]}):
            then = self.config.get("variables", {}).get(name)
            if then != ownership.fingerprint(name) and is_own(self.path):
                notice(f"The game of {self.name} reads {name}, which has changed since training.")
        return env

    def with_arguments(self, **kwargs: Any) -> "Checkpoint":
        """The same policies in the game with these arguments, which may have other agents."""
        other = Checkpoint(self.name, self.path, self.contents)
        other.game = self.game.changed({"kwargs": kwargs})
        other.env = other.game.config
        return other

    def make_env(self, **kwargs: Any) -> Any:
        """The PettingZoo env, preprocessed as in training. `kwargs` are added to its arguments."""
        return self.game.make(**kwargs)

    def player(self, agent: str, seed: int | None = None, greedy: bool = False) -> Player:
        """One agent's policy, with a memory of its own. A frozen seat plays as in training."""
        spec, agent = self.game.spec, str(agent)
        if agent not in spec.agents:
            raise unknown(f"agent of {spec.name}", agent, spec.agents)
        frozen = [pool for pool in self.frozen if agent in pool[0].seats]
        pool = frozen[0] if frozen else self.pool([agent], greedy)
        # One seed for all players must not make rivals move alike, yet a team draws one member.
        team = next(index for index, members in enumerate(spec.teams.values()) if agent in members)
        moves, draws = (
            np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
            for key in ((0, spec.agents.index(agent)), (1, team))
        )
        return Player(Seat(spec, agent, 1, moves), pool, draws)

    def joint_player(self, seed: int | None = None, greedy: bool = False) -> JointPlayer:
        """All the agents of a parallel env at once, as a policy needs whose agents talk."""
        spec = self.game.spec
        return JointPlayer(spec, {agent: self.player(agent, seed, greedy) for agent in spec.agents})

    @cached_property
    def game(self) -> Game:
        if self.env.name and not self.env.factory:
            reading.require_plugin(self.path, "env", str(self.env.name))
        return Game(self.env, self.contents.record.game_teams, self.contents.record.tolerant)

    @property
    def frozen(self) -> Seating:
        """Who filled the seats that did not learn."""
        for _, player in players_of(self.contents.record.frozen):
            if isinstance(player, Scripted):
                reading.require_plugin(self.path, "opponent", player.name)
        return self.contents.record.frozen

    def pool(
        self,
        agents: Sequence[str],
        greedy: bool,
        mixture: bool | None = None,
        planner: dict[str, Any] | None = None,
    ) -> Pool:
        """Its policies in one team's seats: the latest, or the population's mixture.

        By default it is the mixture only for PSRO, whose result that is.
        """
        record = self.contents.record
        snapshots = record.population.snapshots
        if mixture and not snapshots:
            raise UserError(
                f"{self.name} has no population to mix. "
                "Leave out mixture=true, or train with competition=self_play, league or psro."
            )
        if not (bool(record.population.payoffs) if mixture is None else mixture):
            latest = Trained(self.name, self.contents.policies, greedy, planner or {})
            return [Assignment(dict.fromkeys(agents, latest))]
        teams = [team for team, members in record.teams.items() if agents[0] in members]
        weights = record.population.mixture[(teams or list(record.teams))[0]]
        members = [
            Trained(f"{name} of {self.name}", self.contents.members[name], greedy, planner or {})
            for name in snapshots
        ]
        return [
            Assignment(dict.fromkeys(agents, member), weight)
            for member, weight in zip(members, weights, strict=True)
            if weight > 0
        ]


def load(checkpoint: str | os.PathLike[str], trust: bool = False) -> Checkpoint:
    """Open a run's folder (its latest), a checkpoint's folder, a file in one, or `trained:NAME`.

    One that names code to import, or a path, needs `trust`, unless this user trained it here.
    """
    name = os.fspath(checkpoint)
    folder = finding.find(name)
    return Checkpoint(name, folder, reading.read(folder, trust, name))


def last_whole(run: Path, trust: bool) -> tuple[Checkpoint, dict[str, Arrays]]:
    """A run's latest checkpoint that is not damaged, with its training state.

    Says which were passed over. If all are damaged, the error is the latest one's.
    """
    faults: list[UserError] = []
    for folder in reversed(finding.checkpoints_of(run)):
        try:
            contents = reading.read(finding.find(folder), trust, str(run))
            state = reading.read_state(folder)
        except finding.DamagedCheckpoint as fault:
            faults.append(fault)
            continue
        for skipped in faults:
            notice(f"{str(skipped).splitlines()[0]} Going on from {folder.name}, which is whole.")
        return Checkpoint(str(run), folder, contents), state
    if faults:
        raise faults[0]
    raise UserError(f"{run} holds no run with a checkpoint. Give a run's folder as run_dir.")
