"""A checkpoint's `evaluation/score`, measured afresh as its run measured it."""

from contextlib import closing
from dataclasses import replace

from marl.checkpoints.checkpoint import Checkpoint
from marl.checkpoints.partners import held_out
from marl.players.manner import manner
from marl.players.seating import Scripted, Seating, players_of, seated, without
from marl.rollouts.episode_runner import EpisodeRunner, EvaluationRequest, StepWatcher
from marl.rollouts.partners import with_partners
from marl.rollouts.score import score_of, scored_matches


def score(
    checkpoint: Checkpoint, request: EvaluationRequest, watch: StepWatcher | None = None
) -> float:
    """`request` has no seating: it says how each match is played."""
    record, spec = checkpoint.contents.record, checkpoint.game.spec
    matches = scored_matches(spec, _learners(checkpoint), record.frozen, record.rivals)
    if partners := held_out(checkpoint.contents, _is_greedy(checkpoint)):
        matches = with_partners(matches[0], record.teams[matches[0].side], partners)
    with closing(EpisodeRunner(checkpoint.game, reference=False)) as runner:
        runner.watch = watch
        played = [(one, runner.play(replace(request, seating=one.seating))) for one in matches]
    return score_of(spec, played)


def conditions(checkpoint: Checkpoint) -> dict[str, str]:
    """For a table: how the score was "played", and "against" whom. The game is not opened."""
    record, learners = checkpoint.contents.record, _learners(checkpoint)
    teams, learning = record.game_teams, seated(learners)
    apart = teams.source != "unknown" and len(record.teams) > 1
    sides = [set(own) for own in teams.members.values()] if teams.source != "unknown" else []
    partners = {agent for side in sides if side & learning for agent in side} - learning
    against = record.rivals if apart else without(record.rivals, learning)
    met: dict[str, list[str]] = {"": [], "with ": []}
    config = checkpoint.config
    for seating, given in (
        (against, [config["evaluation"]["against"]]),
        (without(record.frozen, seated(against)), list(config["players"].values())),
    ):
        # A checkpoint holds a copy of a trained player, whose name is only in the config.
        named = " or ".join(dict.fromkeys(str(who) for who in given if who is not None))
        for agent, player in players_of(seating):
            name = player.key if isinstance(player, Scripted) else f"{named} ({manner([player])})"
            met["with " if agent in partners or not sides else ""].append(name)
    if count := len(record.population.held_out):
        met["with "].append(f"{count} held-out partners")
    words = [word + " or ".join(dict.fromkeys(keys)) for word, keys in met.items() if keys]
    return {
        "played": manner(player for _, player in players_of(learners)),
        "against": ", ".join(words) or "with itself",
    }


def _is_greedy(checkpoint: Checkpoint) -> bool:
    return bool(checkpoint.config["evaluation"].get("greedy"))


def _learners(checkpoint: Checkpoint) -> Seating:
    greedy = _is_greedy(checkpoint)
    return [checkpoint.pool(agents, greedy) for agents in checkpoint.contents.record.teams.values()]
