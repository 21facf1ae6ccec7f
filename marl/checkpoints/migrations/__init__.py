"""Upgrades what an earlier release stored to today's form, as it is read.

No other code knows that there were older forms. Each earlier format has a file here, which takes
it to the next. That file spells out every key that was added since, so an old run never reads one
of today's defaults. The data may be a stranger's, and is checked only after this, so a step may
raise one of `MALFORMED`.
"""

import contextlib
import copy
import json
from collections.abc import Collection
from typing import Any

from marl import registry
from marl.checkpoints.migrations import format_1, format_2
from marl.config.validation import flat, nested
from marl.errors import UserError

STEPS: tuple[Any, ...] = (format_1, format_2)
FORMAT_VERSION = len(STEPS) + 1
MALFORMED = (KeyError, TypeError, AttributeError, ValueError)
Stored = dict[str, Any]


def require_not_newer(written: Stored, what: str) -> None:
    if isinstance(version := written.get("format_version"), int) and version > FORMAT_VERSION:
        raise UserError(
            f"{what} has format version {version}, which is newer than this marl's "
            f"{FORMAT_VERSION}. Upgrade {registry.DISTRIBUTION}."
        )


def manifest(written: Stored) -> Stored:
    """A manifest.json of any format version, in today's."""
    version, written = written["format_version"], copy.deepcopy(written)
    for step in _steps(version):
        _add(written, step.ADDED_TO_MANIFEST)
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


def arrays(stored: Stored, stem: str, upgraded: Any) -> Stored:
    """The arrays of one of a checkpoint's files, given its `Manifest`.

    Until format 3, Q networks did not hold their unit. The run's config has it for its own.
    """
    import numpy as np

    unit = 0.0
    with contextlib.suppress(ArithmeticError, *MALFORMED):
        algorithm = upgraded.config["algorithm"]
        usual = algorithm.get("reward_scale", 1)
        scales = {usual, *(one.get("reward_scale", usual) for one in algorithm["groups"].values())}
        unit = 1 / usual if len(scales) == 1 else 0.0
    specs = upgraded.policies
    if stem == "members":
        members = enumerate(upgraded.members.values())
        unit, specs = 0.0, {f"{i}/{name}": one for i, own in members for name, one in own.items()}
    networks = [name for name, spec in specs.items() if spec.head == "q"]
    if stem not in ("policies", "members"):
        # Target networks are whole copies.
        networks = [key.rpartition("/")[0] for key in stored if key.endswith("/exploration")]
    return {f"{name}/value_unit": np.array(unit, np.float32) for name in networks} | stored


def config(stored: Stored, version: int) -> Stored:
    """A resolved training config that was stored in format `version`, in today's."""
    stored = copy.deepcopy(stored)
    for step in _steps(version):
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
    version = written.get("format_version") or format_2.version_of_sweep(written)
    written.setdefault("begun_in", version)
    for step in _steps(version):
        step.upgrade_sweep(written)
    if version < FORMAT_VERSION:
        written["config"] = comparable(config(nested(written["config"].items()), version))
    return written | {"format_version": FORMAT_VERSION}


def trial(today: Stored, begun_in: int, given: Collection[str], first: Stored) -> Stored:
    """The config that a sweep's trial would have had under the release that began the sweep.

    `today` is what its overrides compose to now, and `given` are their keys. `first` is the
    `comparable` config that the sweep stored.
    """
    then = copy.deepcopy(today)
    for step in reversed(_steps(begun_in)):
        step.undo_defaults(then, given, first)
    return config(then, begun_in)


def comparable(whole: Stored) -> Stored:
    """The form in which a sweep stores a config: the dotted keys that decide what is learned."""
    placement = ("resources", "ray", "run_dir", "trust", "extra", "loggers")
    pairs = flat({name: value for name, value in whole.items() if name not in placement}).items()
    return {k: json.dumps(v) if isinstance(v, list) else v for k, v in pairs if v not in (None, {})}


def is_stored_as(today: Stored, stored: Stored, begun_in: int) -> bool:
    """Whether two `comparable` configs differ at most in how an earlier release spelt values."""
    return stored == (format_2.respell(today) if begun_in <= 2 else today)


def _steps(version: int) -> tuple[Any, ...]:
    if version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(version)
    return STEPS[version - 1 :]


def _add(stored: Stored, added: Stored) -> None:
    for name, value in added.items():
        if name not in stored:
            stored[name] = copy.deepcopy(value)
        elif isinstance(value, dict) and value:
            _add(stored[name], value)
