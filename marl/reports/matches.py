"""The parts of a report that play new episodes: cross-play, a clip, and replays."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from marl import files
from marl.checkpoints import finding
from marl.checkpoints.player_loader import PlayerLoader
from marl.errors import GameError, UserError
from marl.evaluation import video
from marl.evaluation.match import arrange
from marl.evaluation.replay.page import page
from marl.evaluation.settings import TournamentSettings, Watcher
from marl.evaluation.tournament.tournament import tournament
from marl.reports.conditions import played
from marl.reports.final_scores import episodes_in, notes_on, reason, step_cap
from marl.reports.runs import GREEDY, Run
from marl.reports.settings import ReportSettings
from marl.reports.study import CURVES_KEY, Method
from marl.rollouts.episode_runner import EvaluationRequest

MOST_PLAYERS = 8
# Without episodes=N, a table gets as many as its runs could train on in SECONDS, within these.
FEWEST_EPISODES, MOST_EPISODES, SECONDS = 4, 100, 30
CLIP_FRAMES = 200
# A replay has as many episodes as its run trained on in a second, within these limits.
REPLAY_EPISODES, REPLAY_STEPS, REPLAY_BYTES = 3, 1000, 10_000_000
USUAL_REPLAYS = 20


@dataclass
class Matches:
    """`cross_play` is a tournament's result, and `clip` a run's name, its manner and a GIF."""

    cross_play: dict[str, Any] | None = None
    clip: tuple[str, str, bytes] | None = None
    notes: list[str] = field(default_factory=list)


def play(ranked: Sequence[Method], settings: ReportSettings, watch: Watcher) -> Matches:
    """For one task's methods, the best first. What cannot be played leaves a note."""
    runs, refused = _playable(ranked, PlayerLoader(settings.trust))
    matches = Matches(notes=notes_on(refused, "cannot be played"))
    if runs and settings.cross_play:
        try:
            matches.cross_play = _cross_play(runs, _labels(ranked), settings, watch)
        except (UserError, GameError) as error:
            matches.notes.append(f"There is no cross-play. {reason(error)}")
    if runs and settings.clip:
        try:
            watch(0, 1, "Clips filmed")
            loader = PlayerLoader(settings.trust, GREEDY in runs[0].config)
            match = arrange(loader, str(runs[0].path), {}, {})
            clip = video.record(
                match.game, EvaluationRequest(match.seating, 1, settings.seed), CLIP_FRAMES
            )
            matches.clip = runs[0].name, played(runs[0]), video.gif(clip)
        except (UserError, GameError) as error:
            matches.notes.append(f"There is no clip. {reason(error)}")
    return matches


def replays(
    ranked: Sequence[Method], settings: ReportSettings, watch: Watcher
) -> tuple[dict[str, bytes], list[str]]:
    """A page for each of the best methods, played by its first seed, and notes on the others."""
    count = USUAL_REPLAYS * settings.clip if settings.replays is None else settings.replays
    pages, failed = {}, dict[Run, Exception]()
    for done, method in enumerate(ranked[:count]):
        watch(done, len(ranked[:count]), "Replays written")
        saved = (run for run in method.runs if finding.checkpoints_of(run.path))
        if (run := next(saved, None)) is None:
            continue
        loader = PlayerLoader(settings.trust, GREEDY in run.config)
        alone = replace(method, runs=[run])
        # `play` has a note on the runs that cannot be opened.
        if (settings.cross_play or settings.clip) and run in _playable([alone], loader)[1]:
            continue
        try:
            match = arrange(loader, str(run.path), {}, {})
            episodes = min(max(episodes_in(run, 1), 1), REPLAY_EPISODES)
            cap = min(step_cap(run) or match.game.plugin.max_episode_steps, REPLAY_STEPS)
            request = EvaluationRequest(match.seating, episodes, settings.seed, cap)
            pages[method.name] = page(match.game, request, most_bytes=REPLAY_BYTES)
        except (UserError, GameError) as error:
            failed[run] = error
    notes = notes_on(failed, "has no replay")
    if pages and settings.replays is None and len(ranked) > count:
        notes.append(f"The best {count} methods have a replay. For more, add replays=N.")
    return pages, [*map(files.without_folders, notes)]


def _playable(
    ranked: Sequence[Method], loader: PlayerLoader
) -> tuple[list[Run], dict[Run, Exception]]:
    """Each method's first seed, then each one's second, and so on: no seed is picked by score."""
    chosen: list[Run] = []
    refused: dict[Run, Exception] = {}
    for run in itertools.chain(*itertools.zip_longest(*(method.runs for method in ranked))):
        if run is not None and CURVES_KEY not in run.config and len(chosen) < MOST_PLAYERS:
            try:
                if not finding.checkpoints_of(run.path):
                    raise UserError("It has no checkpoint.")
                loader.open(str(run.path))
                chosen.append(run)
            except UserError as error:
                refused[run] = error
    return [run for method in ranked for run in method.runs if run in chosen], refused


def _labels(methods: Sequence[Method]) -> dict[Run, str]:
    """What sets each run apart from the others: its method, its seed, or both."""
    labels = {}
    for method in methods:
        for run in method.runs:
            seed = f"seed={run.config['seed']}" if "seed" in run.config else run.name
            words = [method.name] * (len(methods) > 1) + [seed] * (len(method.runs) > 1)
            labels[run] = " ".join(words) or method.name
    return labels


def _cross_play(
    runs: Sequence[Run], labels: Mapping[Run, str], settings: ReportSettings, watch: Watcher
) -> dict[str, Any]:
    """Each run plays as in its own evaluations, which the result's `played` says by name."""
    entrants = [(run, run.path, labels[run]) for run in runs]
    if len(runs) == 1:
        entrants = [
            (runs[0], folder, f"{finding.steps_of(folder):,} steps")
            for folder in finding.checkpoints_of(runs[0].path)[1 - MOST_PLAYERS :]
        ]
    players: list[dict[str, Any]] = [
        {"who": str(path), "name": name, "greedy": GREEDY in run.config}
        for run, path, name in entrants
    ]
    if len(runs) == 1:
        players.append({"who": "random", "name": "random"})
    affordable = episodes_in(runs[0], SECONDS / len(players) ** 2)
    if settings.episodes is None and affordable < FEWEST_EPISODES:
        raise UserError("This game may take minutes to play. Add episodes=N to play it anyway.")
    episodes = settings.episodes or min(affordable, MOST_EPISODES)
    result = tournament(
        TournamentSettings(
            players=players,
            episodes=episodes,
            seed=settings.seed,
            trust=settings.trust,
            reference=False,
            max_episode_steps=step_cap(runs[0]),
        ),
        watch,
    )
    # Without a second run, the last player is the random one.
    manners = [*(played(run) for run, _, _ in entrants), "sampled"]
    return result | {"played": dict(zip(result["players"], manners, strict=False))}
