"""Decides which seat is the person's, and who fills the others."""

from marl.checkpoints.player_loader import PlayerLoader
from marl.errors import UserError, notice
from marl.evaluation.match import Match, arrange
from marl.players.seating import check_players, seated, without
from marl.playing.settings import PlaySettings


def take_seat(settings: PlaySettings) -> tuple[Match, str]:
    """A match that leaves one seat empty, and that seat's agent."""
    loader = PlayerLoader(settings.trust, settings.greedy, settings.mixture)
    match = arrange(loader, settings.checkpoint, settings.env, settings.players)
    spec, seating = match.game.spec, match.seating
    named = seated(loader.seating(spec, settings.players))
    free = [agent for agent in spec.agents if agent not in named]
    saved = None if settings.checkpoint is None else loader.open(settings.checkpoint)
    trained = [] if saved is None else [a for a in free if a not in seated(saved.frozen)]

    # A policy that learned in one seat alone keeps it: the person has come to play against it.
    spare = [agent for agent in free if [agent] != trained]
    choices = spec.agents if settings.seat is None else spec.seat(settings.seat)
    agent = min(choices, key=lambda agent: (agent not in spare, agent not in free))
    if settings.seat is not None and settings.players.get(agent) is not None:
        raise UserError(f"seat={settings.seat} and players.{agent} both fill {agent}. Drop one.")
    if trained == [agent] and len(spec.agents) > 1:
        other = next(other for other in spec.agents if other != agent)
        notice(
            f"You have the only seat that {settings.checkpoint} filled with its own policy. "
            f"To face it, use seat={other}."
        )

    if saved is None:
        rest = [other for other in free if other != agent]
        rivals = loader.pools(spec, match.game.plugin.opponent, rest)
        check_players(spec, rivals)
        seating = [*without(seating, set(rest)), *rivals]
    return Match(match.game, without(seating, {agent})), agent
