"""The `marl rps` commands. Their work is imported only when one of them runs."""

from typing import Any

from marl import Command
from marl_plugins.rps.settings import BotsSettings, CycleSettings, LabSettings, SolveSettings


def _solve(settings: SolveSettings) -> dict[str, Any]:
    from marl_plugins.rps.maximin import solve

    return solve(settings)


def _show_solution(found: dict[str, Any]) -> None:
    shares = zip(found["throws"], found["strategy"], strict=True)
    stable, gain = "yes" if found["best_reply_to_itself"] else "no", found["best_reply_gain"]
    print(f"A win pays {found['a']:g}, a tie 1 and a loss 0.")
    print(f"Maximin strategy: {', '.join(f'{name} {share:.4f}' for name, share in shares)}")
    print(f"Value: {found['value']:.6g} a round, certified by a minimax gap of {found['gap']:.1g}")
    print(f"Best reply to itself: {stable} (another gains at most {gain:.1g})")


def _cycle(settings: CycleSettings) -> dict[str, Any]:
    from marl_plugins.rps.cycling import measure_cycling

    return measure_cycling(settings)


def _bots(settings: BotsSettings) -> dict[str, Any]:
    from marl_plugins.rps.scoring import score_against_bots

    return score_against_bots(settings)


def _lab(settings: LabSettings) -> dict[str, Any]:
    from marl_plugins.rps.lab import serve_lab

    return serve_lab(settings)


commands = {
    "lab": Command("Play, solve and compare in a browser", LabSettings, _lab),
    "solve": Command(
        "Find the maximin strategy of rock-paper-scissors", SolveSettings, _solve, _show_solution
    ),
    "cycle": Command("Measure how a population of players cycles", CycleSettings, _cycle),
    "bots": Command("Score a player against the 43 RoShamBo bots", BotsSettings, _bots),
}
