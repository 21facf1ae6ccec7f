"""What a person's moves are called, and which keys make them."""

from collections.abc import Sequence

import numpy as np

from marl.envs.game import Game

Keys = dict[tuple[str, ...], int]
# For a game that gives no keys. Q quits and P pauses.
SPARE_KEYS = "123456789abcdefghijklmnorstuvwxyz"
PULL = "left shift"


class Controls:
    """The names and the keys of one agent's moves.

    Attributes:
        names: Of the actions, if they are one discrete choice: the plugin's, or else numbers.
        keys: The plugin's keys that this agent can use. There may be none.
        text, board: The plugin's views of the game, on which those moves can be found.
        move_name: The plugin's, for moves whose names depend on the position or are secret.
    """

    def __init__(self, game: Game, agent: str) -> None:
        self.codec = codec = game.spec.action_codecs[agent]
        # A controller has the actions of another env, and so that env's names, keys and board.
        plugin, kwargs = game.spec.source.plugin, game.spec.source.arguments()
        self._count = codec.shape[0] if codec.shape else codec.choices[0]
        names: Sequence[str] = ()
        self.keys: Keys = {}
        self.text, self.board, self.move_name = plugin.text, plugin.board, plugin.move_name
        if plugin.action_names is not None:
            names = plugin.action_names(**kwargs)
        if plugin.keys is not None:
            self.keys = {held: n for held, n in plugin.keys(**kwargs).items() if n < self._count}
        if len(names) < self._count:
            names = [str(index) for index in range(self._count)]
        self.names = [str(name) for name in names[: self._count]]

    def describe(self, action: np.ndarray) -> str:
        if not self.codec.shape:
            return self.names[int(action)]
        return " ".join(f"{number:.3g}" for number in action.tolist())

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Of each part, where an action is a vector."""
        codec = self.codec
        last = np.array(codec.choices) - 1
        return np.r_[0 * last, codec.low], np.r_[last, codec.high]

    def single_keys(self) -> list[str]:
        """A key for each action, where there are enough: the plugin's, its name, or a spare one."""
        own = {n: held[0] for held, n in self.keys.items() if len(held) == 1}
        for keys in ([own.get(n, "") for n in range(self._count)], self.names):
            if all(len(key) == 1 for key in keys) and len(set(keys)) == len(keys):
                return [key.lower() for key in keys]
        return list(SPARE_KEYS[: self._count]) if self._count <= len(SPARE_KEYS) else []

    def held_keys(self) -> Keys:
        """For a window: the plugin's keys, or else one for each action."""
        return self.keys or {(key,): index for index, key in enumerate(self.single_keys())}

    def action_for(self, held: Sequence[str]) -> np.ndarray | None:
        """What some keys do, given in the order of pressing. None if they are no move."""
        table, codec = self.held_keys(), self.codec
        matches = [keys for keys in table if set(keys) <= set(held)]
        if not codec.shape:
            # The combination that uses most of the keys wins, and then the latest pressed.
            matches.sort(key=lambda keys: (len(keys), sum(map(held.index, keys))))
            return np.array(table[matches[-1]]) if matches else None
        low, high = self.bounds()
        action = np.zeros(codec.shape).clip(low, high)
        end = np.nan_to_num(low if PULL in held else high, posinf=1, neginf=-1)
        pushed = [table[keys] for keys in matches if keys]
        action[pushed] = end[pushed]
        return action.astype(codec.dtype)

    def allows(self, action: np.ndarray, legal: np.ndarray) -> bool:
        codec, parts = self.codec, action.ravel()
        if parts.size != (codec.shape or (1,))[0] or not np.isfinite(parts).all():
            return False
        low, high = self.bounds()
        chosen = parts[: len(codec.choices)]
        if ((parts < low) | (parts > high)).any() or (chosen % 1 != 0).any():
            return False
        return bool(legal[chosen.astype(int) + np.cumsum((0, *codec.choices))[:-1]].all())


class Hand:
    """The keys that a person is pressing.

    Attributes:
        keys: Those that make moves.
        real_time: The game goes on while no key is held. Otherwise each step waits for a key.
    """

    def __init__(self, controls: Controls, turn_based: bool) -> None:
        self._controls = controls
        self.keys = {key for held in controls.held_keys() for key in held}
        self.real_time = bool(self.keys) and not turn_based and controls.action_for([]) is not None
        if self.keys and controls.codec.shape:
            self.keys.add(PULL)
        self._held: list[str] = []
        # A tap that is over within one step must still count.
        self._tapped: list[str] = []

    def press(self, key: str) -> None:
        self.release(key)
        self._held.append(key)
        self._tapped.append(key)

    def release(self, key: str) -> None:
        self._held = [other for other in self._held if other != key]

    def action(self) -> np.ndarray | None:
        """What the keys have asked for since the last call. None if that is no move."""
        pressed = list(dict.fromkeys((self._held if self.real_time else []) + self._tapped))
        self._tapped = []
        return self._controls.action_for(pressed) if self.real_time or pressed else None
