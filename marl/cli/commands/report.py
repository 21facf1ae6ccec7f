"""`marl report`."""

from typing import Any

from marl.cli.progress import progress_bar
from marl.cli.terminal import print_table
from marl.command import Command
from marl.reports.settings import ReportSettings


def run(settings: ReportSettings) -> dict[str, Any]:
    from marl.reports.build import report
    from marl.reports.tables import BETTER, HEADER, rows

    with progress_bar() as watch:
        result = report(settings, watch)
    lines = [row for task, compared in result["tasks"].items() for row in rows(task, compared)]
    print(f"The score is {result['metric']}; {BETTER[result['mode']]}.")
    print_table(HEADER, lines)
    print(f"\nWrote {', '.join(map(str, result['files'].values()))}")
    return result


command = Command("Write an HTML report on some runs", ReportSettings, run)
