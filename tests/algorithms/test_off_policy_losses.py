"""Each loss over a whole buffer, against one worked out step by step from the game's own diary."""

from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
import torch
from in_process import sampler_for
from off_policy_games import Comings, started
from torch.distributions import Categorical, Normal, TanhTransform, TransformedDistribution

from marl.algorithms.replay.losses import move_weights

TEAMS = {"us": ["a_0", "a_1", "b_0"], "them": ["c_0"]}
GAMMA, NOISE, ROLLOUT = 0.9, 0.3, 10
DIALS, POOLED = "env.kwargs.continuous=true", "env.reward=team_mean"
RECURRENT = ("model.previous=true", "model.memory=8", "algorithm.sequence_length=3")


class Unlucky:
    """In place of a generator: every sequence is drawn once, and every normal draw is NOISE."""

    def integers(self, high, size):
        return np.arange(high)

    def permutation(self, count):
        return np.arange(count)[::-1]

    def standard_normal(self, shape, dtype):
        return np.full(shape, NOISE, dtype)

    # So each Gumbel draw is the likeliest action.
    standard_exponential = standard_normal


@contextmanager
def after_play(*words):
    """A learner whose networks all differ, and a batch of every move for each of its groups."""
    game = ["env.factory=off_policy_games:Comings", "env.teams={us:[a_0,a_1,b_0],them:[c_0]}"]
    settings = [
        f"algorithm.gamma={GAMMA}",
        "algorithm.warmup_env_steps=1000",
        "algorithm.updates=1",
        "model.agent_id=false",
    ]
    with started(*game, *settings, "algorithm.num_envs=4", "algorithm.reward_scale=1", *words) as (
        _,
        learner,
        start,
    ):
        torch.manual_seed(0)
        for network in [*learner.policies.values(), *learner._networks.values()]:
            for name, parameter in network.named_parameters():
                # A target keeps its policy's memory, or it would depend on where sequences start.
                if not name.startswith("actor."):
                    parameter.data += 0.2 * torch.randn_like(parameter)
        for policy in learner.policies.values():
            for name, normalizer in policy.normalizers.items():
                if name != "previous":
                    normalizer.mean.fill_(0.5)
                    normalizer.variance.fill_(4 if name == "state" else 0.25)
        # Now and then an agent joins a team that is gone, for which a new run would stop.
        learner.run_spec.game.faults.tolerant = True
        sampler = sampler_for(learner.run_spec, start, policies=learner.policies)
        Comings.diary.clear()
        for _ in range(3):
            learner.learn(sampler.sample(ROLLOUT).rollouts, 0)
        learner.rng = Unlucky()
        batches = next(learner.batches(list(learner.buffers)))
        with torch.no_grad():
            yield learner, batches


def outputs(networks, agent, life):
    """An agent's action head after all that it has seen, one step at a time."""
    network = networks[agent[0]]
    inputs = {"memory": torch.zeros(1, network.memory_size)}
    for sight in life if network.memory_size else life[-1:]:
        inputs["observation"] = (torch.tensor(sight["seen"])[None] - 0.5) / 0.5
        if network.memory_size:
            previous = inputs["previous"] = torch.zeros(1, network.policy_spec.previous_size)
            if "action" in sight:
                action = sight["action"]
                encoded = np.eye(len(sight["legal"]))[action] if np.ndim(action) == 0 else action
                previous[0] = torch.tensor([*encoded, sight["reward"]])
        features, inputs["memory"] = network.actor_features(inputs)
    return network.action_head(features)[0]


def mean(term, present):
    return float(term @ move_weights(present))


def normalized(state):
    return (torch.tensor(state) - 0.5) / 2


def mixed(mixer, values, state):
    """The paper's mixer, with its four hypernetworks taken apart."""
    first = (mixer.first.weight @ normalized(state) + mixer.first.bias).split([64, 64, 32, 32])
    w1 = mixer.input_weights(first[0].relu()).abs().reshape(len(values), 32)
    w2 = mixer.output_weights(first[1].relu()).abs()
    w2 = w2 / max(1, (w1 @ w2).mean())
    hidden = torch.nn.functional.elu((torch.tensor(values) - mixer.level) @ w1 + first[3])
    return float(hidden @ w2 + mixer.output_bias(first[2].relu()) + mixer.offset)


