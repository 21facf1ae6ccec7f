"""The examples of docs/plugins.md: a setting and a loss term, on top of a replay learner."""

from dataclasses import dataclass

import pytest
from off_policy_games import QUICK

import marl


@dataclass(frozen=True)
class CautiousSettings(marl.QMIXSettings):
    caution: float = 1.0
    """The weight of a penalty on large values."""


class Cautious(marl.QMIXLearner):
    def loss(self, batch, output):
        penalty = self.settings.caution * output.value.square()
        return super().loss(batch, output) | {"caution": penalty}


cautious = marl.AlgorithmPlugin.based_on("qmix", settings=CautiousSettings, learner=Cautious)


class Lazy(marl.MADDPGLearner):
    def actor_loss(self, batch, output):
        return super().actor_loss(batch, output) | {"effort": 10 * output.actions.square().sum(1)}


lazy = marl.AlgorithmPlugin.based_on("maddpg", learner=Lazy)


class Misshapen(marl.IQLLearner):
    def loss(self, batch, output):
        return {"chosen": output.chosen}


misshapen = marl.AlgorithmPlugin.based_on("iql", learner=Misshapen)


def trained(name, game, *words):
    game = f"env.factory=off_policy_games:{game}"
    return marl.train([f"algorithm={__file__}:{name}", game, *QUICK, "stop.env_steps=600", *words])


def test_a_new_term_with_its_setting_moves_the_values_to_its_own_optimum():
    """With random moves and no future, a step pays (7 + 2.5) / 4, which the penalty divides."""
    words = ["algorithm.gamma=0", "algorithm.epsilon_end=1", "algorithm.caution=3"]
    metrics = trained("cautious", "TwoStep", *words, "env.teams={us:[a_0,a_1]}").metrics
    assert metrics["learner/us/value"] == pytest.approx(9.5 / 4 / (1 + 3), rel=0.15)
    assert metrics["learner/us/caution"] > 0


def test_a_term_on_the_actions_is_minimised():
    """Aim pays for actions whose squares add up to 0.75."""
    metrics = trained("lazy", "Aim", "env.teams={us:[a_0,b_0]}", "env.reward=team_mean").metrics
    assert 0 < metrics["learner/us/effort"] < 10 * 0.02


def test_a_term_of_the_wrong_shape_is_refused():
    with pytest.raises(marl.UserError, match="'chosen' has the shape"):
        trained("misshapen", "TwoStep")
