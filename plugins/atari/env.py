"""A preprocessed Atari game as a PettingZoo parallel env."""

import operator
from itertools import cycle
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv
from supersuit.utils import agent_indicator

from marl import UserError, notice
from marl_plugins.atari import cartridge
from marl_plugins.atari.console import NOOP, Console
from marl_plugins.atari.settings import Preprocessing
from marl_plugins.atari.wrappers import Crop, preprocessed


class AtariEnv(ParallelEnv):
    """An Atari game for all its players, preprocessed as `settings` say.

    Rewards are raw, and `info[agent]["training_reward"]` has the ones to learn from. A `crop` gives
    each player channels of its own, one player after another.

    Attributes:
        ale: The emulator, for reading its memory.
        joystick: The emulator's code for each action.
    """

    def __init__(
        self, game: str, settings: Preprocessing, crop: Crop | None = None, /, **kwargs: Any
    ) -> None:
        kwargs.setdefault("obs_type", "grayscale_image" if settings.grayscale else "rgb_image")
        self._upstream = cartridge.load(game, **kwargs)
        self.ale = self._upstream.ale
        self.joystick: list[int] = self._upstream.action_mapping.tolist()
        self.render_mode = self._upstream.render_mode
        self.metadata = self._upstream.metadata | {"render_fps": 60 / settings.frame_skip}
        self.possible_agents = list(self._upstream.possible_agents)
        self.agents: list[str] = []
        self._first_seed = kwargs.get("seed")
        self._console = Console(self._upstream, settings)
        self._shared = preprocessed(self._console, settings, crop)

        channels, *sides = self._shared.observation_space.shape or ()
        count = len(self.possible_agents)
        # The channels of each player's picture, or of the one that they share.
        self._channels = [list(range(channels))]
        if crop is not None:
            by_player = np.arange(channels).reshape(settings.frame_stack, count, -1)
            self._channels = [by_player[:, player].ravel().tolist() for player in range(count)]
        blank = np.zeros((*sides, len(self._channels[0])), np.uint8)
        shared = spaces.Box(0, 255, blank.shape, np.uint8)
        self._blanks = [blank] * count
        if settings.agent_indicator:
            # SuperSuit's wrapper would go through a turn-based env and draw these in every step.
            self._blanks = [
                agent_indicator.change_observation(blank, shared, (player, count))
                for player in range(count)
            ]
        else:
            notice(
                "With agent_indicator=false all agents see the same, and a shared policy cannot "
                "tell which one it plays. Give each its own: sharing=none."
            )
        self._set_spaces(spaces.Box(0, 255, self._blanks[0].shape, np.uint8))

    @property
    def frames(self) -> int:
        """The emulator's frames in this episode, after its no-op start."""
        return self._console.frame

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        seed, self._first_seed = self._first_seed if seed is None else seed, None
        shared, _ = self._shared.reset(seed=None if seed is None else int(seed))
        self.agents = list(self.possible_agents)
        observations = dict(zip(self.agents, self._observations(shared), strict=True))
        return observations, {agent: {} for agent in self.agents}

    def step(self, actions: dict[str, Any]) -> tuple[Any, Any, Any, Any, Any]:
        if not self.agents:
            raise UserError("No episode is being played. Call reset() before step().")
        codes = [
            self._code(agent, actions.get(agent)) if agent in self.agents else NOOP
            for agent in self.possible_agents
        ]
        result: Any = self._shared.step(codes)
        shared, (raw, training), _, out_of_time, _ = result
        views = self._observations(shared)
        training = self._shaped(training)
        observations, rewards, terminations, truncations, infos = {}, {}, {}, {}, {}
        for player, agent in enumerate(self.possible_agents):
            if agent in self.agents:
                observations[agent], rewards[agent] = views[player], float(raw[player])
                terminations[agent] = not self._console.playing[player]
                truncations[agent] = out_of_time and not terminations[agent]
                infos[agent] = {"training_reward": float(training[player])}
        self.agents = [one for one in self.agents if not (terminations[one] or truncations[one])]
        return observations, rewards, terminations, truncations, infos

    def render(self) -> np.ndarray | None:
        return self._console.render()

    def close(self) -> None:
        self._upstream.close()

    def _set_spaces(self, observed: spaces.Space[Any]) -> None:
        self.observation_spaces = dict.fromkeys(self.possible_agents, observed)
        self.action_spaces: dict[str, spaces.Space[Any]] = {
            agent: spaces.Discrete(len(self.joystick)) for agent in self.possible_agents
        }

    def _code(self, agent: str, action: Any) -> int:
        try:
            index = operator.index(action)
        except TypeError:
            index = -1
        if not 0 <= index < len(self.joystick):
            last = len(self.joystick) - 1
            raise UserError(f"{agent} needs an action from 0 to {last}, not {action!r}.")
        return self.joystick[index]

    def _observations(self, shared: np.ndarray) -> list[np.ndarray]:
        """A new array for each player, since SuperSuit writes its next stack over this one."""
        views = [np.zeros(blank.shape, np.uint8) for blank in self._blanks[: len(self._channels)]]
        for view, channels in zip(views, self._channels, strict=True):
            if shared.ndim == 1:
                view[: len(shared)] = shared
            else:
                for place, channel in enumerate(channels):
                    view[..., place] = shared[channel]
        return [view | blank for view, blank in zip(cycle(views), self._blanks)]

    def _shaped(self, rewards: np.ndarray) -> np.ndarray:
        return rewards
