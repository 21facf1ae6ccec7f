"""Reads a run's metrics for learning that has gone wrong while every number is still finite."""

import math
from collections.abc import Iterator, Mapping

from marl.errors import notice
from marl.run_spec import RunSpec

Metrics = Mapping[str, float]
# Sound values may lie past their bound by this many of the largest reward, and this share of it.
SLACK_IN_REWARDS = 5
SLACK_OF_BOUND = 0.25
# A sound update of PPO has a KL of about 0.01. A policy that goes from five equal choices to one in
# a single update has this much once the others are under 1% each.
OVERTURNING_KL = 3.0
NO_ENTROPY = 0.05
# A Gaussian's entropy stays as it was when its mean flies off.
FLYING_KL = 100.0
# Past about 20, a tanh or a softmax passes back no gradient, so learning cannot take it there.
STUCK_OUTPUT = 40.0


class InstabilityMonitor:
    """Says once that values have left the range that the rewards allow, and once that a policy has
    collapsed.

    A policy with no entropy has not collapsed for that: many games have one right move. It has
    collapsed if one update threw it there.
    """

    def __init__(self, run_spec: RunSpec) -> None:
        self._specs, self._sections = run_spec.policy_specs, run_spec.sections
        self._gamma = max(section.get("gamma", 1) for section in self._sections.values())
        self._said: set[str] = set()
        self._low = self._high = self._bonus = 0.0
        self._least_excess: dict[str, float] = {}
        self._kl: dict[str, float] = {}

    def update(self, metrics: Metrics, env_steps: int) -> None:
        for kind, found in (
            ("values", self._runaways(metrics)),
            ("policy", self._collapses(metrics)),
        ):
            if kind not in self._said and (problems := list(found)):
                self._said.add(kind)
                notice(f"At {env_steps:,} env steps, {problems[0]}")

    def _runaways(self, metrics: Metrics) -> Iterator[str]:
        """A value is a discounted sum of rewards, which may end at any move."""
        self._low = min([self._low, *_named(metrics, "reward_min").values()])
        self._high = max([self._high, *_named(metrics, "reward_max").values()])
        self._bonus = max([self._bonus, *map(abs, _named(metrics, "entropy_bonus").values())])
        if not (largest := max(-self._low, self._high)):
            return
        moves = 1 / (1 - self._gamma) if self._gamma < 1 else math.inf
        steps = self._low - self._bonus, self._high + self._bonus
        low, high = (reward and reward * moves for reward in steps)
        for owner, value in (_named(metrics, "value") | _named(metrics, "q_mean")).items():
            bound = min(max(value, low), high)
            excess = abs(value - bound)
            # New weights, or ones that know of a reward which has not come yet, may start outside.
            least = self._least_excess[owner] = min(excess, self._least_excess.get(owner, excess))
            if excess > 2 * least + SLACK_IN_REWARDS * largest + SLACK_OF_BOUND * abs(bound):
                yield (
                    f"the values of {owner} have diverged: their mean is {value:.3g}, and its "
                    f"rewards allow only {low:.3g} to {high:.3g}. {self._cure_of_values(owner)}"
                )

    def _collapses(self, metrics: Metrics) -> Iterator[str]:
        for name, spec in self._specs.items():
            kl, entropy, clipped, saturation = (
                metrics.get(f"learner/{name}/{key}", math.nan)
                for key in ("kl", "entropy", "clip_fraction", "saturation")
            )
            # Both are means over an update, so the entropy may show its end only in the next.
            moved, self._kl[name] = max(kl, self._kl.get(name, 0.0)), kl
            if spec.choices and moved > OVERTURNING_KL and entropy < NO_ENTROPY:
                how = f"one update had a KL of {moved:,.1f}, and left an entropy of {entropy:.2f}"
            elif kl > FLYING_KL and spec.continuous_size and not clipped < 0.5:
                how = f"one update had a KL of {kl:,.0f}"
            elif saturation > STUCK_OUTPUT:
                how = f"its outputs have grown to {saturation:,.0f}, where they have no gradient"
            else:
                continue
            cure = f"Lower algorithm.lr from {self._sections[name].get('lr', 'its default')}"
            cure += ", or set algorithm.target_kl=0.05" * ("target_kl" in self._sections[name])
            yield f"the policy {name} has collapsed: {how}. {cure}."

    def _cure_of_values(self, owner: str) -> str:
        section = self._sections.get(owner) or next(iter(self._sections.values()))
        scale = section.get("reward_scale", "auto")
        if scale != "auto" and not 0.01 < scale * max(-self._low, self._high) < 100:
            return "Set algorithm.reward_scale=auto."
        if section.get("mixer_slope", 1) is None:
            return "Set algorithm.mixer_slope=1."
        # A target network feeds on its own errors, the more the further it looks.
        also = f", or algorithm.gamma from {self._gamma}" * ("tau" in section)
        return f"Lower algorithm.lr from {section.get('lr', 'its default')}{also}."


def _named(metrics: Metrics, name: str) -> dict[str, float]:
    """Each `learner/OWNER/name`, by its owner."""
    return {
        key.removeprefix("learner/").removesuffix(f"/{name}"): value
        for key, value in metrics.items()
        if key.startswith("learner/") and key.endswith(f"/{name}")
    }
