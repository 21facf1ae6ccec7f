"""However a run ends, what it had learned is saved and it can go on."""

import os
import signal
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from forked_commands import forked
from games.loop_games import FAULT, STUCK
from in_process import SMALL

import marl
from marl.checkpoints import finding, reading, run_folder
from marl.checkpoints.format import Progress
from marl.config.training import Stop
from marl.training.stop_condition import completed, due

RUN = Path("run")
GAME = ("env.factory=games.loop_games:Fragile", *SMALL, f"run_dir={RUN}")
ENDLESS = ("train", *GAME, "stop.env_steps=1e9")
RESUME = ("resume", f"run_dir={RUN}", "trust=true")
BATCH = 192
HURRY = "from marl.training import watchdog as w; w.STUCK_SECONDS = 2; w.GRACE_SECONDS = 1"


class Sabotage(marl.Callback):
    """Breaks the game, or the critic, once the second iteration has been learned."""

    def __init__(self, fault):
        self.fault = fault

    def on_iteration(self, run, metrics):
        if run.iteration == 2:
            FAULT.write_text(self.fault)
        if run.iteration == 2 and self.fault == "diverges":
            run.next_policies = run.algorithm.policies()
            run.next_policies["a"].arrays["value_head.weight"][:] = np.nan


class Twice(marl.Callback):
    def on_iteration(self, run, metrics):
        if run.iteration == 2:
            run.stop()


def sabotage(fault):
    return f"callbacks=[{{callback:'{__file__}:Sabotage',fault:'{fault}'}}]"


def logged():
    return [row["env_steps"] for row in run_folder.read_metrics(RUN)]


def saved():
    return [finding.steps_of(folder) for folder in finding.checkpoints_of(RUN)]


def weights(path=RUN):
    return reading.read(finding.find(path), trust=True).policies["a"].arrays


def goes_on(cli):
    FAULT.unlink(missing_ok=True)
    end = saved()[-1] + BATCH
    outcome = cli(*RESUME, f"stop.env_steps={end}", "callbacks=[]")
    assert outcome.status == 0, outcome.err
    return [step for step in logged() if step] == list(range(BATCH, end + 1, BATCH))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("fault", "status", "cause"),
    [
        ("raises", 1, "the game's own bug"),
        ("exits", 1, "sys.exit(0)"),
        ("nan", 2, "nan"),
        ("diverges", 2, "diverged"),
    ],
)
@pytest.mark.slow
def test_a_failing_game_leaves_the_last_good_weights(cli, fault, status, cause):
    outcome = cli("train", *GAME, "stop.env_steps=2000", sabotage(fault))
    assert outcome.status == status and cause in outcome.err.lower()
    assert "marl resume run_dir=run\n" in outcome.err
    assert saved() == [0, 2 * BATCH]
    FAULT.unlink()
    # They are the weights of an unbroken run at that step, and the failed iteration left no mark.
    unbroken = marl.train([*GAME, "stop.env_steps=2000", "run_dir=other"], callbacks=[Twice()])
    np.testing.assert_equal(weights(), weights(unbroken.path))
    assert goes_on(cli)


def test_an_iteration_whose_evaluation_fails_is_kept_and_evaluated_on_resume(cli):
    class Late(marl.Callback):
        def on_iteration(self, run, metrics):
            FAULT.write_text("raises")
            run.stop()

    with pytest.raises(Exception, match="own bug"), pytest.warns(UserWarning, match="are saved"):
        marl.train([*GAME, "stop.env_steps=1e9", "evaluation.episodes=2"], callbacks=[Late()])
    assert saved() == logged() == [0, BATCH]
    FAULT.unlink()
    assert cli(*RESUME, f"stop.env_steps={BATCH}", "forget=[Late]").status == 0
    first, last = run_folder.read_metrics(RUN)
    assert "learner/lr" in last and last["iteration"] == 1 and "evaluation/score" in first
    assert finding.read_manifest(finding.find(RUN / "best"))["score"] == last["evaluation/score"]


