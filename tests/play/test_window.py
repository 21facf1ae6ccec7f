import json
from pathlib import Path

import pygame
import pytest

from marl.playing import ui, window
from marl.playing.session import HumanSession

NOISE = "env.factory=sharing_games:Noise"


@pytest.fixture
def play(cli, monkeypatch):
    """Posts a frame's events ("+up -left") each time the window listens, and then closes it.

    Gives the person's moves, and the result. The last picture shown is `play.screen`.
    """
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(window, "BREAK_SECONDS", 0)
    monkeypatch.setattr(window, "IDLE_FPS", 1000)
    get, step, moves, frames = pygame.event.get, HumanSession.step, [], []

    def listen():
        run.screen = pygame.surfarray.array3d(pygame.display.get_surface())
        if not frames:
            pygame.event.post(pygame.event.Event(pygame.QUIT))
        for word in frames.pop(0).split() if frames else ():
            kind = pygame.KEYDOWN if word[0] == "+" else pygame.KEYUP
            key = pygame.key.key_code(word[1:].replace("_", " "))
            pygame.event.post(pygame.event.Event(kind, key=key))
        return get()

    def record(session, action):
        done = step(session, action)
        moves.append(done.moves.get(session.agent))
        return done

    monkeypatch.setattr(pygame.event, "get", listen)
    monkeypatch.setattr(HumanSession, "step", record)

    def run(script, *words):
        frames[:], moves[:] = script, []
        outcome = cli("play", "seed=0", "fps=1000", *words, "output=result.json")
        assert outcome.status == 0, outcome
        return moves, json.loads(Path("result.json").read_text())

    return run


def test_held_keys_tapped_keys_and_the_latest_of_two(play):
    script = ["", "+left", "", "+up", "-up", "-left", "+right -right", "", "+escape", "", ""]
    moves, result = play(script, "env=simple_adversary", "seat=agent_1")
    assert moves == ["stay", "left", "left", "up", "left", "stay", "right", "stay"]
    assert result["players"] == {"adversary_0": "random", "agent_0": "random"}


def test_atari_combines_keys(play):
    moves, _ = play(["+up", "+space", "+left", "-up -space -left"], "env=boxing")
    assert moves == ["up", "up_fire", "up_left_fire", "noop"]


def test_arrows_push_a_continuous_particle(play):
    moves, _ = play(["", "+right +up"], "env=simple", "env.kwargs.continuous_actions=true")
    assert moves == ["0 0 0 0 0", "0 0 1 0 1"]


def test_a_game_with_no_keys_gets_digits_and_waits_for_one(play):
    words = NOISE, "env.kwargs.kind=board", "env.kwargs.steps=2", "episodes=1"
    moves, result = play(["", "", "+3", "", "+9", "+1"], *words)
    assert moves == ["3", "1"] and result["returns"]["bot_0"] == [4]
    width, height, _ = play.screen.shape
    assert play.screen[width // 2, height // 2].tolist() == [200, 10, 0]


def test_a_vector_with_no_keys_gets_digits_and_pausing_stops_time(play):
    script = ["+0 +1", "+p", "", "+p +left_shift"]
    moves, _ = play(script, NOISE, "env.kwargs.kind=throttle")
    assert moves == ["1 2 0", "-3 0 0"]


def test_no_display_is_a_short_error(refused, monkeypatch):
    monkeypatch.setattr(ui.sys, "platform", "linux")
    for name in ("SDL_VIDEODRIVER", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    assert "no display" in refused("play", "env=simple", "ui=window")
