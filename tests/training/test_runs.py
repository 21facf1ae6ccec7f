"""Run folders, checkpoints and resuming."""

import errno
import os
from pathlib import Path

import numpy as np
import pytest
from in_process import SMALL, train_small
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import marl
from marl.checkpoints import finding, reading, run_folder, writing

GAME = "env=simple_adversary"


def weights(path):
    policies = reading.read(finding.find(path), trust=False).policies
    return {name: one.arrays for name, one in policies.items()}


def logged(path, key="env_steps"):
    return [row[key] for row in run_folder.read_metrics(Path(path))]


def saved_steps(path):
    return [int(folder.name[5:]) for folder in finding.checkpoints_of(Path(path))]


def test_a_run_folder_has_its_config_metrics_events_and_no_pickle(capsys):
    run = train_small(GAME, "evaluation.episodes=2", "evaluation.every_env_steps=400", steps=960)
    assert run.path.parent.name == "runs" and run.env_steps == 960
    assert "steps/s" in capsys.readouterr().out
    suffixes = {path.suffix for path in (run.path / "checkpoints").rglob("*.*")}
    assert suffixes == {".json", ".safetensors"}
    assert logged(run.path) == [0, 192, 384, 576, 768, 960]
    assert np.all(np.diff(logged(run.path, "seconds")) > 0)
    events = EventAccumulator(str(run.path)).Reload()
    assert {
        "return/agent/agent_0",
        "return/team/adversary",
        "game/distance/agent",
        "learner/agent/policy_loss",
        "learner/agent/value_loss",
        "learner/agent/entropy",
        "learner/agent/kl",
        "steps_per_second",
    } <= set(events.Tags()["scalars"])
    assert [event.step for event in events.Scalars("evaluation/score")] == [0, 576, 960]
    assert b"algorithm.lr" in b"".join(events.PluginTagToContent("hparams").values())


def test_the_seed_decides_the_weights_whatever_the_threads_and_evaluation():
    first = weights(train_small(GAME, "seed=1", steps=600).path)
    again = train_small(GAME, "seed=1", "resources.threads=2", "evaluation.episodes=1", steps=600)
    np.testing.assert_equal(weights(again.path), first)
    other = weights(train_small(GAME, "seed=2", steps=600).path)
    assert not np.allclose(*(one["agent"]["action_head.weight"] for one in (first, other)))


def test_a_runs_own_config_repeats_it():
    run = train_small(GAME, "model=gru", "algorithm=mappo", "run_dir=first", steps=400)
    again = marl.train([f"experiment={run.path / 'config.yaml'}"])
    assert again.path != run.path
    np.testing.assert_equal(weights(again.path), weights(run.path))


def test_a_run_never_overwrites_anything(refused):
    train_small(GAME, "run_dir=used", steps=1)
    assert "marl resume run_dir=used" in refused("train", GAME, "run_dir=used")
    Path("notes").mkdir()
    Path("notes/mine.txt").write_text("keep")
    assert "not an empty folder" in refused("train", GAME, "run_dir=notes")
    assert os.listdir("notes") == ["mine.txt"]


def test_two_processes_cannot_write_one_run(refused):
    run = train_small(GAME, steps=1)
    with run_folder.locked(run.path):
        assert "Another process" in refused("resume", f"run_dir={run.path}", "stop.env_steps=99")


def test_minutes_alone_stop_a_run():
    run = marl.train([GAME, *SMALL, "stop.minutes=0.005"])
    record = reading.read(finding.find(run.path), trust=False).record
    assert record.config["stop"]["env_steps"] is None and record.progress.elapsed >= 0.3


def test_a_metric_with_no_direction_of_its_own_needs_a_mode(refused):
    words = [GAME, "checkpoints.every_env_steps=192", "checkpoints.best=learner/lr"]
    assert "checkpoints.mode=min" in refused("train", *words)
    run = train_small(*words, "checkpoints.mode=min", "checkpoints.keep=1", steps=576)
    assert saved_steps(run.path) == [576]
    for change in "checkpoints.mode=max", "evaluation.max_episode_steps=2":
        assert "cannot change" in refused("resume", f"run_dir={run.path}", change)


def test_the_last_checkpoints_and_the_best_are_kept():
    words = ["checkpoints.every_env_steps=192", "checkpoints.keep=2", "checkpoints.best=learner/lr"]
    run = train_small(GAME, *words, "checkpoints.mode=max", steps=960)
    # The learning rate only falls, so the first is the best.
    assert saved_steps(run.path) == [192, 768, 960]
    assert marl.load(run.path / "best").env_steps == 192
    assert marl.load(run.path).env_steps == 960


@pytest.mark.parametrize("algorithm", ["ippo", "happo"])
def test_resuming_a_moved_run_goes_on_from_its_last_checkpoint(cli, algorithm):
    words = [f"algorithm={algorithm}", "checkpoints.every_env_steps=576", "run_dir=old"]
    train_small(GAME, *words, steps=960)
    rates = logged("old", "learner/lr")
    # As if it had been killed while writing its last checkpoint.
    last = finding.find("old")
    last.rename(last.with_name(f".{last.name}.partial"))
    with open("old/metrics.jsonl", "a") as file:
        file.write('{"env_steps": 11')
    moved = Path("old").rename("new pläce")
    assert cli("resume", f"run_dir={moved}").status == 0
    assert logged(moved) == [192, 384, 576, 768, 960]
    assert logged(moved, "iteration") == [1, 2, 3, 4, 5] and logged(moved, "learner/lr") == rates
    events = EventAccumulator(str(moved)).Reload().Scalars("steps_per_second")
    assert [event.step for event in events] == logged(moved)
    state = reading.read_state(finding.find(moved))["training"]
    assert {int(array) for name, array in state.items() if name.endswith("/steps")} == {5 * 4 * 2}
    assert {int(one["value_normalizer.count"]) for one in weights(moved).values()} <= {960, 1920}
    assert len(os.listdir(moved / "checkpoints")) == 3


def test_a_finished_run_goes_on_only_with_a_higher_limit(cli, refused):
    run = train_small(GAME, steps=192)
    assert "reached its limit" in cli("resume", f"run_dir={run.path}").err
    assert "algorithm.lr" in refused("resume", f"run_dir={run.path}", "algorithm.lr=1")
    cli("resume", f"run_dir={run.path}", "stop.env_steps=384")
    assert logged(run.path) == [192, 384] and logged(run.path, "learner/lr")[1] > 0


def test_a_full_disk_leaves_earlier_checkpoints_whole(refused, monkeypatch):
    run = train_small(GAME, "checkpoints.keep=1", steps=192)
    before, write = weights(run.path), writing._write_through

    def fill(path, data):
        write(path, data[:10])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(writing, "_write_through", fill)
    assert "No space left" in refused("resume", f"run_dir={run.path}", "stop.env_steps=384")
    assert os.listdir(run.path / "checkpoints") == [finding.folder_name(192)]
    np.testing.assert_equal(weights(run.path), before)


def test_evaluations_are_spread_evenly_through_the_run():
    words = ["env=rps", "algorithm.num_envs=4", "algorithm.batch_env_steps=20"]
    run = marl.train([*words, "stop.env_steps=120", "evaluation.times=3", "evaluation.episodes=2"])
    rows = run_folder.read_metrics(run.path)
    assert [row["env_steps"] for row in rows if "evaluation/score" in row] == [0, 40, 80, 120]
