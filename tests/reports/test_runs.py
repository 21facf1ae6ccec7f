"""`marl runs`, and the metrics and replays of a report."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import marl
from marl.checkpoints import run_folder, run_state
from marl.errors import Interrupted

TINY = ["env=rps", "algorithm.num_envs=4", "algorithm.batch_env_steps=20", "model.hidden=[8]"]
TINY += ["evaluation.episodes=2", "resources.threads=1", "resources.runners=0", "loggers=[]"]


def column(key, *words):
    return [run[key] for run in marl.runs(words)["runs"]]


@pytest.fixture
def three(write_run):
    write_run("runs/a", [1, 5], lr=0.01)
    write_run("runs/b", [9, 9, 2], stop=1000, lr=0.002, name="mappo")
    write_run("runs/deep/c", [7], seed=1, lr=1e-05)
    for name, changed in (("a", 3000), ("b", 1000), ("deep/c", 2000)):
        os.utime(f"runs/{name}/metrics.jsonl", (changed, changed))


def test_runs_are_sorted_and_filtered_and_show_only_what_differs(three):
    result = marl.runs("runs")
    assert result["keys"] == ["algorithm.name", "algorithm.lr", "stop.env_steps", "seed"]
    rows = [(r["name"], r["state"], r["env_steps"], r["score"]) for r in result["runs"]]
    assert rows == [
        ("a", "finished", 200, 5),
        ("deep/c", "finished", 100, 7),
        ("b", "stopped", 300, 2),
    ]
    assert column("score", "sort=score") == [7, 5, 2]
    assert column("env_steps", "sort=steps", "reverse=true") == [100, 200, 300]
    assert column("name", "sort=algorithm.lr") == ["deep/c", "b", "a"]
    assert column("name", "where.algorithm.lr=[1e-2,2e-3]") == ["a", "b"]
    assert column("settings", "state=finished", "where.seed=0") == [{}]
    assert column("settings", "state=stopped", "columns=[env.name]") == [{"env.name": "rps"}]


def test_the_score_is_the_last_whole_one_of_a_damaged_log(write_run):
    log = write_run("runs/a", [1, 5]) / "metrics.jsonl"
    more = [{"env_steps": 300, "evaluation/score": None, "exploitability": 0.5}, {"env_steps": 400}]
    lines = [*map(json.dumps, more), '{"env_steps": 500, "evaluation/score": 9']
    log.write_text(log.read_text() + "\n".join(lines))
    write_run("runs/b", [])
    (write_run("runs/c", [3]) / "config.yaml").write_text("[" * 100_000)
    rows = zip(column("env_steps", "sort=run"), column("score", "sort=run"), strict=True)
    assert list(rows) == [(400, 5), (0, None), (100, 3)]
    # Nothing says where the third was meant to end.
    assert column("state", "sort=run") == ["finished", "stopped", "stopped"]
    assert column("score", "metric=exploitability", "sort=score") == [0.5, None, None]


@pytest.mark.parametrize("width", [60, 80, 140])
def test_the_table_fits_the_terminal_and_says_what_it_left_out(write_run, cli, monkeypatch, width):
    for n in range(3):
        write_run(f"runs/{'long_' * 9}{n}", [n], **{f"setting_{k}": n / 7 for k in range(12)})
    monkeypatch.setenv("COLUMNS", str(width))
    out = cli("runs", "sort=run").out
    assert width - 20 < max(map(len, out.splitlines())) <= width and "No room for" in out
    assert [line.split()[0][-6:] for line in out.splitlines()[1:4]] == [
        "long_0",
        "long_1",
        "long_2",
    ]


def test_bad_keys_are_refused_with_the_nearest(three, refused):
    assert "'algorithm.lr'" in refused("runs", "where.algorithm.lrr=1")
    assert "'score'" in refused("runs", "sort=scor")
    assert "'evaluation/score'" in refused("runs", "metric=evaluation/scor")
    assert "There is no run at" in refused("runs", "runs=elsewhere")


@pytest.mark.slow
def test_it_sees_another_processs_run_and_loads_neither_ray_nor_torch(three):
    code = "import marl, sys; print(marl.runs(state='running')['runs'][0]['name'], *sys.modules)"
    with run_folder.locked(Path("runs/b")):
        name, *loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert name == "b" and not {"ray", "torch"} & set(loaded)


class Ending(marl.Callback):
    def __init__(self, how):
        self.how = how

    def on_iteration(self, run, metrics):
        assert column("state") == ["running"]
        if run.iteration == 2 and self.how == "fault":
            raise RuntimeError("the hatch is open")
        if run.iteration == 3 and self.how == "signal":
            run.interrupted.set()


def test_a_run_tells_how_it_ended(cli):
    with pytest.raises(RuntimeError):
        marl.train([*TINY, "stop.env_steps=80", "run_dir=runs/a"], callbacks=[Ending("fault")])
    assert "a failed: the hatch is open" in cli("runs").out
    with pytest.raises(Interrupted):
        marl.resume("runs/a", callbacks=[Ending("signal")])
    assert (column("state"), column("reason")) == (["stopped"], [None])
    run = marl.resume("runs/a", callbacks=[Ending(None)])
    assert (column("state"), column("score")) == (["finished"], [run.metrics["evaluation/score"]])
    # As kill -9 leaves it.
    run_state.write(run.path, "running")
    assert column("state") == ["failed"]


def test_a_report_plots_the_chosen_metrics_and_links_to_each_methods_replay(report, refused):
    words = [*TINY, "stop.env_steps=20", "env.kwargs.max_cycles=2", "env.kwargs.screen_height=50"]
    for name in ("ippo", "mappo"):
        marl.train([*words, f"algorithm={name}", f"run_dir=runs/{name}"])
    quick = ["final_episodes=0", "cross_play=false", "clip=false"]
    report(*quick, "replays=2", "metrics=['learner/*/entropy']")
    plots = sorted(path.stem for path in Path("report_files").glob("*_by_env_steps.pdf"))
    assert plots == ["rps_evaluation_score_by_env_steps", "rps_learner_player_entropy_by_env_steps"]
    links = re.findall(r'href="(report_files/.*?)">(\w+)', Path("report.html").read_text())
    assert len(links) == 2 and all(f'"who": "{who}"' in Path(to).read_text() for to, who in links)
    assert "'episode_length'" in refused("report", *quick, "metrics=[episode_lenght]")
