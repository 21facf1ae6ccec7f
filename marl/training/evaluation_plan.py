"""What a new run settles about its evaluations: whom they meet, and how long their episodes are."""

from dataclasses import replace

from marl.algorithms.run_spec import RunSpec
from marl.checkpoints.player_loader import PlayerLoader
from marl.config.training import PeriodicEvaluation, TrainConfig
from marl.envs.game import Game
from marl.envs.teams import how_to_set
from marl.errors import UserError, notice
from marl.players.seating import Seating
from marl.rollouts.carry_over import ends_within
from marl.rollouts.score import has_rivals
from marl.training.callbacks.evaluation import EVALUATIONS_IN_RUN

# An endless game is scored over this many steps, whatever the run's length, so that runs compare.
ENDLESS_EPISODE = 200
# Its evaluations take at most this share of the run's env steps, if one episode each allows that.
ENDLESS_SHARE = 0.25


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
