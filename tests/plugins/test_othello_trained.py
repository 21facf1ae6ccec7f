from dataclasses import asdict

import numpy as np
import pytest

import marl
from marl import files
from marl.checkpoints.finding import read_manifest
from marl.composition import compose
from marl.config import validation

SHIPPED = "checkpoint=trained:othello"
COLOURS = [("first", "second_0"), ("second", "first_0")]


@pytest.mark.parametrize("name", ["othello", "othello_zero"])
def test_the_shipped_policy_is_small_and_is_the_end_of_its_recipe(name):
    shipped, recipe = marl.load(f"trained:{name}"), compose([f"experiment={name}"])
    assert sum(file.stat().st_size for file in shipped.path.iterdir()) < 2_000_000
    assert shipped.env_steps >= recipe.stop.env_steps
    wanted = validation.flat(files.plain(asdict(recipe)))
    sections = ("env.", "algorithm.", "model.", "competition.", "players.", "seed", "stop.")
    # As it was written, without the settings that came later than the policy.
    written = validation.flat(read_manifest(shipped.path)["config"])
    stored = {key: value for key, value in written.items() if key.startswith(sections)}
    del stored["competition.episodes"]  # Only PSRO reads it.
    assert len(stored) > 30 and stored == {key: wanted[key] for key in stored}


@pytest.mark.parametrize(("team", "seat"), COLOURS)
@pytest.mark.parametrize(("rival", "least"), [("random", 0.95), ("greedy", 0.85)])
@pytest.mark.slow
def test_the_shipped_policy_wins_with_either_colour(rival, least, team, seat):
    words = [SHIPPED, f"players.{seat}={rival}", "episodes=1000", "reference=false"]
    assert marl.evaluate(words)["outcomes"][team]["win"]["rate"] >= least


def test_the_alphazero_policy_with_search_beats_itself_without():
    words = ["players.first_0={who:trained:othello_zero,search:24}", "env.kwargs.random_opening=4"]
    result = marl.evaluate("trained:othello_zero", [*words, "episodes=24", "reference=false"])
    assert result["outcomes"]["first"]["win"]["rate"] >= 0.75


@pytest.mark.parametrize("rival", [[], ["players.first_0=greedy"]], ids=["itself", "greedy"])
@pytest.mark.slow
def test_the_shipped_policy_plays_the_cartridge_to_the_end_without_stalling(rival):
    result = marl.evaluate([SHIPPED, "env=othello", "episodes=1", *rival])
    first, second = (result["metrics"][f"score/{agent}"]["mean"] for agent in result["agents"])
    returns = [agent["mean"] for agent in result["agents"].values()]
    assert result["env"] == "othello" and first + second > 50
    # A stall penalty would come on top of the difference in discs.
    assert returns == [first - second, second - first]


@pytest.mark.slow
def test_a_short_run_with_the_games_defaults_learns_to_beat_random_play():
    words = ["env=othello_board", "model=mlp", "stop.env_steps=100_000", "evaluation.episodes=0"]
    run = marl.train([*words, "resources.threads=1"])
    match = [f"checkpoint={run.path}", "episodes=1000", "reference=false", "greedy=true"]
    # Two random players have a mean of 0 over both colours, give or take 0.05.
    returns = [
        marl.evaluate([*match, f"players.{seat}=random"])["teams"][team]["mean"]
        for team, seat in COLOURS
    ]
    assert np.mean(returns) > 0.15
