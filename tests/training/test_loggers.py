"""The loggers, with the real libraries: offline, or on a store in the test's folder."""

import contextlib
import csv
import json
import socket
import sys
import threading
from pathlib import Path

import psutil
import pytest
from forked_commands import forked
from in_process import SMALL
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import marl
from marl.checkpoints import run_folder
from marl.training.loggers import guard

RUN = Path("run")
TRAIN = ("train", "env.factory=games.loop_games:Fragile", *SMALL, f"run_dir={RUN}")
SHORT = ("stop.env_steps=384", "evaluation.episodes=2")
RESUME = ("resume", f"run_dir={RUN}", "trust=true", "stop.env_steps=576")


class Formula(marl.Callback):
    def on_iteration(self, run, metrics):
        metrics['=1+1,"ü"'] = run.iteration


FORMULA = f"callbacks=['{__file__}:Formula']"


def scores():
    return [(row["env_steps"], row["evaluation/score"]) for row in run_folder.read_metrics(RUN)]


def test_the_csv_is_the_log_as_a_table_also_after_going_back(cli):
    assert (
        cli(*TRAIN, *SHORT, "loggers=[csv]", "checkpoints.every_env_steps=1", FORMULA).status == 0
    )
    assert cli(*RESUME, f"checkpoint={RUN}/checkpoints/step_000000000192").status == 0
    with (RUN / "metrics.csv").open(encoding="utf-8", newline="") as file:
        table = list(csv.DictReader(file))
    assert '\'=1+1,"ü"' in table[0] and not list(RUN.glob("events.*"))
    read = [{k.lstrip("'"): float(v) for k, v in row.items() if v} for row in table]
    assert read == run_folder.read_metrics(RUN) and len(read) == 4


def test_tensorboard_gets_a_clip_of_each_evaluation(cli):
    assert cli(*TRAIN, *SHORT, "evaluation.video=true").status == 0
    events = EventAccumulator(str(RUN)).Reload()
    assert [clip.step for clip in events.Images("evaluation/clip")] == [0, 192, 384]
    assert [(one.step, one.value) for one in events.Scalars("evaluation/score")] == scores()


class Broken(marl.Callback):
    def on_log(self, run, metrics):
        raise ZeroDivisionError("the logger's own bug")


class Stuck(marl.Callback):
    def on_log(self, run, metrics):
        threading.Event().wait()


class Late(marl.Callback):
    """Answers only once the run has saved its end."""

    def on_log(self, run, metrics):
        while not list(run.path.glob("checkpoints/*384")):
            threading.Event().wait(0.01)
        with open("late.txt", "a") as file:
            print(run.env_steps, metrics["env_steps"], file=file)


def test_a_logger_that_fails_hangs_or_lags_stops_nothing(cli, monkeypatch):
    monkeypatch.setattr(guard, "SPARE_SECONDS", 0)
    monkeypatch.setattr(guard, "END_SECONDS", 2)
    loggers = ",".join(f"'{__file__}:{name}'" for name in ("Broken", "Stuck", "Late"))
    outcome = cli(*TRAIN, *SHORT, f"loggers=[{loggers},csv]")
    assert outcome.status == 0 and outcome.err.count("the logger's own bug") == 1
    assert "Stuck does not answer" in outcome.err and "Late" not in outcome.err
    assert Path("late.txt").read_text() == "0 0\n192 192\n384 384\n"
    assert len((RUN / "metrics.csv").read_text().splitlines()) == 4


class Killer(marl.Callback):
    def on_iteration(self, run, metrics):
        if run.iteration == 1:
            (core,) = [one for one in psutil.Process().children() if "wandb" in one.name()]
            core.kill()


HURRY = "from marl.training.loggers import guard; guard.START_SECONDS = guard.END_SECONDS = 1"


@pytest.mark.slow
def test_a_dead_wandb_process_stops_nothing_and_wandb_dir_is_followed(tmp_path):
    Path("elsewhere").mkdir()
    home = {f"WANDB_{name}_DIR": str(tmp_path / "home") for name in ("CACHE", "CONFIG", "DATA")}
    variables = home | {"WANDB_MODE": "offline", "WANDB_DIR": "elsewhere"}
    before = f"import os; os.environ.update({variables})"
    words = ["loggers=[wandb]", f"callbacks=['{__file__}:Killer']", "stop.env_steps=1920"]
    with forked(*TRAIN, *words, before=before) as command:
        assert command.status() == 0, command.err
    assert "WandbLogger" in command.err and marl.load(RUN).env_steps == 1920
    assert list(Path("elsewhere").glob("wandb/offline-run-*")) and not (RUN / "wandb").exists()


