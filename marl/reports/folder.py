"""The folder of a report's tables and plots, in which the user may keep other files too."""

import contextlib
import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from marl import files
from marl.checkpoints.run_folder import read_file
from marl.errors import UserError

# The SHA-256 of each file that the last report wrote there, by name.
LIST = ".report.json"


class Folder:
    """Replaces and removes only the files that a report wrote, and that nobody has changed.

    `of_a_page` says that it goes with a page that is there already. With no list, it is that
    page's alone.
    """

    def __init__(self, path: Path, of_a_page: bool) -> None:
        self.path = path
        self._adopted = of_a_page and not (path / LIST).exists()
        self._listed: dict[str, str] = {}
        with contextlib.suppress(OSError, ValueError, TypeError, RecursionError):
            self._listed = dict(json.loads(read_file(path, LIST)))

    def require_free(self, names: Iterable[str]) -> None:
        paths = [self.path / name for name in names]
        files.require_no_way_out(self.path, [*paths, self.path / LIST])
        for path in paths:
            files.output_path(str(path), "folder")
            if path.exists() and not (self._adopted or self._is_ours(path)):
                raise UserError(
                    f"{path} is not as a report wrote it, and would be overwritten. "
                    "Move it, or give another folder=."
                )

    def fill(self, contents: Mapping[str, bytes]) -> None:
        earlier = [path for path in self.path.glob("*") if self._is_ours(path)]
        written = {path.name: self._listed[path.name] for path in earlier}
        try:
            for name, content in contents.items():
                with files.replacing(self.path / name) as draft:
                    draft.write_bytes(content)
                written[name] = _digest(content)
        finally:
            files.write_json(self.path / LIST, written)
        for path in earlier:
            if path.name not in contents:
                with files.writing(path):
                    path.unlink()

    def _is_ours(self, path: Path) -> bool:
        listed = path.name in self._listed and path.is_file() and not path.is_symlink()
        with files.writing(path):
            return listed and _digest(path.read_bytes()) == self._listed[path.name]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
