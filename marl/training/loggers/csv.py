"""metrics.csv: the log as a table."""

import csv
from typing import Any

from marl import files
from marl.checkpoints import run_folder
from marl.training.active_run import ActiveRun
from marl.training.callback import Callback, Metrics

NAME = "metrics.csv"


class CSVLogger(Callback):
    """Mirrors metrics.jsonl, with a column for every metric, also one that first appears late."""

    def on_start(self, run: ActiveRun) -> None:
        self._rewrite(run, logged=False)

    def on_log(self, run: ActiveRun, metrics: Metrics) -> None:
        if metrics.keys() <= self._columns.keys():
            path = run.path / NAME
            with files.writing(path), path.open("a", encoding="utf-8", newline="") as file:
                csv.writer(file).writerow(self._cells(files.plain(metrics)))
        else:
            self._rewrite(run, logged=True)

    def state_dict(self) -> dict[str, Any]:
        return {}

    def _rewrite(self, run: ActiveRun, logged: bool) -> None:
        # A logger may be behind the run.
        done = run.env_steps if logged else run.env_steps - bool(run.line)
        rows = [row for row in run_folder.read_metrics(run.path) if row["env_steps"] <= done]
        self._columns = dict.fromkeys(name for row in rows for name in row)
        header = map(files.spreadsheet_text, self._columns)
        with (
            files.replacing(run.path / NAME) as draft,
            draft.open("w", encoding="utf-8", newline="") as file,
        ):
            csv.writer(file).writerows([header, *map(self._cells, rows)])

    def _cells(self, row: Metrics) -> list[float | None]:
        values = map(row.get, self._columns)
        return [value if isinstance(value, int | float) else None for value in values]
