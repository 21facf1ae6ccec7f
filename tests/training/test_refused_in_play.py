"""Runs that are stopped in play, where going on would learn something that the game did not pay."""

import json
from pathlib import Path

import pytest
from in_process import planned, sampler_for, train_small

import marl
from marl.checkpoints import migrations

pytestmark = pytest.mark.filterwarnings("ignore::marl.errors.Notice")
GAMES = "env.factory=games.late_faults:"


def test_resuming_does_not_get_a_run_past_a_refusal(tmp_path):
    with pytest.raises(marl.UserError, match="no move is left"):
        train_small(f"{GAMES}LateWages", "algorithm.num_envs=1", f"run_dir={tmp_path}", steps=900)
    with pytest.raises(marl.UserError, match="no move is left"):
        marl.resume(tmp_path, trust=True)


def test_an_earlier_releases_run_is_only_warned_of_faults():
    stored = min((Path(__file__).parents[1] / "checkpoints" / "format_2").rglob("manifest.json"))
    assert migrations.manifest(json.loads(stored.read_text()))["tolerant"]
    assert marl.load(stored.parent, trust=True).game.faults.tolerant


def test_a_leavers_team_that_is_cut_short_while_rivals_play_on_is_not_taken_to_have_ended():
    words = f"{GAMES}short_shift_in_turn", "env.teams={a:[a_0,a_1],b:[b_0]}", "env.reward=team_sum"
    with pytest.raises(marl.UserError, match=r"a_0 has left.*env\.time_limit=end"):
        sampler_for(*planned(*words), as_in_training=True).sample(12)
    ended = sampler_for(*planned(*words, "env.time_limit=end"), as_in_training=True).sample(12)
    assert ended.rollouts["a"].terminated.any()