@pytest.mark.slow
@pytest.mark.parametrize("hangs", [False, True])
def test_a_dead_or_hanging_mlflow_server_stops_nothing(hangs):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if hangs:
            server.listen()
        uri = f"http://127.0.0.1:{server.getsockname()[1]}"
        words = [*SHORT, f"loggers=[{{logger:mlflow,tracking_uri:'{uri}'}}]"]
        with forked(*TRAIN, *words, before=HURRY) as command:
            assert command.status() == 0, command.err
    assert "MLflowLogger does not answer" in command.err and len(scores()) == 3


@pytest.mark.parametrize("name", ["wandb", "mlflow"])
def test_a_missing_library_is_refused_with_its_install_command(refused, monkeypatch, name):
    monkeypatch.setitem(sys.modules, name, None)
    assert f'pip install "marl-arena[{name}]"' in refused(*TRAIN, f"loggers=[{name}]")
    assert not RUN.exists()


@pytest.mark.slow
def test_wandb_gets_every_line_in_one_run_across_a_resume(cli, refused, monkeypatch, tmp_path):
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "wandb_home"))
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    import wandb
    from wandb.proto.wandb_internal_pb2 import Record

    assert "project" in refused(*TRAIN, "loggers=[{logger:wandb,projet:x}]")
    words = ["loggers=[{logger:wandb,project:mine}]", "evaluation.video=true"]
    monkeypatch.setattr("sys.argv", ["marl", "+my.url=http://ann:hunter22@127.0.0.1/days"])
    assert cli(*TRAIN, *SHORT, *words).status == 0 and cli(*RESUME).status == 0
    wandb.teardown()
    records = []
    for file in RUN.glob("wandb/offline-run-*/*.wandb"):
        records += map(Record.FromString, leveldb_records(file.read_bytes()))
    assert "127.0.0.1/days" in str(records) and "hunter22" not in str(records)
    runs = [record.run for record in records if record.HasField("run")]
    assert len({run.run_id for run in runs}) == 1 and {run.project for run in runs} == {"mine"}
    assert any(
        "0.01" in item.value_json for item in runs[0].config.update if item.key == "algorithm"
    )
    lines = [
        {"/".join(one.nested_key) or one.key: json.loads(one.value_json) for one in r.history.item}
        for r in records
        if r.HasField("history")
    ]
    assert sorted((line["env_steps"], line["evaluation/score"]) for line in lines) == scores()
    assert list(RUN.glob("wandb/*/files/media/videos/**/*.gif"))


def leveldb_records(data):
    """An offline run is a LevelDB log after a 7-byte header: records split over 32 KB blocks."""
    at, parts = 7, b""
    while at + 7 <= len(data):
        if -at % 32768 in range(1, 7):
            at += -at % 32768
            continue
        size, kind = int.from_bytes(data[at + 4 : at + 6], "little"), data[at + 6]
        parts, at = parts + data[at + 7 : at + 7 + size], at + 7 + size
        if kind in (1, 4):
            yield parts
            parts = b""


@pytest.mark.slow
def test_mlflow_gets_every_line_in_one_run_from_any_folder(cli, refused, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///store.db")
    monkeypatch.setattr(guard, "END_SECONDS", 300)
    from mlflow import MlflowClient

    assert "MLflow did not start" in refused(
        *TRAIN, "loggers=[{logger:mlflow,tracking_uri:'no:x'}]"
    )
    # The run then saves before the store has given it an id.
    monkeypatch.setattr(guard, "START_SECONDS", 0)
    monkeypatch.setattr(guard, "SPARE_SECONDS", 0)
    assert cli(*TRAIN, *SHORT, "loggers=[mlflow]", FORMULA).status == 0
    (elsewhere := tmp_path / "elsewhere").mkdir()
    with contextlib.chdir(elsewhere):
        assert cli(*RESUME, f"run_dir=../{RUN}").status == 0
    assert not list(elsewhere.iterdir())
    client = MlflowClient(f"sqlite:///{tmp_path}/store.db")
    (run,) = client.search_runs([client.get_experiment_by_name("marl").experiment_id])
    assert run.info.status == "FINISHED" and run.data.params["algorithm.lr"] == "0.01"
    history = client.get_metric_history(run.info.run_id, "evaluation/score")
    assert sorted((one.step, one.value) for one in history) == scores()
