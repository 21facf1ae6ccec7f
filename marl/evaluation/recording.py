"""Keeps every step of an evaluation's episodes, for `marl evaluate record=FILE.npz`."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from marl import files
from marl.config.resources import memory_limit
from marl.envs.batched import BatchedEnv
from marl.envs.spec import GameSpec
from marl.errors import UserError
from marl.rollouts.episodes import Episodes
from marl.rollouts.stepper import GameStepper

# Sorting the steps into episodes takes a second copy of each array.
SHARE_OF_MEMORY = 0.25
Columns = dict[str, np.ndarray]
# The array for each field of a `Decision`.
DECIDED = {"value": "values", "mean": "means", "deviation": "deviations"}


class Recording:
    """The steps of `episodes` episodes, from the rounds that `watch` is shown in their order.

    docs/evaluation.md lists the arrays.
    """

    def __init__(self, game: GameSpec, episodes: int) -> None:
        self._game, self._episodes = game, episodes
        self._parts: dict[str, list[np.ndarray]] = defaultdict(list)
        # A seat may have these in only some steps, so each comes with its step's place in `_parts`.
        self._decided: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
        self._room = SHARE_OF_MEMORY * memory_limit()
        self._first, self._step = -1, 0
        self._rows = np.zeros(0, int)
        self._before: Columns = {}

    def watch(self, stepper: GameStepper, first: int) -> None:
        """Call it at the start of each round and after each step, with its first episode."""
        env = stepper.env
        if first != self._first:
            self._first, self._step = first, 0
        elif self._room > 0:
            rows, before = self._rows, self._before
            made = {
                f"actions/{agent}": _only(before["acting"][:, column], actions[rows])
                for column, (agent, actions) in enumerate(
                    zip(self._game.agents, stepper.actions, strict=True)
                )
            }
            outcome = {
                key: getattr(env, key)[rows] for key in ("rewards", "terminated", "truncated")
            }
            after = self._seen(
                env, rows, (env.acting[rows] & ~env.terminated[rows]) | env.truncated[rows], "next_"
            )
            place = {"episode": self._first + rows, "step": np.full(len(rows), self._step)}
            for agent, fields in zip(self._game.agents, stepper.decisions(), strict=True):
                for name, values in fields.items():
                    own = self._decided[f"{DECIDED.get(name, name)}/{agent}"]
                    own[len(self._parts["step"])] = values[rows]
                    self._room -= values[rows].nbytes
            for key, array in (place | before | made | outcome | after).items():
                self._parts[key].append(array)
                self._room -= array.nbytes
            self._step += 1
        if self._room <= 0:
            self._parts.clear()
            self._decided.clear()
            return
        stepper.inspect()
        rows = self._rows = np.flatnonzero(stepper.live[: self._episodes - self._first])
        self._before = {"acting": env.acting[rows]} | self._seen(env, rows, env.acting[rows], "")
        for agent, legal in zip(self._game.agents, env.legal, strict=True):
            if legal.shape[1]:
                self._before[f"legal/{agent}"] = legal[rows]

    def write(self, path: Path, episodes: Episodes) -> None:
        if self._room <= 0:
            raise UserError(
                f"The episodes need over {SHARE_OF_MEMORY * memory_limit() / 2**30:,.1f} GB, "
                f"so {path} is not written. Lower episodes."
            )
        for key, known in self._decided.items():
            shape = next(iter(known.values())).shape[1:]
            self._parts[key] = [
                known.pop(place) if place in known else np.full((len(rows), *shape), np.nan, "f4")
                for place, rows in enumerate(self._parts["step"])
            ]
        order = np.concatenate(self._parts["episode"]).argsort(kind="stable")
        arrays: dict[str, Any] = {
            key: np.concatenate(self._parts.pop(key))[order] for key in list(self._parts)
        }
        arrays |= {"agents": self._game.agents, "returns": episodes.returns}
        with files.replacing(path) as draft, draft.open("wb") as file:
            np.savez_compressed(file, lengths=episodes.lengths, **arrays)

    def _seen(self, env: BatchedEnv, rows: np.ndarray, current: np.ndarray, prefix: str) -> Columns:
        seen = {
            f"{prefix}observations/{agent}": _only(
                current[:, column], env.observations[column][rows]
            )
            for column, agent in enumerate(self._game.agents)
        }
        return seen | ({f"{prefix}state": env.state()[rows]} if self._game.state_size else {})


def _only(wanted: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Zeros in place of the rows that hold nothing current."""
    rows[~wanted] = 0
    return rows
