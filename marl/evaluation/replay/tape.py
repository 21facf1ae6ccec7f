"""One episode as a page holds it: compressed in chunks, which the page opens one at a time."""

import base64
import io
import json
import math
import zlib
from collections import defaultdict
from typing import Any

import numpy as np
from PIL import Image

from marl.envs.spec import GameSpec
from marl.evaluation.replay.followed import followed
from marl.models.spec import Objective
from marl.rollouts.stepper import GameStepper

# A chunk has this many steps, or fewer if their observations take more than these bytes.
CHUNK_STEPS, CHUNK_BYTES = 64, 4 * 2**20
# For a policy that does not say what its values count, and for a script.
PLAIN_RETURN = Objective(1.0, "own", False)
Data = dict[str, Any]


class Tape:
    """Records the episode in one copy. Once its chunks take `room` bytes it keeps only rewards.

    Attributes:
        returns: [A], the raw returns so far.
        size: About how many bytes the whole of it would take in a page.
    """

    def __init__(self, game: GameSpec, row: int, room: int) -> None:
        self._game, self._row, self._room = game, row, room
        codecs = game.observation_codecs.values()
        seen = sum(math.prod(codec.shape) * codec.dtype.itemsize for codec in codecs)
        self._chunk_steps = max(1, min(CHUNK_STEPS, CHUNK_BYTES // seen))
        self.returns, self.size, self.length = np.zeros(len(game.agents)), 0, 0
        self._tracks: dict[str, list[np.ndarray]] = defaultdict(list)
        self._chunks: list[Data] = []
        self._pictures: list[bytes] = []
        self._moves: list[dict[tuple[int, str], np.ndarray]] = []

    @property
    def full(self) -> bool:
        return self.size > self._room

    def before_step(self, stepper: GameStepper, picture: Image.Image | None) -> None:
        """Also for the position in which the episode ends."""
        env, row = stepper.env, self._row
        self._tracks["acting"].append(env.acting[row].copy())
        self._tracks["alive"].append(env.alive[row].copy())
        if len(self._moves) == self._chunk_steps:
            self._close_chunk()
        if not self.full:
            self._pictures.append(b"" if picture is None else _webp(picture))
            self._moves.append({})
            for column in np.flatnonzero(env.acting[row]).tolist():
                seen = env.observations[column][row]
                # Plane by plane, a stack of frames compresses to the one that is new.
                seen = np.moveaxis(seen, -1, 0) if seen.ndim == 3 else seen
                self._moves[-1][column, "observation"] = seen.copy()
                self._moves[-1][column, "legal"] = env.legal[column][row].copy()

    def after_step(self, stepper: GameStepper, decisions: list[dict[str, np.ndarray]]) -> None:
        env, row = stepper.env, self._row
        self.returns, self.length = self.returns + env.rewards[row], self.length + 1
        values = [own["value"][row] if "value" in own else np.nan for own in decisions]
        self._tracks["value"].append(np.array(values, np.float32))
        for name in ("rewards", "training_rewards", "terminated", "truncated"):
            self._tracks[name].append(getattr(env, name)[row].copy())
        for column in () if self.full else np.flatnonzero(self._tracks["acting"][-1]).tolist():
            made = decisions[column] | {"action": stepper.actions[column]}
            self._moves[-1] |= {(column, k): v[row].copy() for k, v in made.items() if k != "value"}

    def finish(self) -> None:
        self._close_chunk()
        self._arrays = {name: np.array(rows[: self.length]) for name, rows in self._tracks.items()}
        self._tracks.clear()

    def data(self, objectives: list[Objective | None], room: int) -> Data:
        """With as many of its first steps as fit in `room` bytes."""
        game, arrays = self._game, self._arrays
        teams = {a: [*map(game.agents.index, team)] for team in game.teams.values() for a in team}
        learned, left = arrays["training_rewards"], arrays["terminated"] | arrays["truncated"]
        returns = [
            followed(
                objective or PLAIN_RETURN,
                column,
                teams[agent],
                rewards=learned if objective else arrays["rewards"],
                acting=arrays["acting"],
                alive=arrays["alive"],
                left=left,
            )
            for column, (agent, objective) in enumerate(zip(game.agents, objectives, strict=True))
        ]
        tracks = {name: arrays[name] for name in ("acting", "alive", "rewards", "value")}
        tracks["followed"] = np.stack(returns, axis=1)

        def packed(chunks: int) -> Data:
            steps = chunks * self._chunk_steps
            return {name: [_kind(one), _deflated(one[:steps])] for name, one in tracks.items()}

        room -= size_of(packed(len(self._chunks)))
        kept = int((np.cumsum([*map(size_of, self._chunks)]) <= room).sum())
        return {
            "length": self.length,
            "positions": min(self.length + 1, kept * self._chunk_steps),
            "returns": self.returns.tolist(),
            "shaped": (learned != arrays["rewards"]).any(0).tolist(),
            "truncated": arrays["truncated"].any(0).tolist(),
            "chunkSteps": self._chunk_steps,
            "tracks": packed(kept),
            "chunks": self._chunks[:kept],
        }

    def _close_chunk(self) -> None:
        if not self._moves:
            return
        # Agents often see one screen, and a picture often stays as it is.
        blobs: dict[str, int] = {}
        agents: list[Data] = [{} for _ in self._game.agents]
        for (column, name), one in {k: v for step in self._moves for k, v in step.items()}.items():
            whole = np.array([step.get((column, name), np.zeros_like(one)) for step in self._moves])
            agents[column][name] = [_kind(whole), blobs.setdefault(_deflated(whole), len(blobs))]
        pictures = [blobs.setdefault(_text(one), len(blobs)) for one in self._pictures]
        self._chunks.append({"agents": agents, "pictures": pictures, "blobs": list(blobs)})
        self.size += size_of(self._chunks[-1])
        self._moves, self._pictures = [], []


def size_of(data: Any) -> int:
    return len(json.dumps(data))


def _kind(array: np.ndarray) -> str:
    """The nearest type that a browser reads."""
    return {"bool": "u1", "uint8": "u1", "float32": "f4"}.get(array.dtype.name, "f8")


def _deflated(array: np.ndarray) -> str:
    return _text(zlib.compress(array.astype(f"<{_kind(array)}").tobytes()))


def _webp(picture: Image.Image) -> bytes:
    """A picture of few colours, such as Atari's, is smallest when nothing is lost."""
    out, flat = io.BytesIO(), picture.getcolors(64) is not None
    picture.save(out, "WEBP", lossless=flat, quality=20 if flat else 85, method=1)
    return out.getvalue()


def _text(content: bytes) -> str:
    return base64.b64encode(content).decode()
