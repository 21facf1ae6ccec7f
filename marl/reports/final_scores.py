"""The final score of each run, from a fresh and larger evaluation of its last checkpoint."""

from collections.abc import Mapping
from dataclasses import replace

from marl.checkpoints import finding
from marl.checkpoints.checkpoint import Checkpoint, load
from marl.config.validation import MAX_EPISODES
from marl.errors import GameError, UserError
from marl.evaluation.scoring import score
from marl.evaluation.settings import Watcher
from marl.reports.runs import CAP, FINAL_EPISODES, FINAL_SCORE, SCORE, Run
from marl.reports.settings import ReportSettings
from marl.reports.study import Study
from marl.rollouts.episode_runner import EvaluationRequest

# By default a run gets TIMES its own evaluations' episodes, if it trained on as many in SECONDS.
TIMES, SECONDS = 10, 10


def rescored(
    study: Study, settings: ReportSettings, watch: Watcher
) -> tuple[dict[Run, Run], list[str]]:
    """Each run that could be played, with its final score added, and notes on the others."""
    wanted = study.metric == SCORE and settings.final_episodes != 0
    tasks = [
        [run for method in task.methods for run in method.runs if finding.checkpoints_of(run.path)]
        for task in study.tasks
        if wanted
    ]
    scored: dict[Run, Run] = {}
    failed: dict[Run, Exception] = {}

    def show(*_: object) -> bool:
        watch(len(scored) + len(failed), sum(map(len, tasks)), "Runs scored")
        return True

    for runs in tasks:
        episodes = settings.final_episodes
        for run in runs:
            try:
                checkpoint = load(run.path, settings.trust)
                if checkpoint.env_steps < run.curve(SCORE)[0].max(initial=0):
                    raise UserError("Its last checkpoint is older than that score.")
                # All the runs of a task are dealt the same games.
                episodes = episodes or _usual_episodes(run, checkpoint)
                request = EvaluationRequest([], episodes, settings.seed, step_cap(run))
                final = {FINAL_SCORE: score(checkpoint, request, show), FINAL_EPISODES: episodes}
                scored[run] = replace(run, rows=[*run.rows[:-1], run.rows[-1] | final])
            except (UserError, GameError) as error:
                failed[run] = error
    return scored, notes_on(failed, "keeps its last logged score")


def notes_on(failed: Mapping[Run, Exception], outcome: str) -> list[str]:
    """One note for all the runs that failed, with the first one's reason."""
    more = f" (and {len(failed) - 1} more)" * (len(failed) > 1)
    return [
        f"{run.name}{more} {outcome}. {reason(error).replace(str(run.path), run.name)}"
        for run, error in list(failed.items())[:1]
    ]


def episodes_in(run: Run, seconds: float) -> int:
    """How many episodes a run trained on in that time, or 0 if it does not say."""
    length, rate = run.last("episode_length"), run.last("steps_per_second")
    return int(seconds * rate / length) if length and rate else 0


def reason(error: Exception) -> str:
    """A game's traceback ends with what went wrong, and then with which game it was."""
    return " ".join(str(error).splitlines()[-2:])


def _usual_episodes(run: Run, checkpoint: Checkpoint) -> int:
    own = _count(run, "evaluation.episodes") or 0
    affordable = episodes_in(run, SECONDS)
    return max(checkpoint.game.plugin.episodes, 2 * own, min(TIMES * own, affordable))


def step_cap(run: Run) -> int | None:
    return _count(run, CAP)


def _count(run: Run, key: str) -> int | None:
    text = run.config.get(key, "")
    return min(int(text), MAX_EPISODES) if text.isdecimal() and len(text) < 20 else None
