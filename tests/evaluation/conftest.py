import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from marl.checkpoints import finding, writing
from marl.checkpoints.format import Population, Progress
from marl.composition import compose
from marl.envs.game import Game
from marl.models.weights import Weights
from marl.training.new_run import new_run


def _playing(policies, chances):
    """The same networks, made to choose with fixed chances."""
    found = {}
    for name, weights in policies.items():
        head = {
            "action_head.weight": 0 * weights.arrays["action_head.weight"],
            "action_head.bias": np.log(np.array(chances, np.float32) + 1e-30),
        }
        found[name] = Weights(weights.policy_spec, weights.arrays | head)
    return found


@pytest.fixture(scope="session")
def save():
    """Writes a run's checkpoint without training it, and gives the checkpoint's folder.

    `chances` fixes its strategy, and `population` gives it PSRO members as (weight, chances).
    """

    def write(run, *words, chances=None, population=(), env_steps=0):
        config = compose(["model.hidden=[8]", *words])
        _, contents = new_run(config, Game(config.env))
        record, policies = contents.record, contents.policies
        members = {f"snapshot_{n}": _playing(policies, c) for n, (_, c) in enumerate(population)}
        if size := len(members):
            weights = dict.fromkeys(record.teams, [weight for weight, _ in population])  # noqa: RUF024
            past = Population(list(members), weights, weights, np.zeros((size, size)).tolist())
            record = replace(record, population=past)
        contents = replace(
            contents,
            record=replace(record, progress=Progress(env_steps)),
            policies=policies if chances is None else _playing(policies, chances),
            members=contents.members | members,
        )
        folder = Path(run) / finding.CHECKPOINTS / finding.folder_name(env_steps)
        writing.write(folder, contents, {})
        return folder

    return write


@pytest.fixture
def result_of(cli):
    """Runs a command that must succeed. Gives its JSON, with what it printed as "out" and "err"."""

    def run(*words):
        outcome = cli(*words, "output=result.json")
        assert outcome.status == 0, outcome.err
        return json.loads(Path("result.json").read_text()) | vars(outcome)

    return run
