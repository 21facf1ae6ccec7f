"""Names and keyboard keys for a cook's moves."""

from typing import Any

MOVES = ("up", "down", "right", "left", "stay", "interact")
MOVES_V2 = ("right", "down", "left", "up", "stay", "interact")
KEYS = {"stay": (), "interact": ("space",)}


def controls(task: str) -> dict[str, Any]:
    """The fields of a task's `EnvPlugin` for `marl play`."""
    if not task.startswith("overcooked"):
        return {}
    moves = MOVES_V2 if task.startswith("overcooked_v2") else MOVES
    keys = {KEYS.get(move, (move,)): action for action, move in enumerate(moves)}
    return {"action_names": lambda **_: moves, "keys": lambda **_: keys}
