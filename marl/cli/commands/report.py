"""`marl report`."""

from typing import Any

from marl.cli.terminal import print_table
from marl.command import Command
from marl.progress import counting
from marl.reports.settings import ReportSettings


def run(settings: ReportSettings, progress: bool = True) -> dict[str, Any]:
    from marl.reports.build import report

    with counting(progress) as watch:
        return report(settings, watch)


def show(result: dict[str, Any]) -> None:
    from marl.reports.tables import BETTER, HEADER, rows

    lines = [row for task, compared in result["tasks"].items() for row in rows(task, compared)]
    print(f"The score is {result['metric']}; {BETTER[result['mode']]}.")
    print_table(HEADER, lines)
    print(f"\nWrote {', '.join(map(str, result['files'].values()))}")


command = Command("Write an HTML report on some runs", ReportSettings, run, show)
