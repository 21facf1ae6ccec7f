"""`marl evaluate`."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from marl import files
from marl.checkpoints.player_loader import PlayerLoader
from marl.envs.game import Game
from marl.errors import UserError
from marl.evaluation import recording, video
from marl.evaluation.match import arrange
from marl.evaluation.partners import partner_matches, play_with_partners
from marl.evaluation.replay.page import page
from marl.evaluation.settings import EvaluateSettings, Watcher, unwatched
from marl.evaluation.summary import summarise
from marl.players.manner import manners
from marl.players.seating import describe
from marl.rllib.remote_episode_runner import episode_runner_for
from marl.rollouts.episode_runner import EvaluationRequest
from marl.rollouts.episodes import Episodes, concatenate
from marl.rollouts.stepper import GameStepper

# Progress is reported after each runner has played about this many rounds.
ROUNDS_EACH = 8


def evaluate(settings: EvaluateSettings, watch: Watcher = unwatched) -> dict[str, Any]:
    """What `output=` writes. A file that cannot be made only adds to its `lost_files`."""
    video_path = _destination("video", settings.video, ".gif", ".mp4")
    record_path = _destination("record", settings.record, ".npz")
    replay_path = _destination("replay", settings.replay, ".html")
    loader = PlayerLoader(settings.trust, settings.greedy, settings.mixture)
    match = arrange(loader, settings.checkpoint, settings.env, settings.players)
    game, count = match.game, settings.episodes or match.game.plugin.episodes
    request = EvaluationRequest(match.seating, count, settings.seed, settings.max_episode_steps)
    partnered = partner_matches(settings, loader, match)
    steps = recording.Recording(game.spec, count)
    episodes = _play(game, request, settings, steps if record_path else None, watch)
    result: dict[str, Any] = {
        "env": game.name,
        "seed": settings.seed,
        "players": describe(game.spec, match.seating),
        "played": manners(match.seating),
    }
    result |= summarise(game, episodes) | {"files": (written := dict[str, str]())}
    result |= play_with_partners(game, partnered, request, settings, watch)

    def write(key: str, path: Path | None, save: Callable[[Path], None]) -> None:
        if path is not None:
            watch(count, count, f"Writing the {key}")
            try:
                save(path)
                written[key] = str(path)
            except UserError as error:
                result.setdefault("lost_files", []).append(str(error))
            except Exception as error:  # Such as an encoder's, which must not cost the numbers.
                result.setdefault("lost_files", []).append(f"Could not write {path}: {error!r}")

    def write_replay(path: Path) -> None:
        content = page(game, request, episodes, settings.reference)
        with files.replacing(path) as draft:
            draft.write_bytes(content)

    write("replay", replay_path, write_replay)
    write("record", record_path, lambda path: steps.write(path, episodes))
    write("video", video_path, lambda path: video.write(path, video.record(game, request)))
    return result


def _destination(key: str, text: str | None, *suffixes: str) -> Path | None:
    if text is not None and Path(text).suffix.lower() not in suffixes:
        kinds = " or ".join(suffixes)
        raise UserError(f"{key}={text} is no {kinds} file. End it with {kinds}.")
    return None if text is None else files.output_path(text, key)


def _play(
    game: Game,
    request: EvaluationRequest,
    settings: EvaluateSettings,
    steps: recording.Recording | None,
    watch: Watcher,
) -> Episodes:
    # Only this process's steps can be recorded, and runners would play the same ones.
    runners = settings.resources.runners if steps is None else 0
    current: GameStepper | None = None
    before = 0

    def on_step(stepper: GameStepper) -> bool:
        nonlocal current, before
        if stepper is not current:
            current, before = stepper, 0 if current is None else before + current.env.size
        if steps is not None:
            steps.watch(stepper, before)
        ended = int(np.count_nonzero(~stepper.live[: request.episodes - before]))
        watch(before + ended, request.episodes, "Episodes played")
        return True

    address, parts = settings.ray.address, []
    with closing(episode_runner_for(game, settings.reference, runners, address)) as runner:
        runner.watch = on_step
        rounds, stride = runner.rounds(request), ROUNDS_EACH * runners or 1
        for start in rounds[::stride]:
            parts.append(runner.play(request, rounds[start : start + stride]))
            watch(sum(map(len, parts)), request.episodes, "Episodes played")
    return concatenate(parts, len(game.spec.agents))
