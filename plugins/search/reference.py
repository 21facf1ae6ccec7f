"""One game in the reference env, as search takes it: a batch of one copy."""

import numpy as np

from marl import BatchedEnv, GameSpec, UserError


def started(game: GameSpec, seed: int) -> BatchedEnv:
    batch = game.source.reference(1, np.random.default_rng(seed))
    batch.reset(np.arange(1))
    return batch


def mover_in(env: BatchedEnv) -> int:
    return int(env.acting[0].argmax())


def make_move(env: BatchedEnv, move: int) -> None:
    """Refuses a move that search could not reason about."""
    name = env.spec.name
    if env.acting[0].sum() != 1:
        raise UserError(f"Search needs turns, and the agents of {name} move at once.")
    env.step([np.array([move])] * 2)
    first, second = env.training_rewards[0]
    if not np.isclose(first, -second, atol=0):
        raise UserError(
            f"Search needs rewards that cancel, and a move of {name} pays {first:g} and "
            f"{second:g}. Pay one agent what the other loses, or play it without search."
        )
    if not (env.done[0] or env.legal[mover_in(env)].any()):
        raise UserError(f"{name} has a turn with no legal action. Allow a pass, or end it.")


def not_as_declared(game: GameSpec, evidence: str) -> UserError:
    return UserError(
        f"{game.name} declares perfect information, but {evidence}. Search cannot play a game "
        "with chance or secrets: play it without search, and train it with ippo or mmd."
    )
