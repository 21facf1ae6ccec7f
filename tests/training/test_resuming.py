"""Resuming does what was asked, or refuses."""

import random
import shutil
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
import yaml
from forked_commands import forked
from in_process import SMALL

import marl
from marl.checkpoints import finding, reading, run_folder
from marl.composition import compose
from marl.training import running

RUN = Path("run")
GAME = ("env.factory=games.loop_games:Fragile", *SMALL, f"run_dir={RUN}")
BATCH = 192
RESUME = ("resume", f"run_dir={RUN}")
REPLAY = (
    *(word for word in GAME if "minibatches" not in word),
    *("algorithm=iql", "algorithm.warmup_env_steps=1", "algorithm.updates=1"),
)


def until(iterations):
    return f"stop.env_steps={iterations * BATCH}"


def column(name):
    return [row.get(name) for row in run_folder.read_metrics(RUN)]


def edit(**sections):
    config = yaml.safe_load((RUN / "config.yaml").read_text())
    for name, value in sections.items():
        config[name] = config[name] | value if isinstance(value, dict) else value
    (RUN / "config.yaml").write_text(yaml.safe_dump(config))
    return (RUN / "config.yaml").read_text()


class Count(marl.Callback):
    def __init__(self, by=1, start=0):
        self._twice, self.total = 2 * by, start
        self.rng, self.network = random.Random(0), torch.nn.Linear(1, 1)

    def on_iteration(self, run, metrics):
        metrics["total"] = self.total = self.total + self._twice // 2
        self.network.bias.data.fill_(self.rng.random())


def count(**options):
    return {"callback": f"{__file__}:Count", **options}


@pytest.mark.parametrize("given", [count, Count])
def test_a_changed_option_is_followed_unless_the_run_has_moved_on_from_it(given):
    marl.train([*GAME, until(2)], callbacks=[given()])
    marl.resume(RUN, [until(3)], callbacks=[given(by=10)])
    marl.resume(RUN, [until(4)], callbacks=[given(by=10)])
    with pytest.raises(marl.UserError, match=r"(?s)set its total.*forget=\[Count\]"):
        marl.resume(RUN, [until(5)], callbacks=[given(by=10, start=100)])
    marl.resume(RUN, [until(5), "forget=[Count]"], callbacks=[given(start=100)])
    assert column("total") == [1, 2, 12, 22, 101]


def test_a_callbacks_network_and_generator_come_back():
    class Look(marl.Callback):
        def on_start(self, run):
            assert again.network.bias.item() == first.network.bias.item()
            assert again.rng.random() == first.rng.random()

    first, again = Count(), Count()
    marl.train([*GAME, until(1)], callbacks=[first])
    assert marl.resume(RUN, [until(2)], callbacks=[again, Look()]).env_steps == 2 * BATCH


@dataclass
class Schedule:
    level: int = 0


class Opaque(marl.Callback):
    def __init__(self):
        self.moving, self.still, self.rule = Schedule(), Schedule(), lambda: 1

    def on_start(self, run):
        self.run = run

    def on_iteration(self, run, metrics):
        self.moving.level += 1


@pytest.mark.filterwarnings("ignore:Opaque.moving changes")
def test_a_missing_callback_and_lost_state_are_refused_until_they_are_forgotten(cli, refused):
    marl.train([*GAME, until(1)], callbacks=[Opaque()])
    assert "forget=[Opaque]" in refused(*RESUME, until(2))
    assert "Did you mean 'Opaque'" in refused(*RESUME, until(2), "forget=[Opaq]")
    with pytest.raises(marl.UserError, match=r"forget=\[Opaque.moving\]"):
        marl.resume(RUN, [until(2)], callbacks=[Opaque()])
    assert column("iteration") == [1]
    marl.resume(RUN, [until(2), "forget=[Opaque.moving]"], callbacks=[Opaque()])
    assert cli(*RESUME, until(3), "forget=[Opaque]").status == 0
    assert cli(*RESUME, until(4)).status == 0 and column("iteration") == [1, 2, 3, 4]


class Tally(marl.PPOLearner):
    updates = 0

    def prepare(self):
        super().prepare()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.descents = {"one": torch.optim.SGD([self.weight], lr=1, momentum=0.5)}
        self.head, self._seen = self.keep("head", torch.nn.Linear(1, 1)), []

    def learn(self, rollouts, progress):
        self.updates += 1
        self._seen.append(self.updates)
        self.head.bias.data += 1
        self.weight.grad = -torch.ones(())
        self.descents["one"].step()
        own = {"updates": self.updates, "seen": sum(self._seen), "weight": self.weight.item()}
        return super().learn(rollouts, progress) | own


class Hoarder(marl.PPOLearner):
    def learn(self, rollouts, progress):
        self.schedule = Schedule()
        return super().learn(rollouts, progress)


tally = marl.AlgorithmPlugin.based_on("ippo", learner=Tally)
hoarder = marl.AlgorithmPlugin.based_on("ippo", learner=Hoarder)


