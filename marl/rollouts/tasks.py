"""What a run is evaluated on: its own game and each of `evaluation.tasks`, and who sits there."""

from dataclasses import dataclass, replace

from marl.config import validation
from marl.config.tasks import TaskSettings
from marl.envs.game import Game
from marl.envs.spec import GameSpec
from marl.errors import UserError
from marl.players.seating import Assignment, Pool, Scripted, Seating, seated, still_frozen
from marl.rollouts.episode_runner import SEED_OFFSET
from marl.rollouts.score import has_rivals
from marl.run_spec import RunSpec


@dataclass(frozen=True)
class Lineup:
    """Who learns, who fills the other seats, and whom the learners face for their score."""

    learners: Seating
    frozen: Seating
    rivals: Seating


class Task:
    """A named task, or with no name the run's own evaluation.

    Attributes:
        prefix: What the names of its metrics begin with.
        settings: With the run's own for those that it leaves out, but for `episodes`.
    """

    def __init__(self, run_spec: RunSpec, name: str | None = None) -> None:
        self._run_spec, self.name = run_spec, name
        self.prefix = "evaluation/" if name is None else f"evaluation/{name}/"
        own = run_spec.config.evaluation
        given = validation.build(TaskSettings, {} if name is None else own.tasks[name])
        self.settings = replace(
            given,
            greedy=own.greedy if given.greedy is None else given.greedy,
            max_episode_steps=given.max_episode_steps or own.max_episode_steps,
            # Every evaluation of a run deals the same games, so that their scores can be compared.
            seed=run_spec.config.seed + SEED_OFFSET if given.seed is None else given.seed,
        )
        self.game: Game = run_spec.game.changed(given.env)

    def lineup(self, run: Lineup, named: Seating) -> Lineup:
        """The run's players, in the seats that those `named` by the task leave to them."""
        if self.name is None:
            return run
        spec, own = self.game.spec, self._run_spec.game.spec
        frozen = still_frozen(run.frozen, spec, own.agents, seated(named))
        if not (learning := set(spec.agents) - seated([*named, *frozen])):
            raise UserError("Its players leave no seat to the learners. Name fewer.")
        learners, rivals = _moved(run.learners, spec, learning), list[Pool]()
        if has_rivals(spec) and len(learners) > 1:
            random = [[Assignment({spec.agents[0]: Scripted("random")})]]
            rivals = _moved(run.rivals or random, spec, learning)
        elif run.rivals and seated(run.rivals).isdisjoint(self._run_spec.learners):
            rivals = _moved(run.rivals, spec, seated(frozen))
        return Lineup(learners, [*named, *frozen], rivals)


def _moved(seating: Seating, spec: GameSpec, agents: set[str]) -> list[Pool]:
    """Other seats for players who each fill a whole side. A team keeps its pool, if it had one."""
    pools: list[Pool] = []
    for team in spec.teams.values():
        if side := [agent for agent in team if agent in agents]:
            pool = next((one for one in seating if seated([one]) & set(team)), seating[0])
            players = [(next(iter(one.seats.values())), one.weight) for one in pool]
            pools.append([Assignment(dict.fromkeys(side, who), weight) for who, weight in players])
    return pools
