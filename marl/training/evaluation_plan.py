"""What a new run settles about its evaluations: whom they meet, how long, and what is best."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

from marl.checkpoints.format import Policies
from marl.checkpoints.player_loader import PlayerLoader
from marl.config.tasks import task_of
from marl.config.training import PeriodicEvaluation, TrainConfig
from marl.envs.game import Game
from marl.envs.teams import how_to_set
from marl.errors import UserError, notice, unknown
from marl.players.seating import Assignment, Seating, check_players
from marl.players.trained import Trained
from marl.rollouts.carry_over import ends_within
from marl.rollouts.score import has_rivals
from marl.rollouts.tasks import Lineup, Task
from marl.run_spec import RunSpec
from marl.training.callbacks.evaluation import EVALUATIONS_IN_RUN

# An endless game is scored over this many steps, whatever the run's length, so that runs compare.
ENDLESS_EPISODE = 200
# Its evaluations take at most this share of the run's env steps, if one episode each allows that.
ENDLESS_SHARE = 0.25


@runtime_checkable
class ExactMeasure(Protocol):
    """A callback that may calculate a better measure of a policy than a score of some episodes."""

    def exact_metric(self, run_spec: RunSpec, seating: Seating) -> str | None:
        """The metric that it will log at every evaluation of a run with these first players."""


def with_best_metric(run_spec: RunSpec, policies: Policies, callbacks: Sequence[object]) -> RunSpec:
    """The run with `checkpoints.best=auto` settled, so that it records the metric's name."""
    config, spec = run_spec.config, run_spec.game.spec
    task = task_of(config.checkpoints.best or "")
    # A callback may log anything.
    if task and task not in config.evaluation.tasks and not (config.callbacks or _own(callbacks)):
        raise unknown("task in checkpoints.best", task, config.evaluation.tasks)
    if config.checkpoints.best != "auto":
        return run_spec
    best = "evaluation/score"
    # Beside frozen players, the aim is to do well against them.
    if has_rivals(spec) and set(run_spec.learners) == set(spec.agents):
        seating = [[Assignment(dict.fromkeys(spec.agents, Trained("the learner", policies)))]]
        for callback in callbacks:
            if isinstance(callback, ExactMeasure) and config.checkpoints.mode is None:
                best = callback.exact_metric(run_spec, seating) or best
    checkpoints = replace(config.checkpoints, best=best)
    return replace(run_spec, config=replace(config, checkpoints=checkpoints))


def opponents(run_spec: RunSpec) -> Seating:
    """`evaluation.against`, in every seat that it takes in some match."""
    config, spec = run_spec.config, run_spec.game.spec
    who, loader = config.evaluation.against, PlayerLoader(config.trust, config.evaluation.greedy)
    if not config.evaluation.episodes:
        return []
    if has_rivals(spec) and len(run_spec.teams) > 1:
        return loader.pools(spec, "random" if who is None else who, run_spec.learners)
    if who is None:
        return []
    staying = spec.teams[next(iter(run_spec.teams))] if has_rivals(spec) else run_spec.learners
    if seats := [agent for agent in spec.agents if agent not in staying]:
        return loader.pools(spec, who, seats)
    if not spec.teams_known:
        raise UserError(
            f"evaluation.against needs rivals, and the teams of {spec.name} are not known.\n"
            f"{how_to_set(spec)}"
        )
    raise UserError(
        f"evaluation.against has no seat, as {spec.name} has one team and all of it learns. Remove "
        "it, or meet another partner afterwards: marl evaluate checkpoint=RUN players.SEAT=WHO."
    )


def task_players(
    run_spec: RunSpec, policies: Policies, frozen: Seating, rivals: Seating
) -> dict[str, Seating]:
    """Whom each of `evaluation.tasks` names. One that cannot be played is refused."""
    learner = [[Assignment(dict.fromkeys(run_spec.learners, Trained("the learner", policies)))]]
    found: dict[str, Seating] = {}
    for name in run_spec.config.evaluation.tasks:
        try:
            task = Task(run_spec, name)
            players = {seat: who for seat, who in task.settings.players.items() if who is not None}
            loader = PlayerLoader(run_spec.config.trust, bool(task.settings.greedy))
            found[name] = loader.seating(task.game.spec, players)
            seats = task.lineup(Lineup(learner, frozen, rivals), found[name])
            check_players(task.game.spec, [*seats.learners, *seats.frozen, *seats.rivals])
        except UserError as error:
            raise UserError(f"evaluation.tasks.{name}: {error}") from None
    return found


def _own(callbacks: Sequence[object]) -> bool:
    return any(not type(one).__module__.startswith("marl.") for one in callbacks)


def fitted_to_endless(config: TrainConfig, game: Game) -> TrainConfig:
    """Shorter evaluations, if random play would reach the game's own cap on an episode."""
    settings, cap = config.evaluation, game.plugin.max_episode_steps
    if not settings.episodes or settings.max_episode_steps or cap <= ENDLESS_EPISODE:
        return config
    if game.is_packaged or len(game.probe.lengths) or ends_within(game, cap):
        return config
    episodes, steps = settings.episodes, config.stop.env_steps
    if steps and episodes == PeriodicEvaluation.episodes:
        every = settings.every_env_steps
        times = 1 + (steps / every if every else settings.times or EVALUATIONS_IN_RUN)
        matches = 1 + has_rivals(game.spec) * len(game.spec.teams)
        affordable = int(ENDLESS_SHARE * steps / (times * matches * ENDLESS_EPISODE))
        episodes = max(1, min(episodes, affordable))
    notice(
        f"No episode of {game.name} ends within {cap:,} random steps, so its score is the return "
        f"of the first {ENDLESS_EPISODE} (evaluation.max_episode_steps={ENDLESS_EPISODE} "
        f"evaluation.episodes={episodes}). Set those, or give the game a time limit."
    )
    settings = replace(settings, episodes=episodes, max_episode_steps=ENDLESS_EPISODE)
    return replace(config, evaluation=settings)


def as_settled(config: TrainConfig, stored: Mapping[str, Any]) -> TrainConfig:
    """A job's config, with what it leaves open as the run that it began has `stored` it."""
    checkpoints, settings = config.checkpoints, config.evaluation
    best = stored["checkpoints"]["best"]
    if checkpoints.best == "auto" and best in ("evaluation/score", "evaluation/exploitability"):
        checkpoints = replace(checkpoints, best=best)
    cap = stored["evaluation"].get("max_episode_steps")
    if settings.max_episode_steps is None and cap == ENDLESS_EPISODE:
        settings = replace(settings, max_episode_steps=cap)
        if settings.episodes == PeriodicEvaluation.episodes:
            settings = replace(settings, episodes=stored["evaluation"]["episodes"])
    return replace(config, checkpoints=checkpoints, evaluation=settings)
