"""The numbers that a game puts in `info`, as metrics of an episode."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from marl.config.env import Reduction
from marl.envs.plugin import TRAINING_REWARD
from marl.envs.spaces import MASK

# Ends the name of a metric's value in the episode's last report.
FINAL = "/final"
# A game that makes up new keys as it goes must not fill the logs.
MOST_NAMES = 64
# Leaves out NaN and infinity, and hashes and the like, which are no measure of anything.
LARGEST = 1e15


class ZeroIfUnset(np.ndarray):
    """The values of a flag or a sum: an episode that does not have this metric counts as 0."""


class _CountedFloat(float):
    """A number that has been counted. If `info` still holds it, it was not set anew."""


class _CountedInt(int):
    """The same for an integer or a flag."""


@dataclass
class _Tally:
    """What one agent reported under one name, over the steps of an episode."""

    flag: bool = True
    total: float = 0.0
    most: float = -np.inf
    count: int = 0

    def add(self, number: Any) -> None:
        self.flag &= _is_flag(number)
        self.total += float(number)
        self.most = max(self.most, float(number))
        self.count += 1


class InfoMetrics:
    """Follows the infos of a batch of envs, and reduces each episode's to its metrics.

    An agent's numbers are reduced over time, to the last unless `reductions` says otherwise, and
    the metric is their mean over the agents that gave any. An unset flag is false and an unset sum
    is 0, so those are means over all who took part.

    Attributes:
        lasting: An info stays until the game replaces it, as in an `AECEnv`.
        now: How often the batch has been stepped.
    """

    def __init__(
        self, ids: Sequence[Any], size: int, reductions: Mapping[str, Reduction], lasting: bool
    ) -> None:
        self.lasting, self.now = lasting, 0
        self.tallied = {name: how for name, how in reductions.items() if how != "last"}
        self._columns = {agent: column for column, agent in enumerate(ids)}
        self._reports = [_Reports(self) for _ in range(size)]
        self._moves, self._last_alive = np.zeros((2, size, len(ids)), int)
        self._zero_if_unset: set[str] = set()

    def __getitem__(self, row: int) -> "_Reports":
        return self._reports[row]

    def reset(self, row: int) -> None:
        self._reports[row] = _Reports(self)
        self._moves[row] = self._last_alive[row] = 0

    def begin_step(self, acting: np.ndarray, alive: np.ndarray) -> None:
        self.now += 1
        self._moves += acting
        self._last_alive[alive] = self.now

    def metrics(self, rows: np.ndarray, own: Sequence[dict[str, float]]) -> dict[str, np.ndarray]:
        """Of the episodes in some copies, with the plugin's `own` metrics of each laid over."""
        found = [self._of(row) | more for row, more in zip(rows.tolist(), own, strict=True)]
        self._zero_if_unset.update(k for more in own for k, v in more.items() if _is_flag(v))
        names = dict.fromkeys(name for numbers in found for name in numbers)
        metrics = {}
        for name in names | dict.fromkeys(sorted(self._zero_if_unset)):
            zero, base = name in self._zero_if_unset, name.removesuffix(FINAL)
            values = [one.get(name, one.get(base, 0 if zero else np.nan)) for one in found]
            metrics[name] = np.array(values, float).view(ZeroIfUnset if zero else np.ndarray)
        return metrics

    def _of(self, row: int) -> dict[str, float]:
        reports, last_alive = self._reports[row], self._last_alive[row]
        if not reports.latest:
            return {}
        latest: dict[str, dict[Any, tuple[Any, int]]] = {}
        for owner, info in reports.latest.items():
            for name, number, key in _numbers(info):
                if name not in self.tallied and (name in latest or len(latest) < MOST_NAMES):
                    latest.setdefault(name, {})[owner] = number, reports.times[owner][key]
        took_part, found = last_alive > 0, {}
        left_early = (took_part & (last_alive < last_alive.max())).any()
        for name, said in latest.items():
            flag = all(_is_flag(number) for number, _ in said.values())
            values = {owner: float(number) for owner, (number, _) in said.items()}
            found[name] = self._mean(name, values, took_part if flag else None)
            if left_early:
                end = max(time for _, time in said.values())
                values = {owner: values[owner] for owner in said if said[owner][1] == end}
                present = took_part & (last_alive >= end)
                found[name + FINAL] = self._mean(name + FINAL, values, present if flag else None)
        for name, tallies in reports.tallies.items():
            how, flag = self.tallied[name], all(tally.flag for tally in tallies.values())
            values = {}
            for owner, tally in tallies.items():
                moves = self._moves[row, self._columns.get(owner, slice(None))].max()
                steps = max(tally.count, moves) if flag else tally.count
                values[owner] = {"sum": tally.total, "max": tally.most}.get(
                    how, tally.total / steps
                )
            found[name] = self._mean(name, values, took_part if flag or how == "sum" else None)
        return found

    def _mean(self, name: str, values: Mapping[Any, float], among: np.ndarray | None) -> float:
        """The agents in `among` that have no value count as 0, unless it is no agent's to give."""
        count = len(values)
        if among is not None:
            if len(self._zero_if_unset) < 2 * MOST_NAMES:
                self._zero_if_unset.add(name)
            if columns := [self._columns[owner] for owner in values if owner in self._columns]:
                count += int(among.sum() - among[columns].sum())
        return sum(values.values()) / count


