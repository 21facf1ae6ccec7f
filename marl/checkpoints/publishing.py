"""`python -m marl.checkpoints.publishing CHECKPOINT FOLDER` makes a small copy that only plays.

It is how a policy gets into experiments/trained. The copy has no optimiser and none of the user's
paths. It has past snapshots only for PSRO, which plays their mixture.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from marl import files, references
from marl.checkpoints import finding, reading, writing
from marl.checkpoints.format import Contents, Population
from marl.errors import UserError, notice

TRAINING_ONLY = ("teacher", "callbacks", "loggers", "extra", "variables", "ray", "trust")
USAGE = "python -m marl.checkpoints.publishing CHECKPOINT FOLDER [trust=true]"


def publish(reference: str, folder: Path, trust: bool = False) -> None:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise UserError(f"{folder} is not an empty folder. Choose another.")
    files.output_path(str(folder / finding.MANIFEST), "FOLDER")
    contents = reading.read(finding.find(reference), trust)
    record = contents.record
    config = {key: value for key, value in record.config.items() if key not in TRAINING_ONLY}
    config |= {"run_dir": None, "warm_start": None}
    # These name the runs that filled some seats. What plays is in the checkpoint itself.
    config["players"] = references.each_text(config.get("players", {}), _name_of_run)
    against = references.each_text(config.get("evaluation", {}).get("against"), _name_of_run)
    config["evaluation"] = config.get("evaluation", {}) | {"against": against}
    config["evaluation"].pop("tasks", None)
    config["competition"] = config["competition"] | {"runs": None, "held_out_runs": None}
    mixes = bool(record.population.payoffs)
    population = record.population if mixes else Population()
    record = replace(record, config=config, rivals=[], teacher=[], tasks={}, population=population)
    copy = Contents(record, contents.policies, contents.members if mixes else {})
    writing.write(folder, copy, {}, _without_folders)


def _name_of_run(text: str) -> str:
    return text.rstrip("/").rpartition("/")[2]


def _without_folders(manifest: dict[str, Any]) -> dict[str, Any]:
    def shorten(text: str) -> str:
        if (short := files.without_folders(text)) != text:
            notice(f"The copy has {short} for {text}. Whoever plays it needs that in their folder.")
        return short

    shortened: dict[str, Any] = references.each_text(manifest, shorten)
    return shortened


def main(words: Sequence[str]) -> int:
    places = [word for word in words if word != "trust=true"]
    try:
        if len(places) != 2:
            raise UserError(f"Give a checkpoint and a new folder: {USAGE}")
        publish(places[0], Path(places[1]).expanduser(), trust="trust=true" in words)
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
