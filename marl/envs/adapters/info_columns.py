"""The entries of `info` that `env.info_columns` names, as arrays beside the rewards."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from marl.envs.adapters.info import Counted, Entry

NUMBER = int | float | np.integer | np.floating | np.bool_


class InfoColumns:
    """Follows the infos of a batch of envs. If they are `lasting`, each value counts once.

    Attributes:
        arrays: [B, A] by key, as `BatchedEnv.infos` has them.
    """

    def __init__(self, ids: Sequence[Any], size: int, keys: Sequence[str], lasting: bool) -> None:
        self._ids, self._lasting = ids, lasting
        self.arrays = {key: np.zeros((size, len(ids))) for key in keys}
        self._owed = {key: np.zeros((size, len(ids)), bool) for key in keys}

    def begin_step(self, acting: np.ndarray) -> None:
        for key, values in self.arrays.items():
            values[:] = 0
            self._owed[key] |= acting

    def read(self, row: int, infos: Mapping[Any, Any]) -> list[Entry]:
        """Take what one copy reports. Returns the entries that must not be counted again."""
        counted = []
        for name, values in self.arrays.items():
            for column, agent in enumerate(self._ids):
                holder, key = _find(infos.get(agent), name)
                if holder is None or isinstance(value := holder[key], Counted):
                    continue
                self._owed[name][row, column] = False
                if not self._lasting:
                    plain = value.item() if math.prod(getattr(value, "shape", (0,))) == 1 else value
                    values[row, column] = plain if isinstance(plain, NUMBER) else np.nan
                elif isinstance(value, NUMBER) and isinstance(holder, dict):
                    values[row, column] = value
                    counted.append((holder, key))
                else:
                    # Nothing could show whether an array that stands was written to again.
                    values[row, column] = np.nan
        return counted

    def end_step(self, ending: np.ndarray) -> None:
        """`ending` [B, A] are the agents whose move is over: it is their turn, or they left."""
        for key, owed in self._owed.items():
            self.arrays[key][owed & ending] = np.nan
            owed &= ~ending

    def reset(self, rows: np.ndarray) -> None:
        for owed in self._owed.values():
            owed[rows] = False


def _find(info: Any, name: str) -> tuple[Any, str]:
    """The mapping that holds a name such as "cost" or "outer/inner", or None, and its key there."""
    if not isinstance(info, Mapping):
        return None, name
    if name in info:
        return info, name
    outer, _, inner = name.partition("/")
    return _find(info.get(outer), inner) if inner else (None, name)