def test_a_learners_own_attributes_go_on_from_where_they_were(cli):
    assert cli("train", *GAME, until(2), f"algorithm={__file__}:tally").err == ""
    assert cli(*RESUME, until(3)).err == ""
    assert column("learner/updates") == [1, 2, 3] and column("learner/seen") == [1, 3, 6]
    assert column("learner/weight") == [1, 1 + 1.5, 1 + 1.5 + 1.75]


def test_a_learners_state_that_cannot_be_kept_is_refused(cli, refused):
    assert "Hoarder.schedule" in cli("train", *GAME, until(1), f"algorithm={__file__}:hoarder").err
    assert "forget=[Hoarder.schedule]" in refused(*RESUME, until(2))
    assert cli(*RESUME, until(2), "forget=[Hoarder.schedule]").status == 0


def test_edits_to_the_config_are_followed_or_refused(cli, refused):
    words = ["checkpoints.every_env_steps=1", "checkpoints.keep=1", "+my.tag='1e3'"]
    marl.train([*GAME, until(1), *words])
    written = (RUN / "config.yaml").read_text()
    for sections, cause in (
        ({"algorithm": {"lr": 0.5}}, "0.5 for algorithm.lr"),
        ({"env": {"kwargs": {"new": 1}}}, "env.kwargs.new"),
        ({"evaluation": {"against": "other"}}, "evaluation.against"),
        ({"stop": {"env_step": 1}}, "config.yaml"),
        ({"ray": {"address": "localhost:1"}}, "ray.address"),
        ({"callbacks": [count()], "trust": True}, "trust=true"),
    ):
        edited = edit(**sections)
        assert cause in refused(*RESUME, until(2)) and (RUN / "config.yaml").read_text() == edited
        (RUN / "config.yaml").write_text(written)
    (RUN / "config.yaml").write_text(f"{written}: [")
    assert "config.yaml, line" in refused(*RESUME)
    (RUN / "config.yaml").write_text(written.replace("lr: 0.01", "lr: 1e-2"))
    edit(stop={"env_steps": "5.76e2"}, checkpoints={"keep": 9})
    with pytest.raises(marl.UserError, match="Make them agree"):
        running.train_or_resume(compose([*GAME, until(1), *words]))
    assert "checkpoints.keep=9" in cli(*RESUME).err
    assert len(finding.checkpoints_of(RUN)) == 3
    assert marl.load(RUN).config["extra"] == {"my": {"tag": "1e3"}}


@pytest.mark.parametrize("version", [1, 2])
def test_an_earlier_formats_config_can_be_edited_and_outlasts_a_kill(cli, refused, version):
    samples = Path(__file__).parents[1] / "checkpoints" / f"format_{version}"
    shutil.copytree(min(samples.glob("*/config.yaml")).parent, RUN)
    (first,), steps = finding.checkpoints_of(RUN)[-1:], column("env_steps")[-1]
    kept = shutil.copytree(first, "kept")
    edit(stop={"env_steps": steps + 1})
    # The second time the config is of today's format, and the checkpoint still of the earlier.
    for _ in range(2):
        assert cli(*RESUME).status == 0 and column("env_steps")[-1] > steps
        shutil.rmtree(RUN / "checkpoints")
        shutil.copytree(kept, first)
    edit(seed=123)
    assert "for seed" in refused(*RESUME)


@pytest.mark.slow
def test_a_raised_limit_outlasts_a_kill():
    marl.train([*GAME, until(1)])
    for words in (["stop.env_steps=1e9"], []):
        lines = len(column("iteration"))
        with forked(*RESUME, *words) as command:
            command.until(lambda lines=lines: len(column("iteration")) > lines)
            command.signal(signal.SIGKILL)
            assert command.status() == -signal.SIGKILL
    assert marl.load(RUN).config["stop"]["env_steps"] == BATCH


class Press(marl.Callback):
    def on_checkpoint(self, run, path):
        if run.iteration == 2:
            signal.raise_signal(signal.SIGINT)


def test_a_signal_just_after_a_periodic_save_adds_the_buffer_to_it(cli):
    words = [until(3), "checkpoints.every_env_steps=1", f"callbacks=['{__file__}:Press']"]
    assert cli("train", *REPLAY, *words).status == 130
    assert cli(*RESUME).err == ""
    assert column("learner/a/replay_size") == [2 * BATCH, 4 * BATCH, 6 * BATCH]
    has_one = ["replay" in reading.read_state(one) for one in finding.checkpoints_of(RUN)]
    assert has_one == [False, True, False]


@pytest.mark.slow
def test_the_replay_buffer_outlasts_sigterm(cli):
    with forked("train", *REPLAY, "stop.env_steps=1e9") as command:
        command.until(lambda: column("iteration"))
        command.signal(signal.SIGTERM)
        assert command.status() == 143
    done = marl.load(RUN).env_steps // BATCH
    assert cli(*RESUME, until(done + 1)).err == ""
    assert column("learner/a/replay_size")[-1] == 2 * BATCH * (done + 1)
