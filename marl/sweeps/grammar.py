"""Hydra's sweep grammar, read into a `Space`."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

from hydra.core.override_parser.types import Glob, IntervalSweep, Override, RangeSweep
from hydra.errors import HydraException

from marl.composition import command_line, defaults
from marl.composition.loader import SECTIONS, TEXTS, Loader, read_override
from marl.composition.sources import GROUPS
from marl.config import overrides, validation
from marl.config.training import TrainConfig
from marl.errors import UserError
from marl.sweeps.settings import MAX_TRIALS
from marl.sweeps.space import Interval, Space

FUNCTION = re.compile(r"(interval|range|choice|tag|glob|sort|shuffle|int|float)\(")
RANGE = re.compile(r"(?:sort|shuffle)\(.*?(range\([^)]*\))")


def read_space(words: Sequence[str]) -> Space:
    """An interval is over whole numbers only if it says so: see `with_whole_numbers`."""
    line = command_line.parse(words)
    space, words = Space(command_line.config_flags(line)), line.overrides
    for word in words:
        key, override = overrides.key_of(word), _parse(word)
        own = key.split(".")[0] not in (*SECTIONS, *GROUPS)
        if own and word.startswith("+") and override.is_sweep_override():
            space.fixed.append(f"++{key}=null")
        if not override.is_sweep_override():
            space.fixed.append(word)
        elif [overrides.key_of(other) for other in words].count(key) > 1:
            raise UserError(f"{key} is swept, and given again. Give it once.")
        elif isinstance(value := override.value(), IntervalSweep):
            space.intervals[key] = _interval(word, value)
        else:
            space.lists[key] = _texts(word, override, lambda key: Loader(line).options(key, words))
    return space


def with_whole_numbers(space: Space, compose: Callable[[list[str]], TrainConfig]) -> Space:
    """Hydra's intervals hold floats. One over a count, such as algorithm.epochs, should not."""
    if not space.intervals:
        return space
    config = validation.flat(asdict(compose(space.words(space.probes()[0]))))
    counts = {
        key: replace(one, whole=True)
        for key, one in space.intervals.items()
        if type(config.get(key)) is int and float(one.high).is_integer()
    }
    return replace(space, intervals=space.intervals | counts)


def written_as_sweep(value: Any, key: str) -> str:
    """A Python value as an override's text: a list holds the values to try, and text is as typed.

    A flat list is one value for a setting that is itself a list, such as model.hidden.
    """
    if isinstance(value, str) and ("," in value or FUNCTION.match(value)) and key != "run_dir":
        return value
    value = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(value, list | tuple | range):
        return overrides.written(value, key)
    if key in defaults.list_keys() and not any(isinstance(one, list | tuple) for one in value):
        return overrides.written(value, key)
    return ",".join(overrides.written(one, key) for one in value)


def _parse(word: str) -> Override:
    key, _, value = word.partition("=")
    if inner := RANGE.search(value):
        # Its size is checked before anything makes a list of it.
        _texts(word, _parse(f"{key}={inner[1]}"), list)
    if not FUNCTION.match(value) or overrides.key_of(word) in TEXTS:
        return read_override(word, sweeping=True)
    try:
        return overrides.PARSER.parse_overrides([word])[0]
    except HydraException:
        raise UserError(
            f"Cannot read {word!r}. Write a,b or range(START,STOP,STEP) or interval(LOW,HIGH) or "
            "tag(log,interval(LOW,HIGH)), in quotes for the shell."
        ) from None


def _interval(word: str, sweep: Any) -> Interval:
    low, high, log = sweep.start, sweep.end, "log" in sweep.tags
    if sweep.tags - {"log"}:
        raise UserError(f"{word} has a tag that means nothing here. The only one is log.")
    if not (low < high and math.isfinite(high - low)) or (log and low <= 0):
        raise UserError(
            f"{word} holds no values. Give two finite ends, the lower first, above 0 for log."
        )
    return Interval(low, high, log, isinstance(low, int))


def _texts(word: str, override: Override, options: Callable[[str], list[str]]) -> list[str]:
    key, value = override.key_or_group, override.value()
    if isinstance(value, RangeSweep):
        count = ((value.stop or 0) - (value.start or 0)) / value.step if value.step else math.inf
        if not count <= MAX_TRIALS:
            raise UserError(f"{word} has over {MAX_TRIALS:,} values. Give it a longer step.")
    if isinstance(value, Glob):
        if key not in GROUPS:
            raise UserError(f"{word}: glob() is for {', '.join(GROUPS)}. List the values.")
        texts = value.filter(options(key))
    else:
        texts = list(dict.fromkeys(override.sweep_string_iterator()))
    if not texts:
        raise UserError(f"{word} holds no values. Give at least one.")
    return texts
