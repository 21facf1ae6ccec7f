import json
from pathlib import Path

import pytest
from forked_commands import CONTEXT

import marl
from marl.checkpoints import publishing

LEAGUE = Path(__file__).parent / "format_1" / "league"
SMALL = ["algorithm.num_envs=2", "algorithm.batch_env_steps=16", "evaluation.episodes=2"]
SMALL += ["env.kwargs.max_cycles=2", "resources.threads=1"]


def assert_plays_alike(original, *words):
    copy, original = (marl.evaluate(one, ["episodes=20", *words]) for one in ("copy", original))
    assert copy["agents"] == original["agents"]


def test_a_published_copy_plays_alike_and_holds_nothing_else():
    process = CONTEXT.Process(target=publishing.main, args=([str(LEAGUE), "copy"],))
    process.start()
    process.join()
    assert_plays_alike(LEAGUE)
    assert not Path("copy/training.safetensors").exists()
    assert marl.load(LEAGUE).contents.members and not marl.load("copy").contents.members


def test_a_published_copy_holds_no_path(tmp_path):
    private = tmp_path / "my private things"
    private.mkdir()
    Path("game.py").write_text("from marl_plugins.rps import rps")
    first = marl.train(["env=rps", *SMALL, "stop.env_steps=16"], run_dir=private / "first").path
    keys = {"players.player_1": first, "warm_start": first, "+my.data": private / "data"}
    keys |= {"evaluation.against": [{"who": first.relative_to(tmp_path)}]}
    run = marl.train(["env=game.py:rps", *SMALL, "stop.env_steps=16"], **keys)
    with pytest.warns(match="The copy has game.py:rps"):
        assert publishing.main([str(run.path), "copy"]) == 0
    for file in Path("copy").rglob("*.*"):
        assert tmp_path.name.encode() not in file.read_bytes()
        assert b"private" not in file.read_bytes()
    assert "seal" not in json.loads(Path("copy/manifest.json").read_text())
    assert_plays_alike(run.path, "trust=true")


def test_a_published_psro_run_plays_its_mixture():
    words = ["env=rps", *SMALL, "competition=psro", "competition.episodes=4", "stop.env_steps=64"]
    run = marl.train([*words, "competition.every_env_steps=16"])
    publishing.publish(str(run.path), Path("copy"))
    population = marl.load("copy").contents.record.population
    assert population.payoffs and population == marl.load(run).contents.record.population
    assert_plays_alike(run.path)


@pytest.mark.parametrize("folder", ["full", "full/notes.txt", "run/checkpoints/step_000000000001"])
def test_publishing_replaces_nothing(folder, capsys):
    for name in ("full/notes.txt", "run/metrics.jsonl"):
        Path(name).parent.mkdir()
        Path(name).write_text("mine")
    assert publishing.main([str(LEAGUE), folder]) == 2
    assert capsys.readouterr().err.startswith("Error: ")
    assert Path("full/notes.txt").read_text() == "mine" and not Path("run/checkpoints").exists()