class _Reports:
    """The infos of one episode.

    Attributes:
        latest: For each owner, the latest value of each key.
        times: For each owner, when each key was last reported.
        tallies: For each name that is reduced over the steps, each owner's tally.
    """

    def __init__(self, batch: InfoMetrics) -> None:
        self._batch, self._began = batch, batch.now
        self.latest: dict[Any, dict[Any, Any]] = {}
        self.times: dict[Any, dict[Any, int]] = {}
        self.tallies: dict[str, dict[Any, _Tally]] = {}

    def keep(self, owner: Any, info: Any) -> None:
        """`owner` is an agent, or the key of an entry that stands beside the agents' own."""
        batch = self._batch
        entries = info if type(info) is dict or isinstance(info, Mapping) else {owner: info}
        self.latest.setdefault(owner, {}).update(entries)
        self.times.setdefault(owner, {}).update(dict.fromkeys(entries, batch.now))
        if not batch.tallied:
            return
        for name, number, key in list(_numbers(entries)):
            if name not in batch.tallied or isinstance(number, _CountedFloat | _CountedInt):
                continue
            # What reset() reports belongs to no step.
            if batch.now > self._began:
                self.tallies.setdefault(name, {}).setdefault(owner, _Tally()).add(number)
            if batch.lasting and batch.tallied[name] != "max":
                _mark_counted(entries, key, name, number)


def _mark_counted(info: Any, key: Any, name: str, number: Any) -> None:
    if isinstance(info[key], Mapping):
        info = info[key]
        key = next(inner for inner in info if f"{key}/{inner}" == name)
    # An array may be one that the game writes into.
    if isinstance(info, dict) and not isinstance(info[key], np.ndarray):
        whole = not isinstance(number, float | np.floating)
        info[key] = _CountedInt(number) if whole else _CountedFloat(number)


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def _numbers(info: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each number's name and value, and the key of `info` under which it lies."""
    for key, value in info.items():
        if key in (TRAINING_REWARD, MASK):
            continue
        if isinstance(value, np.ndarray) and value.size == 1:
            value = value.item()
        if isinstance(value, int | float | np.integer | np.floating | np.bool_):
            if -LARGEST < value < LARGEST:
                yield f"{prefix}{key}", value, key
        elif isinstance(value, Mapping) and not prefix:
            yield from ((name, number, key) for name, number, _ in _numbers(value, f"{key}/"))
