"""Whole sweeps, on this process's local Ray."""

import json
import os
import shlex
import shutil
import statistics
from dataclasses import replace
from pathlib import Path

import pytest
from scale_games import ECHO, LENGTH
from tensorboard import context
from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer
from tensorboard.plugins import base_plugin
from tensorboard.plugins.hparams import api_pb2, backend_context, list_session_groups

from marl.checkpoints import finding, run_folder
from marl.composition import compose
from marl.config.overrides import quoted

pytestmark = pytest.mark.slow

# Early in the trial whose bonus is 20. It waits until the sweep has heard.
PRESS_CTRL_C = """
import os, signal, time, marl

class Press(marl.Callback):
    def on_iteration(self, run, metrics):
        if run.config.env.kwargs["bonus"] == 20 and run.env_steps == 256:
            os.kill({pid}, signal.SIGINT)
            while not (run.path.parent / ".stop" / "all").exists():
                time.sleep(0.05)
"""


def read(path):
    return json.loads(Path(path).read_text())


def last_score(run):
    return run_folder.read_metrics(Path(run))[-1]["evaluation/score"]


def hparams_tab(folder):
    """The columns and rows that TensorBoard's own server would send."""
    events = plugin_event_multiplexer.EventMultiplexer().AddRunsFromDirectory(str(folder))
    events.Reload()
    provider = data_provider.MultiplexerDataProvider(events, str(folder))
    backend = backend_context.Context(base_plugin.TBContext(data_provider=provider))
    request, ctx = api_pb2.ListSessionGroupsRequest(slice_size=99), context.RequestContext()
    request.allowed_statuses.extend(api_pb2.Status.values())
    metadata = backend.hparams_metadata(ctx, ""), backend.hparams_from_data_provider(ctx, "", 99)
    columns = backend.experiment_from_metadata(ctx, "", True, *metadata)
    return columns, list_session_groups.Handler(ctx, backend, "", request).run().session_groups


def test_a_grid_is_ranked_by_its_seeds_and_its_best_can_be_run_again(cli, tmp_path):
    (trail := tmp_path / "it's; $(a) trail").mkdir()
    folder = tmp_path / "my sweep é"
    fixed = [*ECHO[:-1], "stop.env_steps=256", f"env.kwargs.trail={quoted(str(trail))}", "seed=5"]
    swept = ["env.kwargs.bonus=0,10,5", "env.kwargs.fault=null,raise"]
    own = ["sweep.seeds=2", "sweep.parallel=2", f"run_dir={folder}", "output=result.json"]
    outcome = cli("sweep", *fixed, *swept, *own)
    assert outcome.status == 0, outcome
    result = read("result.json")
    best, finished, failed = result["best"], result["trials"][:3], result["trials"][3:]

    assert [trial["values"]["env.kwargs.bonus"] for trial in finished] == [10, 5, 0]
    for trial in finished:
        assert trial["score"] == statistics.fmean(map(last_score, trial["runs"]))
        configs = [finding.read_manifest(finding.find(run))["config"] for run in trial["runs"]]
        assert [(one["seed"], one["resources"]["threads"]) for one in configs] == [(5, 1), (6, 1)]
        assert {one["evaluation"]["times"] for one in configs} == {3}
    assert [trial["state"] for trial in failed] == ["failed"] * 3
    assert outcome.err.startswith("trial_001_") and outcome.err.count("Traceback") == 1
    # Two actors served every run, failures included.
    assert len({path.name for path in trail.iterdir()} - {str(os.getpid())}) <= 2

    table = outcome.out.partition("\nrank")[2].splitlines()[1:7]
    assert [line.split()[1] for line in table] == [trial["name"] for trial in result["trials"]]
    assert "tune" not in outcome.out.lower()
    kinds = {path.suffix for path in folder.rglob("*") if "tfevents" not in path.name}
    assert kinds == {"", ".json", ".jsonl", ".yaml", ".safetensors"}

    wanted = compose([*fixed, "env.kwargs.bonus=10", "env.kwargs.fault=null"])
    command = outcome.out.partition("Rerun the best: ")[2].splitlines()[0]
    assert compose(shlex.split(command)[2:]) == wanted
    experiment = f"experiment={folder / 'best.yaml'}"
    assert compose([experiment]) == wanted
    assert compose([experiment, "seed=9"]) == replace(wanted, seed=9)
    assert cli("train", experiment, "resources.threads=1", "run_dir=again").status == 0
    assert last_score("again") == best["scores"][0]

    columns, rows = hparams_tab(folder)
    # The sweep does not choose the tab's columns, which would hide those of other runs.
    assert {"env.kwargs.bonus", "algorithm.lr", "seed"} <= {
        info.name for info in columns.hparam_infos
    }
    shown = {
        (
            row.hparams["env.kwargs.bonus"].number_value,
            row.hparams["seed"].number_value,
        ): value.value
        for row in rows
        for value in row.metric_values
        if value.name.tag == "evaluation/score"
    }
    assert len(shown) == 6 and shown[10, 6] == pytest.approx(best["scores"][1])