def moves_ahead(step, agents):
    """They end when all its agents are gone or one is cut short, and not with an iteration."""
    steps = step["episode"][step["time"] :]
    moves = steps[:1]
    for following in steps[1:]:
        cut = [a for a in agents if a in moves[-1]["after"] and a not in following["before"]]
        if cut or not set(agents) & set(following["before"]):
            break
        moves.append(following)
    return moves


def q_error(learner, step, agents, group, double):
    settings, moves = learner.settings, moves_ahead(step, agents)
    mixes = learner.run_spec.sampling.name == "qmix" and len(agents) > 1

    def best(agent, last):
        life = last["after"][agent]
        judged = outputs(learner.targets, agent, life)
        preferred = outputs(learner.policies, agent, life) if double else judged
        return float(judged[max(np.flatnonzero(life[-1]["legal"]), key=lambda a: preferred[a])])

    def chosen(agent):
        return float(
            outputs(learner.policies, agent, step["before"][agent])[step["actions"][agent]]
        )

    def reward(move):
        total = sum(move["rewards"].get(agent, 0) for agent in agents)
        return total if learner.run_spec.config.env.reward == "team_sum" else total / len(agents)

    def n_step_return(n):
        last = moves[n - 1]
        later = [best(agent, last) if agent in last["after"] else 0.0 for agent in agents]
        future = sum(later)
        if mixes and set(agents) & set(last["after"]):
            future = mixed(learner.target_mixers[group], later, last["next_state"])
        paid = sum(GAMMA**k * reward(move) for k, move in enumerate(moves[:n]))
        return settings.reward_scale * paid + GAMMA**n * future

    now = [chosen(agent) if agent in step["before"] else 0.0 for agent in agents]
    value = mixed(learner.mixers[group], now, step["state"]) if mixes else sum(now)
    lam, lengths = settings.td_lambda, range(min(settings.n_step, len(moves)), len(moves) + 1)
    weights = [(1 - lam) * lam**k for k in range(len(lengths) - 1)] + [lam ** (len(lengths) - 1)]
    target = sum(w * n_step_return(n) for w, n in zip(weights, lengths, strict=True) if w)
    return (value - target) ** 2


@pytest.mark.parametrize(
    "words",
    [
        ("algorithm=iql",),
        ("algorithm=iql", "algorithm.double_q=false"),
        ("algorithm=iql", "model=gru", *RECURRENT),
        ("algorithm=vdn",),
        ("algorithm=vdn", "env.reward=team_sum"),
        ("algorithm=qmix",),
        ("algorithm=iql", "algorithm.n_step=3", "algorithm.reward_scale=2"),
        ("algorithm=qmix", "algorithm.td_lambda=0.6"),
        ("algorithm=vdn", "algorithm.td_lambda=0.6", "algorithm.n_step=2"),
        ("algorithm=qmix", "algorithm.td_lambda=0.6", "model=gru", *RECURRENT[:2]),
        ("algorithm=qmix", "model=lstm", *RECURRENT),
    ],
    ids=" ".join,
)
def test_the_q_losses(words):
    with after_play(*words) as (learner, batches):
        units = {name: [agents] for name, agents in TEAMS.items()}
        if "algorithm=iql" in words:
            units = {"a": [["a_0"], ["a_1"]], "b": [["b_0"]], "c": [["c_0"]]}
        assert set(batches) == set(units)
        for group, batch in batches.items():
            errors = [
                q_error(learner, step, agents, group, "algorithm.double_q=false" not in words)
                for step in Comings.diary
                for agents in units[group]
                if set(agents) & set(step["before"])
            ]
            loss = learner.loss(batch, learner.evaluate(batch))["value_loss"]
            assert mean(loss, batch.present) == pytest.approx(np.mean(errors), rel=1e-4)
    # Among those steps are the hard ones: a team is wholly replaced, and a team is wiped out.
    ours = [(set(step["after"]) - {"c_0"}, step) for step in Comings.diary]
    assert any(
        left and left <= set(s["joining"]) and set(s["before"]) - {"c_0"} for left, s in ours
    )
    assert any(not step["after"] for step in Comings.diary)
    assert any(step["time"] and step["clock"] % ROLLOUT == 0 for step in Comings.diary)


