"""Checks that replay an episode: by the same seed, beside another copy, and while it is drawn."""

from collections.abc import Iterable, Iterator
from contextlib import closing

import numpy as np

from marl.envs.batched import BatchedEnv
from marl.envs.faults import Breach
from marl.envs.game import Game
from marl.envs.probe import ONLY_ROW, random_actions
from marl.envs.spaces import is_picture
from marl.errors import GameError, UserError

# Twins may round differently, and observations are float32.
TOLERANCE = 1e-5
# The other copy is this many steps ahead, so that the two are not in step.
HEAD_START = 3

Snapshot = dict[str, np.ndarray]


def check_copies(game: Game, steps: int, seed: int) -> None:
    """Warn of a game that its seed does not decide, and refuse one whose copies interfere."""
    one, other = (game.reference(1, np.random.default_rng(seed)) for _ in range(2))
    with closing(one), closing(other):
        alone = list(replay(one, steps, seed))
        # It has a past now, so that whatever reset() forgets to clear shows as a difference.
        again = list(replay(one, steps, seed))
        if unseeded := first_difference(alone, again):
            game.faults.warn(
                "seeding",
                f"One seed will not give one run, as the same seed and actions differ: {unseeded}.",
                "In reset(), set self.rng = np.random.default_rng(seed) and clear all else.",
            )
            # Episodes of a fixed length still show whether another copy moves this one on.
            alone = [{"done": each["done"]} for each in alone]
            if first_difference(alone, again) or sum(each["done"][0] for each in alone) < 3:
                return
        try:
            moves = replay(other, steps + HEAD_START + 1, seed + 1)
            for _ in range(HEAD_START):
                next(moves)
            beside = [each for each, _ in zip(replay(one, steps, seed), moves, strict=False)]
            found = first_difference(alone, beside)
        except (GameError, Breach):
            found = "it fails"
    if found:
        game.faults.refuse(
            "copies",
            f"Copies of the game share one simulator: when another copy is played too, {found}.",
            "Keep all of a game's state, and its generator, in the env's own instance: "
            "none in a module or a class attribute.",
        )


def check_pictures(game: Game, steps: int, seed: int) -> bool:
    """Refuse a game that draws its observations only with a render_mode. False if not testable."""
    shapes = [codec.shape for codec in game.spec.observation_codecs.values()]
    unseeded = any(finding.check == "seeding" for finding in game.faults.warnings.values())
    if unseeded or game.plugin.batched is not None or not any(map(is_picture, shapes)):
        return False
    # A game that is already given a render_mode is trained as it is drawn.
    if "render_mode" in game.config.kwargs:
        return False
    try:
        drawn = game.reference(1, np.random.default_rng(seed), render_mode="rgb_array")
    except (UserError, GameError):
        return False
    with closing(drawn), closing(game.reference(1, np.random.default_rng(seed))) as plain:
        if found := first_difference(list(replay(drawn, steps, seed)), replay(plain, steps, seed)):
            game.faults.refuse(
                "pictures",
                f"Without a render_mode the game looks different: {found}.",
                "Draw what agents see in any mode, or add env.kwargs.render_mode=rgb_array.",
            )
    return True


def replay(batch: BatchedEnv, steps: int, seed: int) -> Iterator[Snapshot]:
    """Play one copy with the starts and actions that a seed decides, one call at a time."""
    rng, batch.rng = np.random.default_rng(seed), np.random.default_rng([seed, 1])
    for step in range(steps + 1):
        starting = step == 0 or batch.done[0]
        if starting:
            batch.reset(ONLY_ROW)
        else:
            batch.step(random_actions(batch, rng))
        yield snapshot(batch, ONLY_ROW, stepped=not starting)


def first_difference(expected: Iterable[Snapshot], found: Iterable[Snapshot]) -> str | None:
    """Where two plays part, or None if they do not."""
    return next(filter(None, map(difference, expected, found)), None)


def difference(
    expected: Snapshot, found: Snapshot, sizes: dict[str, float] | None = None
) -> str | None:
    """What differs between two snapshots, or None if nothing does.

    `sizes` keeps the largest of each value so far, by which faint ones are compared.
    """
    sizes = {} if sizes is None else sizes
    for name, wanted in expected.items():
        sizes[name] = max(sizes.get(name, 0), float(abs(wanted).max(initial=0)))
        given = found.get(name, np.full(wanted.shape, np.nan))
        if wanted.shape != given.shape:
            return f"{name} has shape {given.shape}, not {wanted.shape}"
        if np.array_equal(given, wanted):
            continue
        slack = min(TOLERANCE, sizes[name] / 100) or TOLERANCE
        wrong = ~np.isclose(given, wanted, rtol=TOLERANCE, atol=slack, equal_nan=True)
        if wrong.any():
            first = tuple(np.argwhere(wrong)[0].tolist())
            place = str(list(first[1:])) if first[1:] else ""
            return f"{name}{place} is {given[first]!s}, not {wanted[first]!s}"
    return None


def snapshot(batch: BatchedEnv, rows: np.ndarray, *, stepped: bool) -> Snapshot:
    """All that `BatchedEnv` promises is current in some copies, after a step or else a reset."""
    outcomes = ("rewards", "training_rewards", "terminated", "truncated") if stepped else ()
    found = {name: getattr(batch, name)[rows] for name in (*outcomes, "done", "alive", "acting")}
    for key in batch.spec.info_columns if stepped else ():
        if key in batch.infos:
            found[f"the info {key}"] = batch.infos[key][rows]
    for column, agent in enumerate(batch.spec.agents):
        acting = batch.acting[rows, column] & ~batch.done[rows]
        shown = rows[acting | (batch.truncated[rows, column] & stepped)]
        found[f"{agent}'s observation"] = batch.observations[column][shown]
        found[f"{agent}'s mask"] = batch.legal[column][rows[acting]]
    if batch.spec.state_size:
        # A critic reads the state wherever the game goes on, or was only cut short.
        found["state()"] = batch.state()[
            rows[~batch.done[rows] | batch.truncated[rows].any(axis=1)]
        ]
    return found
