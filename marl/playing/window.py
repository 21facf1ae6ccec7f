"""`marl play` in a pygame window: shows the picture, and reads held keys."""

import textwrap

import numpy as np
import pygame

from marl.errors import UserError
from marl.playing.controls import PULL, Controls
from marl.playing.session import HumanSession
from marl.playing.terminal import say
from marl.playing.ui import open_display

# The picture's longer side, and the least width that fits the text.
SIDE, NARROWEST = 640, 560
LINE_HEIGHT, MARGIN, LINES_ABOVE = 24, 12, 2
BACKGROUND, BRIGHT, DIM = "#1c2026", "#f2f4f7", "#a3acb9"
# To read the score, and to find yourself, before an episode starts.
BREAK_SECONDS = 2.0
# How often a window that is waiting looks for keys.
IDLE_FPS = 30


class Window:
    """The window of one session.

    Open it once the env is made: some games shut pygame down when they are closed.
    """

    def __init__(self, session: HumanSession, fps: float | None) -> None:
        self._session, self._controls = session, session.controls[session.agent]
        if not session.hand.keys:
            raise UserError(
                f"{session.game.name} has more actions than there are keys. Add ui=terminal."
            )
        if not open_display():
            raise UserError("There is no display to open a window on. Use ui=browser.")
        pygame.font.init()
        pygame.display.set_caption(f"marl play: {session.game.name}")
        self._font, self._clock = pygame.font.Font(None, 24), pygame.time.Clock()
        self._fps = fps or session.fps
        self._help = textwrap.wrap(_help(self._controls), 66, max_lines=4)
        self._paused = False
        self._screen: pygame.Surface | None = None

    def play(self, episodes: int | None) -> None:
        """Returns after `episodes`, and raises EOFError if the person leaves before that."""
        session = self._session
        while len(session.finished) != episodes:
            session.start()
            self._rest("Get ready")
            while session.live:
                self._capture()
                session.step(self._wait_for_step())
            say(session.ending())
            self._rest("".join(f"You {one}" for one in session.verdicts()[-1:]) or "Game over")

    def close(self) -> None:
        pygame.display.quit()

    def _wait_for_step(self) -> np.ndarray | None:
        """The person's action. A game with no action for doing nothing waits for a key."""
        session, controls = self._session, self._controls
        self._draw("")
        self._clock.tick(self._fps)
        while True:
            self._listen()
            action = session.hand.action()
            if not self._paused and not session.my_turn:
                return None
            if not self._paused and action is not None and controls.allows(action, session.legal):
                return action
            self._draw("Paused" if self._paused else "Your move")
            self._clock.tick(IDLE_FPS)

    def _rest(self, status: str) -> None:
        self._capture()
        for _ in range(round(BREAK_SECONDS * IDLE_FPS)):
            self._draw(status)
            self._listen()
            self._clock.tick(IDLE_FPS)
        # Taps in the break are no moves.
        self._session.hand.action()

    def _listen(self) -> None:
        hand = self._session.hand
        for event in pygame.event.get():
            if event.type == pygame.QUIT:
                raise EOFError
            if event.type not in (pygame.KEYDOWN, pygame.KEYUP):
                continue
            # The number pad's keys are named [1], [2] and so on.
            key = pygame.key.name(event.key).strip("[]").replace("right shift", PULL)
            if event.type == pygame.KEYUP:
                hand.release(key)
            elif key in hand.keys:
                hand.press(key)
            elif key in ("q", "escape"):
                raise EOFError
            elif key == "p":
                self._paused = not self._paused

    def _capture(self) -> None:
        frame = self._session.picture()
        picture = pygame.surfarray.make_surface(frame.swapaxes(0, 1))
        zoom = SIDE / max(frame.shape[:2])
        # A whole number keeps an emulator's pixels sharp.
        if zoom >= 1:
            self._picture = pygame.transform.scale_by(picture, round(zoom))
        else:
            self._picture = pygame.transform.smoothscale_by(picture, zoom)

    def _draw(self, status: str) -> None:
        session, top = self._session, LINES_ABOVE * LINE_HEIGHT + 2 * MARGIN
        width, height = self._picture.get_size()
        below = top + height + MARGIN
        if self._screen is None:
            size = max(width, NARROWEST), below + len(self._help) * LINE_HEIGHT + MARGIN
            self._screen = pygame.display.set_mode(size)
        screen = self._screen
        screen.fill(BACKGROUND)
        screen.blit(self._picture, ((screen.get_width() - width) // 2, top))
        standing = f" After {session.standing()}." if session.finished else ""
        self._write(MARGIN, [f"Score: {session.score()}"], BRIGHT)
        self._write(MARGIN + LINE_HEIGHT, [f"You are {session.agent}.{standing}"], DIM)
        self._write(below, self._help, DIM)
        if status:
            banner = self._font.render(f"  {status}  ", True, BACKGROUND, "#ffd25a")
            screen.blit(banner, banner.get_rect(midtop=(screen.get_width() // 2, top + MARGIN)))
        pygame.display.flip()

    def _write(self, top: int, lines: list[str], colour: str) -> None:
        assert self._screen is not None
        for index, line in enumerate(lines):
            text = self._font.render(line, True, colour)
            self._screen.blit(text, (MARGIN, top + index * LINE_HEIGHT))


def _help(controls: Controls) -> str:
    meanings = []
    for held, index in controls.held_keys().items():
        name = controls.names[index]
        if len(held) != 1:
            continue
        if name == held[0] or (controls.keys and name.isdigit()):
            meanings.append(held[0])
        else:
            kind = "part " if controls.codec.shape else "action " if name.isdigit() else ""
            meanings.append(f"{held[0]} ({kind}{name})")
    pull = " Shift reverses them." if (controls.codec.low < 0).any() else ""
    return f"Esc leaves, P pauses. Keys: {', '.join(meanings)}.{pull}"
