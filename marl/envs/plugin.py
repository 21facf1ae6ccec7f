"""The contract of a `marl.envs` entry point."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from marl.config.env import Reduction
from marl.envs.batched import BatchedEnv
from marl.envs.board import Board
from marl.envs.sequence_form import GameTree
from marl.errors import UserError

Grouping = Callable[[Sequence[str]], Mapping[str, Sequence[str]]]

# In a step's `info[agent]`: learn from this number, and report the reward itself.
TRAINING_REWARD = "training_reward"


@dataclass(frozen=True, kw_only=True)
class EnvPlugin:
    """A game, and what a plain callable cannot say about it.

    Attributes:
        make: From `**kwargs` to the reference env: a PettingZoo env or one that behaves like it,
            an RLlib `MultiAgentEnv`, or a Gymnasium env with a Tuple of agents. It is given
            `render_mode="rgb_array"` for video. Its rewards are raw: to train on clipped or shaped
            ones, put them in `info[agent]["training_reward"]`.
        batched: In place of `make`, for a game with no reference env:
            `(size, rng, **kwargs) -> BatchedEnv`.
        for_kwargs: For a suite of tasks: from `**kwargs` to the plugin that is used in place of
            this one, with that task's teams, defaults and so on.
        arguments: Gives the names that `make` accepts, where its signature does not.
        preprocessing: A dataclass with defaults, whose fields become `env.preprocessing.*`.
            `make` and each controller then take an instance as their first argument.
        twin: `(spec, size, rng, **kwargs) -> BatchedEnv`. Raises `NoTwin` for arguments that it
            does not implement.
        groups, teams: From the agents' names to `{name: agents}`. Teams that are not given are
            not known, unless all agents are always paid the same, or two agents' rewards cancel.
        interchangeable: The agents of a group are alike, and what each sees tells it from the
            others. `model.agent_id=auto` then does not tell a shared policy which one it is.
        entities: The arguments with which its observations hold lists of entities. They are the
            defaults under a model that reads such lists.
        use_state: False if the game's `state()` must not reach a critic.
        has_winner: The team with the highest return wins an episode. If `metrics` gives a
            `score/AGENT` for each agent, those decide it and not the returns.
        metrics: From a reference env whose episode has just ended, or been cut short by an
            evaluation, to its own metrics.
        reductions: How numbers in `info` become an episode's metrics, under any `env.metrics`:
            `{"cost": "sum"}`.
        seeded: The seed of `reset` alone decides an episode, whatever the env played before. It
            need not be said of a game with a twin. Other games are examined, and unless that shows
            the same, evaluation plays their episodes one after another in one env.
        payoffs: For a two-player matrix game, repeated or not: from `**kwargs` to the rewards of
            one round, [player, first player's action, second player's action].
        tree: From `**kwargs` to the game's whole tree, which makes `marl exploit` exact. Raises
            `NoTree` where it is too large.
        perfect_information: It has turns, no chance, and nothing hidden from any agent. Its
            players are then told the moves so far, and search may play it.
        symmetries: For search: from `**kwargs` to a pair `(cells, actions)` for each way to turn
            the board. The turned board shows `observation.ravel()[cells]` and `legal[actions]`.
        rules: For search, in place of deep copies of the env: from `**kwargs` to a
            `marl_plugins.search.rules.Rules`, which plays many positions at once.
        action_names: From `**kwargs` to a name for each discrete action.
        observation_names: From a reference env and an agent to a name for each number of its flat
            observation, for a replay. They are used if there are as many as the numbers.
        move_name: For `marl play`, where a move's name depends on the position or a move is secret:
            from `(env, mover, action, viewer)` to the name of a legal move that is about to be
            made, or None if the viewer may not know of it.
        keys: From `**kwargs` to the action for each set of held keys, by pygame's key names in
            alphabetical order: `{(): 0, ("up",): 2, ("space", "up"): 10}`. Where an action
            is a vector, the number is the part of it that those keys push to its upper bound.
        text: From a reference env and an agent to the board as that agent may see it, for
            `marl play`. Without it, `render_mode="ansi"` is used if the game has that.
        board: From the same to a `marl.Board`, to click on in `marl play ui=browser`.
        opponent: Who fills the other seats in `marl play`, if nobody is named.
        controllers: For another env's name, a callable like `make` that gives this game with that
            env's spaces, so that its policies and opponents can play this one.
        episodes: How many `marl evaluate` plays unless told: fewer where they are slow.
        max_episode_steps: Evaluation cuts an episode short after this many steps, and says so.
        advice: From a new run's config to a note that is shown as it starts, or None: that this
            run will not learn, say, and which one would.
        defaults: Training config for this game, under any experiment and override:
            `{"stop": {"env_steps": 1e6}}`. Under "algorithm", a plain value is for every algorithm
            that has that key, and a family's or an algorithm's name holds its own:
            `{"algorithm": {"gamma": 0.9, "ppo": {"lr": 1e-3}}}`.
    """

    make: Callable[..., Any] | None = None
    batched: Callable[..., BatchedEnv] | None = None
    for_kwargs: "Callable[..., EnvPlugin] | None" = None
    arguments: Callable[[], Collection[str]] | None = None
    preprocessing: type | None = None
    twin: Callable[..., BatchedEnv] | None = None
    groups: Grouping | None = None
    teams: Grouping | None = None
    interchangeable: bool = False
    entities: Mapping[str, Any] = field(default_factory=dict)
    use_state: bool = True
    has_winner: bool = False
    metrics: Callable[[Any], Mapping[str, float]] | None = None
    reductions: Mapping[str, Reduction] = field(default_factory=dict)
    seeded: bool = False
    payoffs: Callable[..., np.ndarray] | None = None
    tree: Callable[..., GameTree] | None = None
    perfect_information: bool = False
    symmetries: Callable[..., Sequence[tuple[Any, Any]]] | None = None
    rules: Callable[..., Any] | None = None
    action_names: Callable[..., Sequence[str]] | None = None
    observation_names: Callable[[Any, str], Sequence[str]] | None = None
    move_name: Callable[[Any, str, int, str], str | None] | None = None
    keys: Callable[..., Mapping[tuple[str, ...], int]] | None = None
    text: Callable[[Any, str], str] | None = None
    board: Callable[[Any, str], Board] | None = None
    opponent: str = "random"
    controllers: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    episodes: int = 100
    max_episode_steps: int = 10_000
    advice: Callable[[Any], str | None] = lambda config: None
    defaults: Mapping[str, Any] = field(default_factory=dict)


def as_plugin(entry: Any, name: str) -> EnvPlugin:
    """What an entry point or a factory names, as an `EnvPlugin`."""
    if not isinstance(entry, EnvPlugin) and not callable(entry):
        raise UserError(
            f"The env {name} is an instance of {type(entry).__name__}, and marl needs many copies. "
            "Point it at a class or a function that makes a new env, or at an EnvPlugin."
        )
    plugin = entry if isinstance(entry, EnvPlugin) else EnvPlugin(make=entry)
    if not (plugin.make or plugin.batched or plugin.for_kwargs):
        raise UserError(f"The EnvPlugin of {name} makes no game. Give it make= or batched=.")
    if plugin.make is not None and _makes_batches(plugin.make):
        return replace(plugin, make=None, batched=plugin.make)
    return plugin


def parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Those of its signature. Compiled code may have none."""
    try:
        return inspect.signature(function).parameters
    except ValueError:
        return {}


def _makes_batches(make: Callable[..., Any]) -> bool:
    if isinstance(make, type):
        return issubclass(make, BatchedEnv)
    return list(parameters(make))[:2] == ["size", "rng"]
