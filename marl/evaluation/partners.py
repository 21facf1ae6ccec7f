"""The part of `marl evaluate` in which a checkpoint plays with partners that it has not met."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from marl.checkpoints import partners
from marl.checkpoints.player_loader import PlayerLoader
from marl.envs.game import Game
from marl.errors import UserError, notice
from marl.evaluation.match import Match
from marl.evaluation.settings import EvaluateSettings, Watcher
from marl.evaluation.summary import estimate
from marl.players.seating import check_players, seated
from marl.players.trained import Trained
from marl.rllib.remote_episode_runner import episode_runner_for
from marl.rollouts.episode_runner import EvaluationRequest
from marl.rollouts.partners import team_of, with_partners
from marl.rollouts.score import ScoredMatch


def partner_matches(
    settings: EvaluateSettings, loader: PlayerLoader, match: Match
) -> list[ScoredMatch]:
    """With `partners`, or else with a run's own held-out ones, if its table is as it was."""
    if settings.checkpoint is None:
        if settings.partners:
            raise UserError("partners= needs someone to play with them. Add checkpoint=PATH.")
        return []
    saved, spec = loader.open(settings.checkpoint), match.game.spec
    if settings.partners is not None:
        found = partners.snapshots(settings.partners, partners.TO_HOLD_OUT, settings.trust)
        # A pattern such as runs/* matches the checkpoint's own run too.
        own = [name for name, one in found.items() if partners.of_one_run(one, saved)]
        if 0 < len(own) < len(found):
            notice(f"Left out of the partners, as of {saved.name}'s own run: {', '.join(own)}.")
            found = {name: one for name, one in found.items() if name not in own}
        met = [Trained(name, one.contents.policies, settings.greedy) for name, one in found.items()]
    else:
        changed = settings.players or settings.env
        met = [] if changed else partners.held_out(saved.contents, settings.greedy)
    if not met:
        return []
    for one in met:
        if partners.was_trained_with(saved.contents, dict(one.policies)):
            notice(f"{saved.name} was trained with {one.name}, which is no held-out partner.")
    filled = seated([*saved.frozen, *loader.seating(spec, settings.players)])
    seats = [agent for agent in spec.agents if agent not in filled]
    team = team_of(match.game, seats, "partners=")
    matches = with_partners(ScoredMatch("", team, match.seating), seats, met)
    check_players(spec, [pool for one in matches for pool in one.seating])
    return matches


def play_with_partners(
    game: Game,
    matches: Sequence[ScoredMatch],
    request: EvaluationRequest,
    settings: EvaluateSettings,
    watch: Watcher,
) -> dict[str, Any]:
    """The team's return with each partner, by the checkpoint's seat, and its mean over those."""
    if not matches:
        return {}
    table: dict[str, dict[str, Any]] = {}
    returns: list[np.ndarray] = []
    runners, address = settings.resources.runners, settings.ray.address
    with closing(episode_runner_for(game, settings.reference, runners, address)) as runner:
        played = runner.play_all([replace(request, seating=match.seating) for match in matches])
        for match, episodes in zip(matches, played, strict=True):
            partner, _, seat = match.side.partition("/")
            returns.append(episodes.mean_return(game.spec, match.agents))
            table.setdefault(partner, {})[seat] = estimate(returns[-1])
            watch(len(returns), len(matches), "Partners and seats played")
    # Every match deals the same games, so the interval is over those.
    return {"partners": table, "with_partners": estimate(np.mean(returns, axis=0))}
