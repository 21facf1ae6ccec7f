"""`marl evaluate`."""

from typing import Any

from marl.cli.terminal import print_table, with_interval
from marl.command import Command
from marl.errors import UserError
from marl.evaluation.settings import EvaluateSettings
from marl.progress import counting


def run(settings: EvaluateSettings, progress: bool = True) -> dict[str, Any]:
    from marl.evaluation.evaluate import evaluate

    with counting(progress) as watch:
        return evaluate(settings, watch)


def show(result: dict[str, Any]) -> None:
    played = f"{result['episodes']:,} episodes, with 95% intervals"
    if result["cut_short"]:
        played += f"; {result['cut_short']:,} were cut short"
    print(f"{result['env']}: {played if result['episodes'] > 1 else 'one episode'}\n")
    rows = [
        (agent, with_interval(figure), result["players"][agent], result["played"][agent])
        for agent, figure in result["agents"].items()
    ]
    print_table(("agent", "mean return", "played by", "actions"), rows)
    if result["outcomes"]:
        print()
        rates = [
            (team, *(with_interval(figure, ".1%") for figure in outcomes.values()))
            for team, outcomes in result["outcomes"].items()
        ]
        header = ("team", "wins", "draws", "losses", "unfinished")
        print_table(header[: len(rates[0])], rates)
    print()
    length = result["episode_length"] | {"episodes": result["episodes"]}
    means = [
        (name, with_interval(one), f"{one['episodes']:,}")
        for name, one in (result["metrics"] | {"episode length": length}).items()
    ]
    print_table(("metric", "mean", "episodes"), means)
    if "partners" in result:
        print(
            f"\nThe team's return with these partners: {with_interval(result['with_partners'])}\n"
        )
        seats = [f"as {seat}" for seat in next(iter(result["partners"].values()))]
        table = [
            (name, *map(with_interval, own.values())) for name, own in result["partners"].items()
        ]
        print_table(("partner", *seats), table)
    for kind, path in result["files"].items():
        print(f"\nThe {kind} is {path}")
    # The numbers are shown and saved before a file that could not be made is reported.
    if "lost_files" in result:
        raise UserError("\n".join(result["lost_files"]))


command = Command("Play episodes, and report returns with intervals", EvaluateSettings, run, show)