def test_a_game_that_fails_at_once_leaves_its_folder_free(cli):
    class AtOnce(marl.Callback):
        def on_evaluation(self, run, metrics):
            FAULT.write_text("raises")

    with pytest.raises(Exception, match="own bug"):
        words = [*GAME, "evaluation.episodes=2", "loggers=[csv,tensorboard]"]
        marl.train(words, callbacks=[AtOnce()])
    assert not RUN.exists()


def test_a_damaged_checkpoint_is_passed_over_and_kept(cli):
    marl.train([*GAME, f"stop.env_steps={3 * BATCH}", f"checkpoints.every_env_steps={BATCH}"])
    *_, second, third = finding.checkpoints_of(RUN)
    (third / "policies.safetensors").write_bytes(b"")
    (second / "training.safetensors").unlink()
    outcome = cli(*RESUME)
    assert outcome.status == 0 and outcome.err.count("is damaged") == 2
    assert finding.folder_name(BATCH) in outcome.err
    assert saved() == logged() == [BATCH, 2 * BATCH, 3 * BATCH]
    assert len(list(RUN.glob("superseded/1/step_*"))) == 2


def test_resuming_from_a_named_checkpoint_sets_the_later_ones_aside(cli, refused):
    marl.train([*GAME, f"stop.env_steps={3 * BATCH}", f"checkpoints.every_env_steps={BATCH}"])
    first, before, last = finding.checkpoints_of(RUN)[0], run_folder.read_metrics(RUN), weights()
    assert "not of" in refused("resume", f"checkpoint={first}", "run_dir=.")
    assert "warm_start" in refused("resume", "checkpoint=trained:simple_adversary")
    assert "No run is chosen" in refused("resume")
    assert len(saved()) == 3
    words = [f"checkpoint={first}", "trust=true", f"stop.env_steps={2 * BATCH}"]
    assert cli("resume", *words).status == 0
    assert saved() == logged() == [BATCH, 2 * BATCH]
    assert run_folder.read_metrics(RUN)[0] == before[0]
    assert run_folder.read_metrics(RUN / "superseded/1") == before
    np.testing.assert_equal(weights(RUN / "superseded/1" / finding.folder_name(3 * BATCH)), last)


def test_schedules_and_periods_follow_the_nearer_limit():
    limits = Stop(env_steps=10**9, minutes=10)
    moments = [Progress(env_steps=second, elapsed=second) for second in range(601)]
    assert sum(due(limits, a, b, None, 10) for a, b in pairwise(moments)) == 10
    assert completed(limits, moments[300]) == pytest.approx(0.5, abs=0.03)
    assert completed(limits, moments[599]) < 1 == completed(limits, moments[600])
    # A slow first iteration must not make a run that ends by steps depend on the clock.
    assert completed(limits, Progress(env_steps=10**6, elapsed=20)) == 0.001


def test_the_learning_rate_falls_in_a_run_that_minutes_end():
    marl.train([*GAME, "stop.env_steps=1e9", "stop.minutes=0.01", "evaluation.episodes=1"])
    _, *rows = run_folder.read_metrics(RUN)
    record = reading.read(finding.find(RUN), trust=True).record
    assert record.progress.elapsed >= 0.6 and "evaluation/score" in rows[-1]
    # However slow the machine: each rate is that of the time which had passed by then.
    for before, row in pairwise(rows):
        assert row["learner/lr"] <= 0.01 * (1.06 - before["seconds"] / 0.6)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1"])
def test_a_signal_saves_and_gives_its_usual_status(name):
    with forked(*ENDLESS) as command:
        command.until(logged)
        command.signal(getattr(signal, name))
        assert (command.status(), command.err) == (128 + getattr(signal, name), "")
    assert "marl resume run_dir=run" in command.out and "\x1b" not in command.out
    assert saved()[-1] == logged()[-1]


@pytest.mark.slow
def test_a_closed_terminal_saves():
    master, slave = os.openpty()
    with forked(*ENDLESS, terminal=os.ttyname(slave)) as command:
        command.until(logged)
        os.close(master)
        assert command.status() is not None
    os.close(slave)
    assert saved()[-1] >= max(BATCH, logged()[-1] - BATCH)


