"""Records an episode with no display, as a GIF or an MP4."""

import copy
import io
import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from marl import files
from marl.envs.batched import BatchedEnv
from marl.envs.game import Game
from marl.errors import GameError, UserError, notice
from marl.players.seating import describe
from marl.rollouts.episode_runner import EvaluationRequest, play_round
from marl.rollouts.stepper import GameStepper

MAX_FRAMES = 1500
LONGEST_SIDE, NARROWEST = 480, 320
# With more agents than this, the caption lists teams.
MOST_LINES = 6
FONT_SIZE, LINE_HEIGHT, MARGIN = 13, 17, 6
INK, PAPER = "#f2f2f2", "#1b1f24"


@dataclass(frozen=True)
class Clip:
    """An episode as pictures, which get their captions only as they are written.

    Attributes:
        seats: For each line of the caption, an agent or a team and who plays it.
        returns: For each picture, the return of each of those so far.
    """

    pictures: list[Image.Image]
    seats: list[str]
    returns: list[list[float]]
    rate: float

    @property
    def size(self) -> tuple[int, int]:
        """A frame's, with the even sides that a video's usual pixel format needs."""
        width, height = self._picture_size
        height += LINE_HEIGHT * (1 + len(self.seats)) + 2 * MARGIN
        return max(width + width % 2, NARROWEST), height + height % 2

    def frames(self) -> Iterator[Image.Image]:
        (width, _), (inner, top) = self.size, self._picture_size
        blank = Image.new("RGB", self.size, PAPER)
        draw, font = ImageDraw.Draw(blank), _font()
        lines = [top + MARGIN + LINE_HEIGHT * line for line in range(1 + len(self.seats))]
        draw.text((width - MARGIN, lines[0]), "return", INK, font, "ra")
        for y, seat in zip(lines[1:], self.seats, strict=True):
            draw.text((MARGIN, y), _fitted(seat, width - 6 * FONT_SIZE), INK, font)
        for step, (picture, returns) in enumerate(zip(self.pictures, self.returns, strict=True)):
            frame = blank.copy()
            shown = picture.resize((inner, top), Image.Resampling.NEAREST)
            frame.paste(shown, ((width - inner) // 2, 0))
            draw = ImageDraw.Draw(frame)
            draw.text((MARGIN, lines[0]), f"step {step:,}", INK, font)
            for y, value in zip(lines[1:], returns, strict=True):
                text = f"{value:z.2f}" if abs(value) < 1e4 else f"{value:.3g}"
                draw.text((width - MARGIN, y), text, INK, font, "ra")
            yield frame

    @property
    def _picture_size(self) -> tuple[int, int]:
        """A small picture is enlarged, as a video keeps colour only for every second pixel."""
        width, height = self.pictures[0].size
        zoom = max(1, LONGEST_SIDE // max(width, height))
        return zoom * width, zoom * height


def record(game: Game, request: EvaluationRequest, max_frames: int = MAX_FRAMES) -> Clip:
    """One episode on the reference env, or its first `max_frames` steps.

    Whatever goes wrong in the game is a `UserError`, so that a caller can do without the video.
    """
    spec = game.spec
    # A clip is passed on, in a report or to a tracker, so it names no folder of the user's.
    players = {
        agent: " or ".join(map(files.without_folders, who.split(" or ")))
        for agent, who in describe(spec, request.seating).items()
    }
    few = len(spec.agents) <= MOST_LINES
    lines = [(a, (a,)) for a in spec.agents] if few else list(spec.teams.items())[:MOST_LINES]
    columns = [[spec.agents.index(agent) for agent in agents] for _, agents in lines]
    pictures: list[Image.Image] = []
    returns: list[list[float]] = []
    totals = np.zeros(len(spec.agents))

    def watch(stepper: GameStepper) -> bool:
        totals[:] += stepper.env.rewards[0] if pictures else 0
        returns.append([float(totals[own].mean()) for own in columns])
        pictures.append(picture(game, stepper.env, 0))
        return len(pictures) < max_frames

    try:
        with closing(drawing_batch(game, 1, np.random.default_rng(0))) as batch:
            finished = play_round(batch, request, 0, 1, watch)
    except GameError as error:
        raise UserError(f"{game.name} cannot be filmed, as it raised: {cause(error)}") from None
    if not len(finished) and max_frames == MAX_FRAMES:
        notice(f"The video shows the first {MAX_FRAMES:,} steps of its episode.")
    seats = [
        f"{name}: {', '.join(dict.fromkeys(players[agent] for agent in agents))}"
        for name, agents in lines
    ]
    return Clip(pictures, seats, returns, min(batch.render_fps, 30))


def gif(clip: Clip) -> bytes:
    out = io.BytesIO()
    rest = clip.frames()
    next(rest).save(
        out, "GIF", save_all=True, append_images=rest, duration=1000 / clip.rate, loop=0
    )
    return out.getvalue()


def write(path: Path, clip: Clip) -> None:
    with files.replacing(path) as draft:
        draft.write_bytes(gif(clip) if path.suffix.lower() == ".gif" else _mp4(clip))


def _mp4(clip: Clip) -> bytes:
    import av

    out = io.BytesIO()
    with av.open(out, "w", format="mp4") as container:
        stream = container.add_stream("h264", rate=max(1, round(clip.rate)))
        stream.width, stream.height = clip.size
        stream.pix_fmt = "yuv420p"
        for frame in clip.frames():
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())
    return out.getvalue()


def cause(error: GameError) -> str:
    return " ".join(str(error).splitlines()[-2:-1] or [str(error)])


def drawing_batch(game: Game, size: int, rng: np.random.Generator) -> BatchedEnv:
    """Reference envs that draw with no display."""
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    untouched = copy.deepcopy(rng)
    try:
        return game.reference(size, rng, render_mode="rgb_array")
    except UserError:
        # It has no such mode, and its render() may not need one.
        return game.reference(size, untouched)


def picture(game: Game, env: BatchedEnv, row: int) -> Image.Image:
    array = np.asarray(env.render(row))
    if not array.size or array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise UserError(
            f"{game.name} cannot be filmed, as it draws no picture. Leave out the video, or make "
            "its render() return an array, with render_mode=rgb_array if it takes a mode."
        )
    if array.dtype.kind in "fb" and array.max() <= 1:
        array = array * 255
    channels = np.atleast_3d(array.clip(0, 255).astype(np.uint8))[:, :, :3]
    image = Image.fromarray(np.broadcast_to(channels, (*channels.shape[:2], 3)).copy())
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return image


@cache
def _font() -> Any:
    return ImageFont.load_default(FONT_SIZE)


def _fitted(line: str, width: int) -> str:
    """A long line loses the start of its player, since paths differ at their end."""
    seat, colon, player = " ".join(line.split()).partition(": ")
    player, dots = player[-200:], ""
    while player and _font().getlength(seat + colon + dots + player) > width:
        player, dots = player[1:], "..."
    return seat + colon + dots + player
