"""Holds a batched twin to its reference env, step by step."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial

import numpy as np

from marl.envs.adapters.base import Adapter
from marl.envs.batched import BatchedEnv
from marl.envs.check.replay import difference, snapshot
from marl.envs.game import Game
from marl.envs.game_code import GameCode
from marl.envs.probe import random_actions

FIX = (
    "Follow the reference env, and copy a random start in imitate(). Raise NoTwin for arguments "
    "that the twin leaves out. Until then, train with env.twin=false."
)

Policy = Callable[[BatchedEnv, np.random.Generator], Sequence[np.ndarray]]


def check_twin(game: Game, steps: int, seed: int) -> None:
    """Refuse a game whose twin differs from its reference env."""
    if mismatch := twin_mismatch(game, seed, steps=steps):
        game.faults.refuse("twin", f"The twin differs from the reference env. {mismatch}.", FIX)


def twin_mismatch(
    game: Game, seed: int, *, size: int = 3, steps: int = 60, policy: Policy = random_actions
) -> str | None:
    """The first way in which the twin differs from the reference env, or None.

    Both get the same starts, through `BatchedEnv.imitate`, and the actions that `policy` chooses
    for the reference. Copies restart at different times, and some are stepped after their end,
    as they are in evaluation. A game with no twin for its arguments is a mismatch.
    """
    rng = np.random.default_rng(seed)
    twin_rng, reference_rng = rng.spawn(2)
    with GameCode(game.name):
        twin = game.twin(size, twin_rng)
        if twin is None:
            return f"{game.name} has no twin for these arguments"
        with closing(twin), closing(game.reference(size, reference_rng)) as reference:
            return _play_both(reference, twin, rng, steps, policy)


def _play_both(
    reference: BatchedEnv, twin: BatchedEnv, rng: np.random.Generator, steps: int, policy: Policy
) -> str | None:
    starting, differs = np.arange(twin.size), partial(_difference, reference, twin, {})
    for step in range(steps):
        if len(starting):
            reference.reset(starting)
            twin.reset(starting)
            for row in starting.tolist():
                own = reference.envs[row] if isinstance(reference, Adapter) else reference
                twin.imitate(row, own)
        playing = np.flatnonzero(~reference.done)
        # The copies that were not reset are compared too: a reset must leave them alone.
        if len(starting) and (found := differs(playing, stepped=False)):
            return f"After a reset before step {step + 1}, in the twin, {found}"
        actions = policy(reference, rng)
        reference.step(actions)
        twin.step(actions)
        if found := differs(playing, stepped=True):
            return f"After step {step + 1}, in the twin, {found}"
        # The first copy never waits, so that a short comparison still covers a restart.
        waiting = (rng.random(twin.size) < 0.5) & (np.arange(twin.size) > 0)
        starting = np.flatnonzero(reference.done & ~waiting)
    return None


def _difference(
    reference: BatchedEnv,
    twin: BatchedEnv,
    sizes: dict[str, float],
    rows: np.ndarray,
    stepped: bool,
) -> str | None:
    expected, found = (snapshot(batch, rows, stepped=stepped) for batch in (reference, twin))
    if len(ended := rows[reference.done[rows] & twin.done[rows]]):
        wanted, given = reference.metrics(ended), twin.metrics(ended)
        # A twin need not repeat the numbers in the reference env's info, but it must the plugin's.
        needed = reference.plugin_metrics(ended[0]) if isinstance(reference, Adapter) else wanted
        for name in [*needed, *given]:
            expected[f"the metric {name}"] = wanted.get(name, np.full(len(ended), np.nan))
        found |= {f"the metric {name}": np.asarray(values) for name, values in given.items()}
    return difference(expected, found, sizes)
