import json
from pathlib import Path

import marl
from marl.composition import compose


def test_the_shipped_policy_is_the_end_of_its_recipe():
    shipped, recipe = marl.load("trained:leduc"), compose(["experiment=leduc"])
    assert shipped.env_steps >= recipe.stop.env_steps
    assert shipped.config["seed"] == recipe.seed
    trained_with = shipped.config["algorithm"]
    assert trained_with == {key: recipe.algorithm[key] for key in trained_with}


def test_its_exploitability_is_the_documented_one(cli):
    assert cli("exploit", "checkpoint=trained:leduc", "output=result.json").status == 0
    result = json.loads(Path("result.json").read_text())
    page = (Path(__file__).parents[2] / "docs" / "suites.md").read_text()
    assert (
        result["exact"] and f"`trained:leduc` is seed 0, at {result['exploitability']:.3f}" in page
    )