def test_an_interrupted_sweep_goes_on_without_redoing_anything(cli, refused, tmp_path, monkeypatch):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    folder = tmp_path / "sweep"
    Path("press.py").write_text(PRESS_CTRL_C.format(pid=os.getpid()))
    fixed = [*ECHO, "stop.env_steps=1280", "callbacks=[press.py:Press]", "sweep.asha=true"]
    fixed += ["sweep.parallel=1", "run_dir=sweep"]
    outcome = cli("sweep", *fixed, "env.kwargs.bonus=10,20,0")
    assert (outcome.status, outcome.err) == (130, "")
    assert outcome.out.endswith(f"marl resume run_dir={folder}\n")
    assert finding.find(folder / "trial_001").name == finding.folder_name(256)
    assert not (folder / "trial_002").exists()
    untouched = {path: path.stat().st_mtime_ns for path in (folder / "trial_000").rglob("*")}
    begun = run_folder.read_metrics(folder / "trial_001")

    assert "for algorithm.lr" in refused("sweep", *fixed, "env.kwargs.bonus=1,2", "algorithm.lr=1")
    assert "swept keys" in refused("sweep", *fixed, "algorithm.lr=1e-3,1e-2")
    assert "for sweep.mode" in refused("sweep", *fixed, "env.kwargs.bonus=1,2", "sweep.mode=min")
    assert "trust=true" in refused("resume", f"run_dir={shutil.copytree(folder, 'copy')}")
    assert "cannot change" in refused("resume", "run_dir=sweep", "stop.minutes=1")
    with run_folder.locked(folder):
        assert "Another process" in refused("resume", "run_dir=sweep", "trust=true")

    moved = folder.rename(tmp_path / "moved")
    monkeypatch.chdir(elsewhere)
    outcome = cli("resume", f"run_dir={moved}", "trust=true", "output=../result.json")
    assert (outcome.status, outcome.err) == (0, "")
    monkeypatch.chdir(tmp_path)
    moved.rename(folder)
    states = [(trial["name"], trial["state"]) for trial in read("result.json")["trials"]]
    assert states == [
        ("trial_001", "finished"),
        ("trial_000", "finished"),
        ("trial_002", "stopped"),
    ]
    rows = run_folder.read_metrics(folder / "trial_001")
    assert rows[:3] == begun and [row["env_steps"] for row in rows] == list(range(0, 1281, 128))
    # ASHA remembered the first trial's curve, and the run that it stopped was saved.
    assert finding.find(folder / "trial_002").name == finding.folder_name(256)

    outcome = cli("sweep", *fixed, "env.kwargs.bonus=10,20,0,30", "output=result.json")
    assert [line.split()[0] for line in outcome.out.splitlines() if "starts" in line] == [
        "trial_003"
    ]
    assert read("result.json")["best"]["score"] >= 30 * LENGTH
    outcome = cli("resume", "run_dir=sweep", "trust=true")
    assert outcome.status == 0 and "(4 done)" in outcome.out and "starts" not in outcome.out
    assert untouched == {path: path.stat().st_mtime_ns for path in untouched}


def test_a_search_outlives_a_crash_and_a_mistyped_metric(cli):
    short = [*ECHO, "stop.env_steps=128", "sweep.parallel=1"]
    words = [*short, "run_dir=sweep", "sweep.trials=5"]
    words += ["env.kwargs.bonus=tag(log,interval(1,1000))", "sweep.mode=min"]
    outcome = cli("sweep", *words, "sweep.metric=learner/a/entropi")
    assert outcome.status == 2 and "Did you mean 'learner/a/entropy'" in outcome.err
    assert [path.name for path in Path("sweep").glob("trial_*")] == ["trial_000"]

    assert cli("sweep", *words, "sweep.metric=return/agent/a_0", "output=result.json").status == 0
    trials = read("result.json")["trials"]
    assert len({trial["values"]["env.kwargs.bonus"] for trial in trials}) == 5
    assert [trial["score"] for trial in trials] == sorted(trial["score"] for trial in trials)
    for trial in trials:
        assert 0 < trial["score"] - LENGTH * trial["values"]["env.kwargs.bonus"] < LENGTH

    outcome = cli("sweep", *short, "env.kwargs.fault=null,crash")
    assert outcome.status == 0 and "trial_001 failed: Its process died" in outcome.err
    assert "trial_000 scores" in outcome.out
