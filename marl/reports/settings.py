"""The keys of `marl report` and `marl runs`."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from marl.config.directions import Mode
from marl.config.validation import MAX_EPISODES, Episodes, Range, Seed


@dataclass(frozen=True)
class ReportSettings:
    """Write one self-contained HTML page about some runs.

      marl report runs=runs/my_sweep
      marl report 'runs=[runs/a,runs/b*]' html=compared.html csv=metrics.csv

    runs= takes runs, folders that hold runs, patterns, and curves (a .csv file or curves:NAME).
    Runs that differ only in their seed are pooled. They are compared by a fresh evaluation of
    their last checkpoints, or by the last value of another `metric`. The page is report.html, and
    report_files/ gets its table as Markdown and LaTeX, each plot as a PDF, and the replays.
    """

    runs: Any = "runs"
    """A run, a folder of runs, a pattern, a curves file or curves:NAME, or a list of those."""
    metric: str | None = None
    """The key of metrics.jsonl to compare by. null: evaluation/score."""
    mode: Mode | None = None
    """Whether its highest value is the best, or its lowest. null: as a built-in metric has it."""
    metrics: list[str] | None = None
    """The other metrics to plot, by name or by a pattern such as `'learner/*/entropy'`. null: the
    first few returns and metrics of the game."""
    title: str | None = None
    """The page's heading. null: the run's or the games' names."""
    html: str | None = None
    """The page. null: report.html."""
    folder: bool | str = True
    """Where the tables and the PDFs go. true: PAGE_files beside the page; false: nowhere."""
    csv: str | None = None
    """A file for every logged value."""
    curves: str | None = None
    """A small .csv file of the runs' curves, which runs= reads in place of the runs."""
    marl_eval: str | None = None
    """A file for the JSON that marl-eval reads."""
    output: str | None = None
    """A file for the page's numbers as JSON, or for the page if it ends in .html."""
    final_episodes: Annotated[int, Range(0, MAX_EPISODES)] | None = None
    """Fresh episodes for each run's final score. 0 takes the last logged score. null: up to ten
    times as many as in training, and at least as many as `marl evaluate` plays."""
    cross_play: bool = True
    """Play the runs against each other."""
    clip: bool = True
    """Film an episode of the best method."""
    replays: Annotated[int, Range(0, 1000)] | None = None
    """How many of each task's best methods get a replay. null: 20, or 0 with `clip=false`."""
    episodes: Episodes | None = None
    """For each seating in cross-play. null: up to 100."""
    seed: Seed = 0
    """For the new episodes and the bootstrap."""
    trust: bool = False
    """Play checkpoints that name code to import, or a path."""


@dataclass(frozen=True)
class RunsSettings:
    """List runs, with each one's state, steps, score and age, and the settings that differ.

      marl runs
      marl runs runs=runs/my_sweep sort=score
      marl runs state=failed where.algorithm.name=mappo 'columns=[algorithm.lr,seed]'

    A run is running, finished (it reached a `stop` limit), stopped (it was ended before that) or
    failed. Its age is the time since it last logged.
    """

    runs: Any = "runs"
    """A run, a folder of runs or a pattern, or a list of those."""
    metric: str = "evaluation/score"
    """The key of metrics.jsonl whose last value is the score."""
    sort: str = "age"
    """`age` (newest first), `score` (best first), `steps` (most first), `state`, `run` or a config
    key."""
    reverse: bool = False
    """Sort the other way."""
    state: Literal["running", "finished", "stopped", "failed"] | None = None
    """Only runs in this state."""
    where: dict[str, Any] = field(default_factory=dict)
    """`where.KEY=VALUE`: only runs whose config has this value, or one of a list's."""
    columns: list[str] = field(default_factory=list)
    """The config keys to show. By default, those that differ."""
