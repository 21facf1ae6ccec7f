"""The emulator as one Gymnasium env, which SuperSuit can wrap once for all agents."""

import ctypes
from collections import deque
from functools import reduce
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from multi_agent_ale_py.ale_python_interface import ale_lib

from marl_plugins.atari.settings import Preprocessing

NOOP = 0
# Seeding the emulator means loading the ROM again, which takes as long as a thousand frames.
# Only these play differently for it.
SEEDED_ROMS = ("combat", "ice_hockey", "maze_craze", "space_war")


class Console(gymnasium.Env[np.ndarray, Any]):
    """The emulator as a Gymnasium env whose step is `frame_skip` frames.

    It shows the brightest of the last `max_frames`, and reads the screen only in those.
    Actions are the emulator's codes. They and the rewards have an entry for each player.

    Attributes:
        frame: The frames played since the no-op start.
        screens: The last `max_frames` screens, the newest last.
        playing: Which players have not lost their last life.
    """

    def __init__(self, upstream: Any, settings: Preprocessing) -> None:
        self.ale = upstream.ale
        self.observation_space = upstream.observation_space(upstream.possible_agents[0])
        self.action_space = gymnasium.spaces.MultiDiscrete([18] * upstream.num_players)
        self.frame = 0
        self.playing = [True] * upstream.num_players
        self._upstream, self._settings = upstream, settings
        self._copy_out, self._shape = {
            "ram": (ale_lib.getRAM, (self.ale.getRAMSize(),)),
            "rgb_image": (ale_lib.getScreenRGB, self.ale.getScreenRGB().shape),
            "grayscale_image": (ale_lib.getScreenGrayscale, self.ale.getScreenGrayscale().shape),
        }[upstream.obs_type]
        self._frames_used = 1 if upstream.obs_type == "ram" else settings.max_frames
        # The emulator's Python methods convert arrays in every call, which slows a frame by a
        # quarter. Its C functions fill these, which have room for four players.
        self._held, self._paid, self._lives = ((ctypes.c_int * 4)() for _ in range(3))
        self._before: np.ndarray | None = None
        self._fresh = upstream.clone_full_state()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if Path(self._upstream.rom_path).stem in SEEDED_ROMS:
            self._upstream.reset(seed=int(self.np_random.integers(1, 2**31)))
        else:
            # Some memory outlasts the reset switch, and no episode may depend on the one before.
            self._upstream.restore_full_state(self._fresh)
            self.ale.reset_game()
        self.frame, self._before = 0, None
        self.playing = [True] * len(self.playing)
        self._held[:] = [NOOP] * 4
        # What the no-op frames pay belongs to the episode, so the first step hands it over.
        self._owed = [0] * len(self.playing)
        for _ in range(self.np_random.integers(self._settings.noop_max + 1)):
            self._emulate(self._owed)
        shown = (
            np.zeros(self._shape, np.uint8) if self._settings.screen == "blank" else self._read()
        )
        self.screens = deque([shown] * self._frames_used, self._frames_used)
        return shown, {}

    def step(self, action: list[int]) -> tuple[np.ndarray, Any, bool, bool, dict[str, Any]]:
        settings, limit, playing = self._settings, self._upstream.max_cycles, self.playing
        rewards, self._owed = self._owed, [0] * len(playing)
        for left in reversed(range(min(settings.frame_skip, limit - self.frame))):
            for player, wanted in enumerate(action):
                changes = wanted != self._held[player]
                if changes and self.np_random.random() >= settings.sticky_actions:
                    self._held[player] = wanted
            self._emulate(rewards)
            self.frame += 1
            over = ale_lib.game_over(self.ale.obj)
            ale_lib.lives(self.ale.obj, self._lives)
            for player in range(len(playing)):
                if over or self._lives[player] < 0:
                    playing[player] = False
            terminated = not any(playing)
            seen = settings.screen == "live" and (terminated or left < len(self.screens))
            self.screens.append(self._read() if seen else self.screens[-1])
            if self._upstream.render_mode == "human":
                self._upstream.render()
            if terminated:
                break
        shown = reduce(np.maximum, self.screens)
        return shown, np.array(rewards, float), terminated, self.frame >= limit, {}

    def render(self) -> Any:
        """Sprites take turns on the screen, so a picture is the brighter of the last two frames."""
        picture = self._upstream.render()
        return picture if self._before is None else np.maximum(picture, self._before)

    def _emulate(self, rewards: list[int]) -> None:
        """Play one frame, and add what it pays to those who are playing."""
        if self._upstream.render_mode == "rgb_array":
            self._before = self.ale.getScreenRGB()
        ale_lib.actMulti(self.ale.obj, self._held, self._paid)
        for player, playing in enumerate(self.playing):
            rewards[player] += playing and self._paid[player]

    def _read(self) -> np.ndarray:
        screen = np.empty(self._shape, np.uint8)
        self._copy_out(self.ale.obj, screen.ctypes.data)
        return screen