@pytest.mark.slow
def test_nohup_is_respected():
    nohup = "import signal; signal.signal(signal.SIGHUP, signal.SIG_IGN)"
    with forked(*ENDLESS, before=nohup) as command:
        command.until(logged)
        command.signal(signal.SIGHUP)
        lines = len(logged())
        command.until(lambda: len(logged()) > lines + 2)


@pytest.mark.slow
def test_a_schedulers_own_handler_gets_its_warning_after_the_save():
    requeue = (
        "import os, signal, sys\n"
        "def requeue(*_): print(sorted(os.listdir('run/checkpoints'))[-1]); sys.exit(7)\n"
        "signal.signal(signal.SIGUSR2, requeue)"
    )
    with forked(*ENDLESS, before=requeue) as command:
        command.until(logged)
        command.signal(signal.SIGUSR2)
        assert command.status() == 7
    assert finding.folder_name(logged()[-1]) in command.out


@pytest.mark.slow
def test_sigterm_cuts_a_long_evaluation_short():
    slowly = (
        f"{HURRY}; from pathlib import Path; from marl.training.active_run import ActiveRun as R\n"
        "usual = R.evaluate\n"
        "R.evaluate = lambda r: r.iteration and (Path('fault').write_text('slow'), usual(r))"
    )
    words = ["evaluation.episodes=10000", f"evaluation.every_env_steps={2 * BATCH}"]
    with forked(*ENDLESS, *words, before=slowly) as command:
        command.until(STUCK.exists)
        command.signal(signal.SIGTERM)
        assert command.status() == 143
    assert saved()[-1] == logged()[-1] == 2 * BATCH and "loop_games.py" not in command.err


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["sleeps", "spins", "native"])
def test_a_hang_is_located_and_sigterm_saves_and_ends_it(cli, fault):
    with forked(*ENDLESS, sabotage(fault), before=HURRY) as command:
        command.until(lambda: "loop_games.py" in command.err)
        assert "may be stuck" in command.err and "in play" in command.err
        command.signal(signal.SIGTERM)
        assert command.status() == 143
    assert f"Stopped and saved at {2 * BATCH}" in command.out
    assert saved() == [0, 2 * BATCH] and goes_on(cli)


@pytest.mark.slow
def test_a_native_abort_shows_where_it_was():
    no_core = "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))"
    with forked(*ENDLESS, sabotage("aborts"), before=no_core) as command:
        assert command.status() == -signal.SIGABRT
    assert "loop_games.py" in command.err and "in play" in command.err


@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_signal_while_step_0_is_written_leaves_a_folder_that_can_be_used(cli, name):
    midway = (
        "import os, signal; from marl.checkpoints import writing as w; usual = w._write_through\n"
        f"w._write_through = lambda *a: (usual(*a), os.kill(os.getpid(), signal.{name}))"
    )
    with forked(*ENDLESS, before=midway) as command:
        assert command.status() == {"SIGTERM": 143, "SIGKILL": -signal.SIGKILL}[name]
    if name == "SIGTERM":
        assert saved() == [0] and goes_on(cli)
    else:
        assert cli("train", *GAME, f"stop.env_steps={BATCH}").status == 0


@pytest.mark.slow
def test_training_needs_none_of_the_signals_that_windows_lacks():
    windows = (
        "import importlib, os, signal; from marl.training import interruption\n"
        "for name in 'SIGHUP SIGUSR1 SIGUSR2 pthread_kill pthread_sigmask'.split():\n"
        "    delattr(signal, name)\n"
        "del os.register_at_fork; importlib.reload(interruption)\n"
    )
    with forked(*ENDLESS, sabotage("spins"), before=windows + HURRY) as command:
        command.until(STUCK.exists)
        command.signal(signal.SIGINT)
        assert command.status() == 130, command.err
    assert saved() == [0, 2 * BATCH]
