"""The keys of `marl report`."""

from dataclasses import dataclass
from typing import Annotated, Any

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
    report_files/ gets its table as Markdown and LaTeX, and each plot as a PDF.
    """

    runs: Any = "runs"
    """A run, a folder of runs, a pattern, a curves file or curves:NAME, or a list of those."""
    metric: str | None = None
    """The key of metrics.jsonl to compare by. null: evaluation/score."""
    mode: Mode | None = None
    """Whether its highest value is the best, or its lowest. null: as a built-in metric has it."""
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
    episodes: Episodes | None = None
    """For each seating in cross-play. null: up to 100."""
    seed: Seed = 0
    """For the new episodes and the bootstrap."""
    trust: bool = False
    """Play checkpoints that name code to import, or a path."""
