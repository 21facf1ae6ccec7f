"""What an Entombed player sees with `view=window`: crops of the screen that follow its sprite.

All of it comes from the grayscale picture. Nothing here reads the emulator's memory.
"""

from functools import lru_cache

import numpy as np

# The lines that show the maze, between the lives and the scores.
MAZE_LINES = slice(14, 190)
# Each player's shade of gray. The walls' changes with the level, and is that of the left edge.
PLAYER_SHADES = (159, 214)
# In pixels from the middle of the sprite: (top, bottom), (left, right). The first window shows
# whether it fits through a gap, and the second where the gaps lead.
WINDOWS = (((-20, 20), (-10, 10)), ((-35, 85), (-40, 40)))
# Each window has a plane of the walls and one of the other sprites.
PLANES = 2 * len(WINDOWS)
# A sprite fills a small part of the pixels that it is averaged into.
SPRITE_GAIN = 4


def windows(screen: np.ndarray, height: int, width: int) -> np.ndarray:
    """From the screen [210, 160, 1] to both players' planes, uint8 [height, width, 2 * PLANES].

    A player who is not on the screen, as after a death, sees nothing.
    """
    maze = screen[MAZE_LINES, :, 0]
    is_wall = maze == maze[len(maze) // 2, 0]
    lines, columns = np.divmod(np.flatnonzero((maze > 0) & ~is_wall), maze.shape[1])
    shades = maze[lines, columns]
    planes = np.zeros((len(PLAYER_SHADES), len(WINDOWS), 2, height, width), np.float32)
    gaps = (~is_wall).astype(np.float32)
    for player, shade in enumerate(PLAYER_SHADES):
        own = shades == shade
        if not own.any():
            continue
        y, x = (int(places[own].min() + places[own].max() + 1) // 2 for places in (lines, columns))
        for window, ((top, bottom), (left, right)) in zip(planes[player], WINDOWS, strict=True):
            down = _averaging(y + top, y + bottom, height, maze.shape[0])
            across = _averaging(x + left, x + right, width, maze.shape[1])
            # Beyond the screen's edge is a wall that is also a sprite, which nothing else is.
            shown = np.outer(down.sum(axis=1), across.sum(axis=1))
            sprites = down[:, lines[~own]] @ across[:, columns[~own]].T
            # BLAS would share the whole screen's product among threads, which costs far more.
            rows, cols = slice(max(y + top, 0), y + bottom), slice(max(x + left, 0), x + right)
            window[0] = 1 - down[:, rows] @ gaps[rows, cols] @ across[:, cols].T
            window[1] = SPRITE_GAIN * sprites + (1 - shown) / 4
    picture = np.rint(255 * planes.clip(0, 1)).astype(np.uint8)
    return picture.reshape(-1, height, width).transpose(1, 2, 0)


@lru_cache(maxsize=1024)
def _averaging(start: int, stop: int, size: int, length: int) -> np.ndarray:
    """[size, length]: the weights that shrink a span of a line to `size` pixels, and skip none."""
    edges, pixels = np.linspace(start, stop, size + 1)[:, None], np.arange(length)
    overlap = np.minimum(edges[1:], pixels + 1) - np.maximum(edges[:-1], pixels)
    return (overlap.clip(min=0) * size / (stop - start)).astype(np.float32)
