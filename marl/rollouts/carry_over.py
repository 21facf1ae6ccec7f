"""Games whose episodes depend on those before: they walk through data, or are seeded when built."""

import hashlib
from contextlib import closing
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from marl.envs.batched import BatchedEnv
from marl.envs.fingerprint import fingerprint
from marl.envs.game import Game
from marl.players.seating import Seating
from marl.rollouts.stepper import GameStepper

# Training's copies start up to this many episodes apart, at a cost of about this many env steps.
MOST_SKIPPED = 100
SKIPPING_STEPS = 10_000
# The steps of each episode in which a game is examined before training.
EXAMINED_STEPS = 100
# RLlib's own runners make their copies one by one.
_CARRYING: WeakKeyDictionary[Game, bool] = WeakKeyDictionary()


@dataclass(frozen=True)
class CarryOver:
    """What a game keeps from one episode to the next.

    Attributes:
        found: The same seed and actions gave another episode, or left the env in another state.
        unreadable: None was found, but the env holds something that cannot be looked into.
    """

    found: bool = False
    unreadable: bool = False


def examine(game: Game, max_steps: int, seating: Seating | None = None) -> CarryOver:
    """Repeat one random episode in one env: at once, and after one that `seating` plays.

    The state is compared too, as many recorded days may pass before one plays differently.
    """
    plugin = game.plugin
    declared = (plugin.seeded or plugin.twin is not None) and not game.config.wrappers
    if declared or plugin.batched is not None:
        return CarryOver()
    with closing(game.reference(1, np.random.default_rng(0))) as env:
        first = _play(env, 0, max_steps)
        second = _play(env, 0, max_steps)
        state = fingerprint(vars(env)["envs"])
        _play(env, 1, max_steps, seating)
        third = _play(env, 0, max_steps)
        _play(env, 0, max_steps)
        found = not first == second == third or state != fingerprint(vars(env)["envs"])
    return CarryOver(found, unreadable=state is None and not found)


def ends_within(game: Game, steps: int) -> bool:
    """Whether an episode of random play ends."""
    with closing(game.reference(1, np.random.default_rng(0))) as env:
        _play(env, 0, steps)
        return bool(env.done[0])


def spread_copies(game: Game, env: BatchedEnv, copies: int) -> None:
    """If the game carries something over, move each fresh copy on by its own number of episodes.

    Otherwise they would all play alike. `copies` counts those of all runners. The episodes are
    random, and long ones are only begun.
    """
    if (found := _CARRYING.get(game)) is None:
        found = _CARRYING[game] = examine(game, EXAMINED_STEPS).found
    if not found:
        return
    most = min(2 * copies, MOST_SKIPPED)
    skipped = np.resize(env.rng.permutation(most), env.size)
    stepper = GameStepper.at_random(env, *env.rng.spawn(1))
    for episode in range(skipped.max() + 1):
        stepper.start(rows := np.flatnonzero(skipped >= episode))
        for _ in range(max(1, 2 * SKIPPING_STEPS // (most * copies))):
            if stepper.live[rows].any():
                stepper.step()


def _play(env: BatchedEnv, seed: int, max_steps: int, seating: Seating | None = None) -> bytes:
    """One episode, by default random, in a batch of one, and a digest of all that it showed."""
    env.rng, rng = np.random.default_rng(seed).spawn(2)
    stepper, digest = GameStepper.at_random(env, rng), hashlib.blake2b()
    stepper.seating = seating or stepper.seating
    stepper.start(np.arange(1))
    for _ in range(max_steps):
        for column in np.flatnonzero(env.acting[0]):
            digest.update(env.observations[column].tobytes() + env.legal[column].tobytes())
        stepper.step()
        digest.update(env.rewards.tobytes() + env.acting.tobytes())
        if not stepper.live[0]:
            break
    return digest.digest()
