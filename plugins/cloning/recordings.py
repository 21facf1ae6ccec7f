"""Reads the files of `marl evaluate record=`, and holds them against the game."""

import contextlib
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from marl import GameSpec, UserError

Arrays = dict[str, np.ndarray]
# Joining the files takes a second copy.
SHARE_OF_MEMORY = 0.4
RECORD = "Write one with marl evaluate checkpoint=RUN record=FILE.npz."


def check_files(files: Sequence[str], game: GameSpec) -> None:
    """Refuse what can be told without reading the steps."""
    if not files:
        raise UserError(f"bc learns from algorithm.data=FILE.npz, and none is given. {RECORD}")
    size = 0
    for name in files:
        with _opened(name) as file:
            if (agents := tuple(file["agents"].tolist())) != game.agents:
                raise _misfit(name, game, f"its agents are {', '.join(map(str, agents)):.100}")
            size += sum(file.zip.getinfo(f"{key}.npy").file_size for key in _layout(game))
    if size > (room := SHARE_OF_MEMORY * psutil.virtual_memory().total):
        raise UserError(
            f"algorithm.data holds {size / 2**30:,.1f} GB, over the {room / 2**30:,.1f} that fit "
            "in memory. Give fewer files, or record fewer episodes."
        )


def read(files: Sequence[str], game: GameSpec) -> Arrays:
    """The episodes of all the files, end to end, under the names that they have there."""
    each = [_read_one(name, game) for name in files]
    return {key: np.concatenate([one.pop(key) for one in each]) for key in list(each[0])}


def _read_one(name: str, game: GameSpec) -> Arrays:
    with _opened(name) as file:
        lengths = file["lengths"].astype(int, casting="same_kind")
        if lengths.ndim != 1 or not len(lengths) or lengths.min() < 1:
            raise _misfit(name, game, "it has no episodes, or an empty one")
        arrays = {"lengths": lengths}
        for key, (row, dtype) in _layout(game).items():
            array, shape = file[key], (int(lengths.sum()), *row)
            if array.shape != shape or not np.can_cast(array.dtype, dtype, "same_kind"):
                found = f"{array.dtype} {list(array.shape)}, and not {dtype} {list(shape)}"
                raise _misfit(name, game, f"{key} is {found}")
            arrays[key] = array.astype(dtype, copy=False)
            if not np.isfinite(arrays[key]).all():
                raise UserError(f"{name} has NaN or infinity in {key}. Record it again.")
    for column, (agent, codec) in enumerate(game.action_codecs.items()):
        moved, parts = arrays["acting"][:, column], len(codec.choices)
        actions = arrays[f"actions/{agent}"].reshape(len(moved), -1)[moved]
        chosen, numbers = actions[:, :parts].astype(int), actions[:, parts:]
        fits = ((chosen >= 0) & (chosen < codec.choices)).all()
        if fits and parts:
            places = chosen + np.cumsum((0, *codec.choices[:-1]))
            fits = np.take_along_axis(arrays[f"legal/{agent}"][moved], places, axis=1).all()
        if not (fits and ((numbers >= codec.low) & (numbers <= codec.high)).all()):
            raise _misfit(name, game, f"{agent} makes a move that is masked or out of range")
    return arrays


def _layout(game: GameSpec) -> dict[str, tuple[tuple[int, ...], np.dtype[Any]]]:
    """The shape and the type of one step of each array that is read."""
    flags, each = np.dtype(bool), (len(game.agents),)
    layout: dict[str, Any] = dict.fromkeys(("acting", "terminated", "truncated"), (each, flags))
    layout["rewards"] = each, np.dtype(float)
    for agent in game.agents:
        seen, done = game.observation_codecs[agent], game.action_codecs[agent]
        layout[f"observations/{agent}"] = seen.shape, np.dtype(seen.dtype)
        layout[f"next_observations/{agent}"] = seen.shape, np.dtype(seen.dtype)
        layout[f"actions/{agent}"] = done.shape, done.dtype
        if done.choices:
            layout[f"legal/{agent}"] = (sum(done.choices),), flags
    return layout


@contextlib.contextmanager
def _opened(name: str) -> Iterator[Any]:
    path = Path(name).expanduser()
    if not path.is_file():
        raise UserError(f"algorithm.data names {name}, and {path.absolute()} is no file. {RECORD}")
    try:
        with np.lib.npyio.NpzFile(path.open("rb"), own_fid=True) as file:
            yield file
    except (
        OSError,
        EOFError,
        KeyError,
        RuntimeError,
        TypeError,
        ValueError,
        zipfile.BadZipFile,
        zlib.error,
    ) as e:
        raise UserError(f"{name} is no recording of this game ({e!s:.100}). {RECORD}") from None


def _misfit(name: str, game: GameSpec, cause: str) -> UserError:
    return UserError(
        f"{name} does not fit {game.name}: {cause}.\n"
        "Use the env and the arguments that it was recorded with."
    )
