"""`marl play`."""

from typing import Any

from marl.command import Command
from marl.playing.settings import PlaySettings


def run(settings: PlaySettings) -> dict[str, Any]:
    from marl.playing.play import play

    return play(settings)


command = Command("Take a seat yourself, against any policy", PlaySettings, run)
