"""From an iteration's rollouts to a group's rows."""

from collections.abc import Mapping

import numpy as np

from marl.algorithms.replay.group import ReplayGroup
from marl.rollouts.rollout import Columns, Rollout


def rows_of(group: ReplayGroup, rollouts: Mapping[str, Rollout]) -> Columns:
    """What the group saw at each step, and what it did there. An outcome is a later row.

    So an observation is stored once. The last step of a rollout and each truncation give a row
    that is only an outcome, in which nobody moves.

    Returns:
        present: [R, n]. The agent had a turn. Where it had none, its inputs are blank.
        moved: [R]. Those present moved, and the next three columns say what came of it.
        rewards, survives: [R, n]. To be truncated is to survive.
        ahead: [R]. How many rows on the outcome is, or 0 if nobody of the group is left.
        copy: [R]. The copy of the game that played it, or -1 for the outcome of a truncation.
        POLICY/action, POLICY/observation and the policy's other inputs: [R, its members, ...].
        state: [R, ...], if the group sees it.
    """
    parts = {
        name: rollouts[name].one_by_one() if group.per_agent else rollouts[name]
        for name in group.places
    }
    places = {name: [0] if group.per_agent else own for name, own in group.places.items()}

    def joined(grid: str) -> np.ndarray:
        return np.concatenate([getattr(parts[name], grid)[:, :, places[name]] for name in parts], 2)

    observed, acted, final = joined("observed"), joined("acted"), joined("final")
    kept, moved, cut = (grid.max(axis=2) for grid in (observed, acted, final >= 0))
    steps, copies = np.indices(kept.shape, sparse=True)
    if group.per_agent:
        next_step, stays = joined("next_step")[:, :, 0], joined("continues")
    else:
        # Whoever has a turn next counts, for an agent may join as another leaves.
        next_step = np.broadcast_to((steps + 1).clip(max=len(kept) - 1), kept.shape)
        stays = observed[next_step, copies] & ~joined("ended") & moved[:, :, None]
    linked = stays.any(2) & ~cut

    count, outcomes = int(kept.sum()), int(cut.sum())
    number = kept.cumsum().reshape(kept.shape) - 1
    outcome = np.where(linked, number[next_step, copies], number)
    outcome[cut] = count + np.arange(outcomes)
    rewards = np.where(acted, joined("rewards"), np.float32(0))
    for team in group.paid_together:
        # The absent get it too, or a team's mean reward would shrink with each death.
        movers = acted[:, :, team].sum(2, keepdims=True)
        rewards[:, :, team] = rewards[:, :, team].sum(2, keepdims=True) / movers.clip(min=1)
    moves = {
        "moved": moved,
        "rewards": rewards,
        "survives": acted & ~joined("terminated"),
        "ahead": (outcome - number).astype(np.int32),
    }
    rows = {
        key: np.concatenate([grid[kept], np.zeros((outcomes, *grid.shape[2:]), grid.dtype)])
        for key, grid in moves.items()
    }
    rows["present"] = np.concatenate([observed[kept], stays[cut] | (final[cut] >= 0)])
    rows["copy"] = np.concatenate([kept.nonzero()[1], np.full(outcomes, -1)])

    # A truncation's outcome is the next step, with the last sight of each agent that was cut short.
    step = np.concatenate([kept.nonzero()[0], next_step[cut]])[:, None]
    copy = np.concatenate([kept.nonzero()[1], cut.nonzero()[1]])[:, None]
    edges = np.cumsum([len(own) for own in places.values()])[:-1]
    for (name, rollout), last, present in zip(
        parts.items(), np.hsplit(final[cut], edges), np.hsplit(rows["present"], edges), strict=True
    ):
        rows[f"{name}/action"] = rollout.actions[step, copy, places[name]]
        row, member = np.nonzero(last >= 0)
        for key, grid in rollout.inputs.items():
            if key != "state":
                column = rows[f"{name}/{key}"] = grid[step, copy, places[name]]
                column[count + row, member] = rollout.finals[key][last[row, member]]
                column[~present] = key == "legal"
            elif group.sees_state:
                if key not in rows:
                    rows[key] = grid[step[:, 0], copy[:, 0], 0]
                rows[key][count + row] = rollout.finals[key][last[row, member]]
    return rows
