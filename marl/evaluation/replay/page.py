"""Chooses the episodes of a replay, and lays them out as one HTML file that loads nothing."""

import base64
import hashlib
import json
from dataclasses import asdict
from importlib import resources
from itertools import islice
from typing import Any

import numpy as np

from marl import references
from marl.envs.game import Game
from marl.envs.spec import GameSpec
from marl.errors import UserError, notice
from marl.evaluation.replay.capture import Capture, Episode
from marl.evaluation.replay.tape import size_of
from marl.players.manner import manner
from marl.players.seating import PlayerSpec, Scripted, players_of
from marl.rollouts.episode_runner import EvaluationRequest
from marl.rollouts.episodes import Episodes, reported_teams

MOST_BYTES = 40_000_000
# The page's own markup, style and script take less than this.
FRAME_BYTES = 100_000
# The best and the worst episode are kept for this many teams.
MOST_TEAMS = 4
# The first episodes are added while there are fewer than this, with fewer steps in all.
MOST_EPISODES, FEW_STEPS = 8, 1000
DIFFERENT = (
    "This game did not repeat its episodes from their seeds, so these are new ones, and the best "
    "and the worst are only those among them."
)


def page(
    game: Game,
    request: EvaluationRequest,
    counted: Episodes | None = None,
    reference: bool = True,
    most_bytes: int = MOST_BYTES,
) -> bytes:
    """The notable ones among the episodes that were `counted`, or else all that are requested."""
    spec = game.spec
    teams = dict(islice(reported_teams(spec).items(), MOST_TEAMS))
    numbers = range(request.episodes) if counted is None else _notable(spec, counted, teams)
    capture = Capture(game, request, reference, numbers, most_bytes)
    repeated = counted is None or all(
        np.allclose(one.tape.returns, counted.returns[one.number], 1e-9, 0)
        and one.tape.length == counted.lengths[one.number]
        for one in capture.episodes
    )
    if not repeated:
        notice(f"About the replay: {DIFFERENT}")
    players = {player.key: player for _, player in players_of(request.seating)}
    data: dict[str, Any] = {
        "game": _last_name(game.name),
        "seed": request.seed,
        "played": request.episodes,
        "note": "" if repeated else DIFFERENT,
        "bootstraps": game.config.time_limit == "bootstrap",
        "teams": [[name, [*map(spec.agents.index, own)]] for name, own in teams.items()],
        "agents": capture.legends,
        "episodes": [_heading(spec, episode, players) for episode in capture.episodes],
    }
    # A short episode leaves the rest of its share to the longer ones.
    room = most_bytes - FRAME_BYTES - len(_as_json(data))
    pairs = sorted(zip(capture.episodes, data["episodes"], strict=True), key=_size)
    for done, (episode, heading) in enumerate(pairs):
        own = [episode.policies.get(agent) for agent in spec.agents]
        objectives = [None if one is None else one.objective for one in own]
        heading |= (steps := episode.tape.data(objectives, room // (len(pairs) - done)))
        room -= size_of(steps)
        if not steps["positions"]:
            raise UserError(
                f"The first steps of {game.name} alone would make a replay of over "
                f"{most_bytes / 1e6:.0f} MB. Use record=FILE.npz, or a smaller game."
            )
        if steps["positions"] <= steps["length"]:
            notice(f"The replay is kept under {most_bytes / 1e6:.0f} MB by cutting long episodes.")
    return _html(_as_json(data))


def _notable(game: GameSpec, counted: Episodes, teams: dict[str, tuple[str, ...]]) -> set[int]:
    returns = [counted.mean_return(game, agents) for agents in teams.values()]
    chosen = {int(number) for own in returns for number in (own.argmax(), own.argmin())}
    for number in range(min(len(counted), MOST_EPISODES)):
        more = chosen | {number}
        if len(more) <= MOST_EPISODES and counted.lengths[list(more)].sum() <= FEW_STEPS:
            chosen = more
    return chosen


def _size(pair: tuple[Episode, Any]) -> int:
    return pair[0].tape.size


def _heading(game: GameSpec, episode: Episode, players: dict[str, PlayerSpec]) -> dict[str, Any]:
    seats = []
    for agent in game.agents:
        player, policy = players[episode.keys[agent]], episode.policies.get(agent)
        # A script's options may hold a path or a secret.
        name = player.name if isinstance(player, Scripted) else player.key.removesuffix(" (greedy)")
        objective = asdict(policy.objective) if policy and policy.objective else None
        seats.append({"who": _last_name(name), "manner": manner([player]), "objective": objective})
    return {"number": episode.number, "cutShort": episode.cut_short, "seats": seats}


def _last_name(name: str) -> str:
    """A page is passed on, so it names no folder of the user's."""
    return references.concealed(name).rstrip("/").rpartition("/")[2]


def _as_json(data: dict[str, Any]) -> str:
    """With no `<`, no name can end the element that holds it."""
    return json.dumps(data).replace("<", "\\u003c")


def _html(data: str) -> bytes:
    folder = resources.files("marl.evaluation.replay")
    markup, style, script = (
        (folder / f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return markup.format(style=style, script=script, digest=digest, data=data).encode()
