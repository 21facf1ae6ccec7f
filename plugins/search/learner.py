"""AlphaZero's learning rule: the network is fitted to what search made of it."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch

from marl import Learner, Policy
from marl_plugins.search.board import board_of
from marl_plugins.search.network import outputs
from marl_plugins.search.rules import Symmetry
from marl_plugins.search.settings import AlphaZeroSettings
from marl_plugins.search.window import Columns, Window


class AlphaZeroLearner(Learner):
    """AlphaZero (Silver et al. 2018), with the policy target of Gumbel search.

    loss = -sum(search's policy * log(policy)) + value_weight * (value - target)^2
    """

    settings: AlphaZeroSettings

    def prepare(self) -> None:
        game = self.run_spec.game.spec
        symmetries = board_of(game).symmetries
        shape = game.observation_codecs[game.agents[0]].shape
        self._adams, self._windows, self._symmetries = {}, {}, {}
        for name, policy in self.policies.items():
            self._adams[name] = self.optimizer(name, dict(policy.named_parameters()))
            self._windows[name] = Window(self.settings.window)
            self._symmetries[name] = [_of_inputs(policy, shape, one) for one in symmetries]

    def learn(self, rollouts: Mapping[str, Any], progress: float) -> dict[str, float]:
        lr = self.settings.lr * (1 + (self.settings.lr_end - 1) * min(progress, 1))
        streams = zip(rollouts.items(), self.rng.spawn(len(rollouts)), strict=True)
        jobs = [partial(self._fit, name, rollout, lr, rng) for (name, rollout), rng in streams]
        results = self.side_by_side(jobs)
        return {key: value for one in results for key, value in one.items()} | {"lr": lr}

    def replay_state(self) -> Columns:
        return {
            f"{name}/{key}": column
            for name, window in self._windows.items()
            for key, column in window.oldest_first().items()
        }

    def load_replay_state(self, state: Columns) -> None:
        keys = {key: key.rpartition("/") for key in state}
        for name, window in self._windows.items():
            if own := {end: state[key] for key, (start, _, end) in keys.items() if start == name}:
                window.add(own)

    def _fit(
        self, name: str, rollout: Any, lr: float, rng: np.random.Generator
    ) -> dict[str, float]:
        settings, policy, window = self.settings, self.policies[name], self._windows[name]
        made, inputs, normalizer = rollout.acted, rollout.agent_inputs, policy.value_normalizer
        if not made.any():
            return {}
        # Values are in units of the game's rewards, with both signs as they cancel.
        paid = rollout.rewards[made & (rollout.rewards != 0)]
        normalizer.update(self.tensor(np.append(paid, -paid)))
        moves = {key: inputs[key][made] for key in ("observation", "legal", "search_policy")}
        window.add(moves | {"value": value_targets(rollout, settings.td_lambda)[made]})
        steps = math.ceil(settings.reuse * made.sum() / settings.batch_size)
        sums = torch.zeros(3, device=self.device)
        for _ in range(steps):
            drawn = window.take(rng.integers(len(window), size=settings.batch_size))
            turn_boards(drawn, self._symmetries[name])
            batch = {key: self.tensor(column) for key, column in drawn.items()}
            logits, values = outputs(policy, batch["observation"], batch["legal"])
            policy_loss = -(batch["search_policy"] * logits).sum(1).mean()
            value_loss = (values - normalizer.standardize(batch["value"])).square().mean()
            (policy_loss + settings.value_weight * value_loss).backward()
            norm = self._adams[name].step(lr, settings.max_grad_norm)
            sums += torch.stack([policy_loss, value_loss, norm]).detach()
        keys = (f"{name}/{key}" for key in ("policy_loss", "value_loss", "grad_norm"))
        return dict(zip(keys, (sums / steps).tolist(), strict=True))


def value_targets(rollout: Any, td_lambda: float) -> np.ndarray:
    """G = (1 - lambda) * search's value + lambda * (reward + G of the agent's next move).

    G is the search's value alone where the next move is not in this rollout, and in an opening,
    whose random moves say nothing of good play. As in search, a time limit ends the game.
    """
    targets = rollout.agent_inputs["search_value"].copy()
    copies, agents = np.indices(targets.shape[1:])
    continues, trusted = rollout.continues, rollout.acted & (rollout.agent_inputs["opening"] == 0)
    for step in reversed(range(len(targets))):
        following = rollout.next_step[step], copies, agents
        known = trusted[step] & (rollout.acted[following] | ~continues[step])
        result = rollout.rewards[step] + continues[step] * targets[following]
        targets[step] += known * td_lambda * (result - targets[step])
    return targets


def turn_boards(batch: Columns, symmetries: list[Symmetry]) -> None:
    """In place, turn an equal share of a minibatch by each symmetry, and leave one as it is."""
    seen, count = batch["observation"].reshape(len(batch["legal"]), -1), len(symmetries) + 1
    for index, (cells, actions) in enumerate(symmetries):
        rows = slice(index * len(seen) // count, (index + 1) * len(seen) // count)
        seen[rows] = seen[rows].take(cells, axis=1)
        for key in ("legal", "search_policy"):
            batch[key][rows] = batch[key][rows].take(actions, axis=1)


def _of_inputs(policy: Policy, shape: tuple[int, ...], symmetry: Symmetry) -> Symmetry:
    """The symmetry of an observation as that of a policy's input, which may add who it is."""
    spec = policy.policy_spec
    marked = np.zeros((1, *spec.observation.shape))
    spec.write_observation(marked, next(iter(spec.agents)), np.full((1, *shape), np.nan))
    order, places = np.arange(marked.size), np.flatnonzero(np.isnan(marked))
    order[places] = places[symmetry[0]]
    return order, symmetry[1]
