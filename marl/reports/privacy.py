"""A report is passed on, so it holds no folder of the user's and no password."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from marl import files, references
from marl.reports.runs import Run


def without_paths(runs: Sequence[Run]) -> list[Run]:
    """Each path in a config keeps only as many of its last names as tell it from the others."""
    texts = (text for run in runs for text in (*run.config.values(), *run.conditions.values()))
    short = _shortest(path for text in texts for path in files.ABSOLUTE.findall(text))

    def shown(config: Mapping[str, str]) -> dict[str, str]:
        return {
            key: references.stored(files.ABSOLUTE.sub(lambda path: short[path[0]], text))
            for key, text in config.items()
        }

    # Runs that lie far apart are named from the root, or from above the home folder.
    above_home = set(Path(os.path.expanduser("~")).parents)
    far = _shortest(
        run.name
        for run in runs
        if any(folder / run.name == run.path for folder in above_home) and "/" in run.name
    )
    return [
        replace(
            run,
            name=far.get(run.name, run.name),
            config=shown(run.config),
            conditions=shown(run.conditions),
        )
        for run in runs
    ]


def _shortest(paths: Iterable[str]) -> dict[str, str]:
    parts = {path: tuple(filter(None, path.split("/"))) for path in paths}
    endings = Counter(one[at:] for one in set(parts.values()) for at in range(len(one)))
    return {
        path: "/".join(
            next((one[at:] for at in reversed(range(len(one))) if endings[one[at:]] == 1), one)
        )
        for path, one in parts.items()
    }
