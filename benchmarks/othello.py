"""Measures `trained:othello` and its untrained control, for docs/trained-agents.md.

Run it as `python benchmarks/othello.py`, or give it another checkpoint to measure.
"""

import sys
import tempfile
from contextlib import redirect_stdout
from typing import Any

import numpy as np

import marl
from marl.checkpoints.finding import checkpoints_of
from marl.stats.intervals import rate_interval

# Neither training nor the choice of its settings has used these: one for each colour.
SEEDS = (9003, 9004)
BOARD = ("env.kwargs.random_opening=8",)
# The cartridge's computer cannot be given a position to start from.
FROM_THE_START = ("env.kwargs.random_opening=0",)
CARTRIDGE = ("env=othello",)
# The rival, the game, and how many games the policy and the control play with each colour.
MATCHES = (
    ("random", BOARD, 500, 100),
    ("greedy", BOARD, 500, 100),
    ("greedy", FROM_THE_START, 500, 100),
    ("positional", BOARD, 500, 100),
    ("greedy", CARTRIDGE, 10, 0),
    ("{who:mcts,rollouts:100}", BOARD, 100, 10),
    ("{who:cartridge,level:1}", FROM_THE_START, 10, 2),
    ("{who:cartridge,level:2}", FROM_THE_START, 10, 2),
)


def untrained(folder: str) -> str:
    """The recipe's network as it is before its first update."""
    words = ["experiment=othello", "stop.env_steps=1", "evaluation.episodes=0"]
    with redirect_stdout(sys.stderr):
        run = marl.train([*words, f"run_dir={folder}"])
    return str(checkpoints_of(run.path)[0])


def play(checkpoint: str, rival: str, game: tuple[str, ...], games: int) -> dict[str, Any]:
    """`games` with each colour on the reference env. Actions are sampled."""
    wins, draws, penalties = [], 0, 0.0
    for team, seat, seed in zip(("first", "second"), ("second_0", "first_0"), SEEDS, strict=True):
        words = [f"checkpoint={checkpoint}", f"players.{seat}={rival}", *game]
        result = marl.evaluate([*words, f"episodes={games}", f"seed={seed}"])
        outcomes = result["outcomes"][team]
        wins.append(round(outcomes["win"]["rate"] * games))
        draws += round(outcomes["draw"]["rate"] * games)
        # Every other reward is taken from the rival, so the returns add up to the stall penalties.
        penalties -= np.sum([agent["returns"] for agent in result["agents"].values()])
    return {"games": 2 * games, "wins": wins, "draws": draws, "stall_penalties": int(penalties)}


def describe(result: dict[str, Any]) -> str:
    rate, low, high = rate_interval(sum(result["wins"]), result["games"])
    black, white = result["wins"]
    return (
        f"wins {rate:.1%} [{low:.1%}, {high:.1%}] of {result['games']:,}: {black} as black and "
        f"{white} as white, with {result['draws']} draws"
    )


def main(checkpoint: str = "trained:othello") -> None:
    with tempfile.TemporaryDirectory() as folder:
        control = untrained(folder)
        for rival, game, games, control_games in MATCHES:
            print(f"Against {rival} with {' '.join(game)}", flush=True)
            result = play(checkpoint, rival, game, games)
            print(f"  {checkpoint} {describe(result)}")
            if game == CARTRIDGE:
                print(f"  stall penalties of both players: {result['stall_penalties']}")
            if control_games:
                print(f"  untrained {describe(play(control, rival, game, control_games))}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
