"""Upgrades what an earlier release stored to today's form, as it is read.

No other code knows that there were older forms. Each earlier format has a file here, which takes
it to the next. That file spells out every key that was added since, so an old run never reads one
of today's defaults. The data may be a stranger's, and is checked only after this, so a step may
raise one of `MALFORMED`.
"""

import copy
import json
from collections.abc import Collection
from typing import Any

from marl.checkpoints.migrations import format_1, format_2
from marl.config.validation import flat, merged

STEPS: tuple[Any, ...] = (format_1, format_2)
FORMAT_VERSION = len(STEPS) + 1
MALFORMED = (KeyError, TypeError, AttributeError)
Stored = dict[str, Any]


def manifest(written: Stored) -> Stored:
    """A manifest.json of any format version, in today's."""
    version, written = written["format_version"], copy.deepcopy(written)
    for step in STEPS[version - 1 :]:
        written = merged(copy.deepcopy(step.ADDED_TO_MANIFEST), written)
        step.upgrade_manifest(written)
        for specs in (written["policies"], *written["members"].values()):
            for spec in specs.values():
                _add(spec, step.ADDED_TO_POLICY)
                for seen in filter(None, (spec["observation"], spec["state"])):
                    _add(seen, step.ADDED_TO_INPUT)
    return written | {
        "format_version": FORMAT_VERSION,
        "config": config(written["config"], version),
    }


def config(stored: Stored, version: int) -> Stored:
    """A resolved training config that was stored in format `version`, in today's."""
    stored = copy.deepcopy(stored)
    for step in STEPS[version - 1 :]:
        _add(stored, step.ADDED_TO_CONFIG)
        step.upgrade_config(stored)
    return stored


def config_file(stored: Stored) -> Stored:
    """A run's config.yaml. It names no version, which shows in the keys that it has."""
    keys = flat(stored).keys()
    if not keys >= format_1.ALWAYS_STORED:
        return stored
    later = [n for n, step in enumerate(STEPS, 2) if keys & flat(step.ADDED_TO_CONFIG).keys()]
    return config(stored, max(later, default=1))


def sweep(written: Stored) -> Stored:
    """A sweep.json of any format version, in today's."""
    written = copy.deepcopy(written)
    version = written.setdefault("format_version", None) or format_2.version_of_sweep(written)
    written.setdefault("begun_in", version)
    for step in STEPS[version - 1 :]:
        step.upgrade_sweep(written)
    if version < FORMAT_VERSION:
        then: Stored = {}
        for key, value in written["config"].items():
            for name in reversed(key.split(".")):
                value = {name: value}
            then = merged(then, value)
        written["config"] = comparable(config(then, version))
    return written | {"format_version": FORMAT_VERSION}


def trial(today: Stored, begun_in: int, given: Collection[str], first: Stored) -> Stored:
    """The config that a sweep's trial would have had under the release that began the sweep.

    `today` is what its overrides compose to now, and `given` are their keys. `first` is the
    `comparable` config that the sweep stored.
    """
    then = copy.deepcopy(today)
    for step in reversed(STEPS[begun_in - 1 :]):
        step.undo_defaults(then, given, first)
    return config(then, begun_in)


def comparable(nested: Stored) -> Stored:
    """The form in which a sweep stores a config: the dotted keys that decide what is learned."""
    placement = ("resources", "ray", "run_dir", "trust", "extra", "loggers")
    pairs = flat({name: value for name, value in nested.items() if name not in placement}).items()
    return {k: json.dumps(v) if isinstance(v, list) else v for k, v in pairs if v not in (None, {})}


def _add(stored: Stored, added: Stored) -> None:
    for name, value in added.items():
        if name not in stored:
            stored[name] = copy.deepcopy(value)
        elif isinstance(value, dict) and value:
            _add(stored[name], value)
