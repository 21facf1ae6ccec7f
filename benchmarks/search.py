"""Trains the AlphaZero recipes, plays them with and without search, and prints their tables.

Stop it at any time and start it again: finished runs and matches are kept.
"""

import argparse
import json
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import marl
from marl.checkpoints.finding import checkpoints_of
from marl.files import write_json
from marl.stats.intervals import rate_interval

SIMULATIONS = 200
# Neither training nor the choice of its settings has used these: one for each seat.
SEEDS = (9005, 9006)
MCTS = "{who:mcts,rollouts:1000}"


@dataclass(frozen=True)
class Match:
    """`games` from each seat, and a fifth as many for the untrained control."""

    rival: str
    random_opening: int
    games: int
    greedy: bool = False


MATCHES = {
    "tictactoe_zero": (),
    "connect_four_zero": (Match(MCTS, 4, 100, greedy=True), Match(MCTS, 4, 100)),
    # The cartridge's computer cannot be given a position, so only the players vary those games.
    "othello_zero": (Match("{who:cartridge,level:3}", 0, 20), Match(MCTS, 8, 50, greedy=True)),
}
BESIDE = {"othello_zero": ("trained:othello",)}


def train(recipe: str, run: Path, record: dict[str, Any], *words: str) -> None:
    """Start the run or go on with it, on one thread, and add the CPU time to the record."""
    began = time.process_time()
    try:
        if checkpoints_of(run):
            marl.resume([f"run_dir={run}"])
        else:
            alone = ["resources.runners=0", "resources.threads=1", "evaluation.episodes=0"]
            marl.train([f"experiment={recipe}", *alone, f"run_dir={run}", *words])
    finally:
        record["cpu_minutes"] = record.get("cpu_minutes", 0) + (time.process_time() - began) / 60


def untrained(recipe: str, run: Path) -> str:
    """The recipe's network as it is before its first update."""
    if not checkpoints_of(run):
        train(recipe, run, {}, "stop.env_steps=1")
    return str(checkpoints_of(run)[0])


def play(checkpoint: str, search: int, match: Match, games: int) -> dict[str, int]:
    """`games` from each seat on the reference env."""
    options = f",search:{search}" if search else ""
    who = f"{{who:'{checkpoint}',greedy:{match.greedy}{options}}}"
    spec, wins, draws, distinct = marl.load(checkpoint).game.spec, 0, 0, set()
    for team, (own, other), seed in zip(
        spec.teams, (spec.agents, spec.agents[::-1]), SEEDS, strict=True
    ):
        words = [f"players.{own}={who}", f"players.{other}={match.rival}", f"seed={seed}"]
        words += [f"env.kwargs.random_opening={match.random_opening}", f"episodes={games}"]
        with tempfile.TemporaryDirectory() as folder:
            outcomes = marl.evaluate([*words, f"record={folder}/games.npz"])["outcomes"][team]
            with np.load(f"{folder}/games.npz") as saved:
                seen, episode = saved[f"observations/{own}"], saved["episode"]
        distinct |= {seen[episode == index].tobytes() for index in range(games)}
        wins += round(outcomes["win"]["rate"] * games)
        draws += round(outcomes["draw"]["rate"] * games)
    return {"games": 2 * games, "wins": wins, "draws": draws, "distinct": len(distinct)}


def lines_lost(checkpoint: str, seat: int) -> tuple[int, int]:
    """Of all the games of tic-tac-toe that any rival can have with the greedy policy: lost, all."""
    saved = marl.load(checkpoint)
    env = saved.make_env()
    agent = env.possible_agents[seat]
    player = saved.player(agent, greedy=True)

    def count(moves: tuple[int, ...]) -> np.ndarray:
        env.reset()
        for move in moves:
            env.step(move)
        if env.terminations[agent]:
            return np.array([env.rewards[agent] < 0, 1])
        seen = env.last()[0]
        own = env.agent_selection == agent
        options = [player.act(seen)] if own else np.flatnonzero(seen["action_mask"]).tolist()
        return np.sum([count((*moves, move)) for move in options], axis=0)

    return tuple(count(()).tolist())


def table(recipe: str, folder: Path, checkpoint: str | None) -> None:
    name = recipe
    if checkpoint is not None:
        # Results are kept under the weights that played.
        name += "_" + next(iter(marl.load(checkpoint).contents.policies.values())).digest[:12]
    (folder := folder / name).mkdir(parents=True, exist_ok=True)
    file = folder / "results.json"
    record = json.loads(file.read_text()) if file.exists() else {}
    if checkpoint is None and "trained" not in record:
        try:
            train(recipe, folder / "run", record)
            record["trained"] = True
        finally:
            write_json(file, record)
    players = {checkpoint or recipe: checkpoint or str(folder / "run")}
    players["untrained"] = untrained(recipe, folder / "untrained")
    players |= {one: one for one in BESIDE.get(recipe, ())}
    print(f"\n{recipe}" + ("" if checkpoint else f", in {record['cpu_minutes']:.1f} CPU minutes"))
    if recipe == "tictactoe_zero":
        print("| Player | Lost as X | Lost as O |\n|---|---|---|")
        for label, path in players.items():
            cells = ("{} of {}".format(*lines_lost(path, seat)) for seat in range(2))
            print(f"| {label} | {' | '.join(cells)} |")
    for match in MATCHES[recipe]:
        moves = "Greedy" if match.greedy else "Sampled"
        print(f"{moves} moves against {match.rival}, after {match.random_opening} random moves")
        print("| Player | Search | Wins (95%) | Draws | Games | Distinct |\n" + "|---" * 6 + "|")
        for label, path in players.items():
            games = match.games // (5 if label == "untrained" else 1)
            for search in (SIMULATIONS, 0):
                if (key := f"{label} {search} {match}") not in record:
                    record[key] = play(path, search, match, games)
                    write_json(file, record)
                found = record[key]
                rate = "{:.1%} [{:.1%}, {:.1%}]".format(*rate_interval(found["wins"], 2 * games))
                counts = " | ".join(str(found[one]) for one in ("draws", "games", "distinct"))
                print(f"| {label} | {search} | {rate} | {counts} |", flush=True)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.search", description=__doc__)
    parser.add_argument("recipe", nargs="?", choices=MATCHES, help="by default all")
    parser.add_argument("--checkpoint", help="measure this as the recipe's, and train nothing")
    parser.add_argument("--folder", type=Path, default="runs/reproduce", help="%(default)s")
    options = parser.parse_args(arguments)
    if options.checkpoint and not options.recipe:
        parser.error("--checkpoint needs the recipe that it stands for.")
    try:
        for recipe in [options.recipe] if options.recipe else MATCHES:
            table(recipe, options.folder, options.checkpoint)
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        return 130
    except marl.UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
