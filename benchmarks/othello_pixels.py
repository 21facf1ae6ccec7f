"""Measures Othello by joystick on the cartridge: `python -m benchmarks.othello_pixels`."""

import tempfile
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import marl
from benchmarks.search import untrained
from marl.stats.intervals import rate_interval

# Neither training nor the choice of its settings has used these: one for each colour.
SEEDS = (9007, 9008)
AGENTS = ("first_0", "second_0")
CARTRIDGE = ("env=othello", "env.preprocessing.view=cells", "env.preprocessing.frame_skip=8")


def row(label: str, player: str, games: int) -> str:
    """`games` with each colour, against a script that plays a random legal move."""
    wins, stalls, discs = 0, 0.0, 0.0
    for (own, other), seed in zip((AGENTS, AGENTS[::-1]), SEEDS, strict=True):
        seats = f"players.{own}={player}", f"players.{other}=joystick"
        result = marl.evaluate([*CARTRIDGE, *seats, f"episodes={games}", f"seed={seed}"])
        mine, theirs = (result["metrics"][f"score/{one}"]["mean"] for one in (own, other))
        wins += round(result["outcomes"][own.removesuffix("_0")]["win"]["rate"] * games)
        # A return is the lead in discs, less the player's stall penalties.
        stalls += (mine - theirs - result["agents"][own]["mean"]) / 2
        discs += mine / 2
    rate = "{:.1%} [{:.1%}, {:.1%}]".format(*rate_interval(wins, 2 * games))
    return f"| {label} | {rate} | {2 * games} | {discs:.1f} | {stalls:.2f} |"


def main() -> None:
    print("| Player | Wins (95%) | Games | Discs | Stalls a game |\n" + "|---" * 5 + "|")
    print(row("`trained:othello_pixels`", "trained:othello_pixels", 20), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        with redirect_stdout(StringIO()):
            control = untrained("othello_cursor", Path(folder))
        print(row("untrained", control, 3))


if __name__ == "__main__":
    main()