def is_discrete(learner):
    return not learner.run_spec.config.env.kwargs.get("continuous")


def decide(learner, agent, life, next_step):
    """An action, and its cost."""
    soft, discrete = learner.run_spec.sampling.name == "masac", is_discrete(learner)
    raw = outputs(learner.targets if next_step and not soft else learner.policies, agent, life)
    legal = np.flatnonzero(life[-1]["legal"])
    action = max(legal, key=lambda one: raw[one]) if discrete else raw.tanh()
    if not soft:
        return action, 0 if next_step else 0.1 * float(raw.square().mean())
    temperature = learner.log_temperatures["abc".index(agent[0])].exp()
    if discrete:
        return action, -float(temperature * Categorical(logits=raw[legal]).entropy())
    mean, log_std = raw.double().chunk(2)
    spread = log_std.clamp(-5, 2).exp()
    squashed = TransformedDistribution(Normal(mean, spread), TanhTransform())
    action = (mean + NOISE * spread).tanh()
    return action.float(), float(temperature * squashed.log_prob(action).sum())


def judge(critics, state, actions, discrete):
    sizes = {"a_0": 3, "a_1": 3, "b_0": 2, "c_0": 2}
    if discrete:
        sizes = {agent: size + 1 for agent, size in sizes.items()}
        actions = {agent: torch.eye(sizes[agent])[int(one)] for agent, one in actions.items()}
    parts = [torch.as_tensor(actions.get(agent, torch.zeros(n))) for agent, n in sizes.items()]
    joint = torch.cat([*parts, torch.tensor([float(agent in actions) for agent in sizes])])
    return np.array([float(critic(normalized(state)[None], joint[None])) for critic in critics])


@pytest.mark.parametrize(
    "words",
    [
        ("algorithm=maddpg", "algorithm.saturation_penalty=0.1", DIALS, POOLED),
        ("algorithm=maddpg", "algorithm.saturation_penalty=0.1"),
        ("algorithm=masac", "algorithm.temperature=0.5", DIALS),
        ("algorithm=masac", "algorithm.temperature=0.5", POOLED),
        ("algorithm=masac", "model=gru", *RECURRENT, DIALS, POOLED),
    ],
    ids=" ".join,
)
def test_the_actor_critic_losses(words):
    with after_play(*words) as (learner, batches):
        batch, value_of = batches["all"], partial(judge, discrete=is_discrete(learner))
        teams = TEAMS if POOLED in words else {a: [a] for team in TEAMS.values() for a in team}
        found = zip(learner.evaluate_critics(batch), learner.evaluate_actors(batch), strict=True)
        for (team, agents), (judged, chosen) in zip(teams.items(), found, strict=True):
            present = batch.present * learner.members[team]
            critic = mean(learner.critic_loss(batch, judged)["value_loss"], present)
            actor = mean(learner.actor_loss(batch, chosen)["policy_loss"], present)
            assert len(learner.critics[team]) == (2 if "algorithm=masac" in words else 1)
            critic_losses, actor_losses = [], []
            for step in Comings.diary:
                if not (movers := set(agents) & set(step["before"])):
                    continue
                target = sum(step["rewards"][agent] for agent in movers) / len(agents)
                if left := set(agents) & set(step["after"]):
                    then = {a: decide(learner, a, life, True) for a, life in step["after"].items()}
                    actions = {agent: action for agent, (action, _) in then.items()}
                    value = value_of(
                        learner.target_critics[team], step["next_state"], actions
                    ).min()
                    target += GAMMA * (value - sum(then[a][1] for a in left) / len(agents))
                values = value_of(learner.critics[team], step["state"], step["actions"])
                critic_losses.append(np.square(values - target).sum())
                anew = {a: decide(learner, a, step["before"][a], False) for a in movers}
                actions = step["actions"] | {agent: action for agent, (action, _) in anew.items()}
                value = value_of(learner.critics[team], step["state"], actions).min()
                actor_losses.append(sum(cost for _, cost in anew.values()) / len(agents) - value)
            assert critic == pytest.approx(np.mean(critic_losses), rel=1e-4)
            assert actor == pytest.approx(np.mean(actor_losses), rel=1e-4, abs=1e-5)
