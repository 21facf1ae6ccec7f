"""`marl tournament`."""

from typing import Any

from marl.cli.terminal import print_table, with_interval
from marl.command import Command
from marl.evaluation.settings import TournamentSettings
from marl.files import printable
from marl.progress import counting


def run(settings: TournamentSettings, progress: bool = True) -> dict[str, Any]:
    from marl.evaluation.tournament.tournament import tournament

    with counting(progress) as watch:
        return tournament(settings, watch)


def show(result: dict[str, Any]) -> None:
    names = result["players"]
    print(f"{result['env']}: {len(names)} players, {result['episodes']:,} episodes a seating")
    if cut := result["cut_short"]:
        print(
            f"{cut:,} episodes were cut short. Nobody won or lost those, but their returns count."
        )
    word = "with" if result["cooperative"] else "against"
    if result["symmetric"] or result["cooperative"]:
        _print_grid(
            f"Mean return of the row {word} the column, over all seats",
            result["played"],
            result["table"],
        )
    else:
        for side, table in result["sides"].items():
            _print_grid(
                f"Mean return of the row as {side}, against the column", result["played"], table
            )
    print()
    if result["cooperative"]:
        _print_gaps(result)
    else:
        _print_ratings(result)


def _print_grid(title: str, played: dict[str, str], table: list[list[float]]) -> None:
    cells = [[f"{value:z.2f}" for value in row] for row in table]
    width = max(len(cell) for row in cells for cell in row)
    print(f"\n{title}")
    print_table(
        ("", "", *(f"{number:>{width}}" for number in range(1, len(played) + 1)), "actions"),
        [
            (number, name, *(cell.rjust(width) for cell in row), played[name])
            for number, (name, row) in enumerate(zip(played, cells, strict=True), 1)
        ],
    )


def _print_ratings(result: dict[str, Any]) -> None:
    elo, nash = result["elo"], result["nash"]
    rows = [
        (
            name,
            with_interval(elo[name], "z.0f"),
            f"{nash['weights'][name]:.3f}",
            f"{nash['ratings'][name]:z.3f}",
        )
        for name in sorted(elo, key=lambda name: -round(elo[name]["mean"], 6))
    ]
    print_table(("player", "Elo, with 95% interval", "Nash weight", "Nash rating"), rows)
    if cycle := result["cycle"]:
        print(f"\nThe results are cyclic: {printable(' beats '.join([*cycle, cycle[0]]))}.")
        print(
            f"{result['cyclic_share']:.0%} of the squared margins lie on cycles, so one rating "
            "misleads. Read the table and the Nash weights."
        )


def _print_gaps(result: dict[str, Any]) -> None:
    rows = [
        (name, *(with_interval(metrics[key]) for key in ("self_play", "cross_play", "gap")))
        for name, metrics in [*result["partners"].items(), ("(all)", result)]
    ]
    print_table(("player", "self-play", "cross-play", "gap, with 95% interval"), rows)
    if result["gap"]["ci95"][0] > 0:
        print("\nOn average these players do better with themselves than with each other.")


command = Command("Play everyone against everyone, and rate them", TournamentSettings, run, show)
