"""Callbacks and opponents get the same options when their run goes on."""

import math
from pathlib import Path

import pytest
from in_process import train_small

import marl
from marl import UserError
from marl.composition import compose

PLUGINS = """
import marl
import numpy as np

def note(table):
    with open("tables.txt", "a") as file:
        print(table, file=file)

class Schedule(marl.Callback):
    def __init__(self, table):
        self._table = table

    def on_start(self, run):
        note(self._table)

class Lookup(marl.Opponent):
    def __init__(self, seat, table):
        super().__init__(seat)
        note(table)

    def act(self, turn):
        return np.zeros(len(turn.rows), int)
"""


def test_integer_keys_and_infinity_outlast_a_resume(monkeypatch):
    Path("mine.py").write_text(PLUGINS)
    lookup = marl.registry.load("opponent", "mine.py:Lookup")
    monkeypatch.setitem(marl.registry.objects, "rock", lookup)
    run = train_small(
        "env=rps",
        "players.player_1={who:rock,table:{1:inf}}",
        "callbacks=[{callback:'mine.py:Schedule',table:{0:inf}}]",
        "loggers=[]",
        steps=192,
    )
    Path("tables.txt").unlink()
    marl.resume(run.path, ["stop.env_steps=384"])
    tables = set(Path("tables.txt").read_text().splitlines())
    assert tables == {str({key: math.inf}) for key in (0, 1)}


def test_a_marked_enum_cannot_spell_a_files_name_for_a_callback():
    with pytest.raises(UserError, match="only a game can take"):
        compose(["env=rps", "callbacks=[{callback:a,notes:'__enum__(secret,txt)'}]"])
