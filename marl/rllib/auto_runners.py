"""The choice behind `resources.runners=auto`: as many remote runners as pay."""

import math
import pickle
import time
from contextlib import closing
from dataclasses import replace

import numpy as np

from marl.algorithms.plugin import plugin_of
from marl.config.resources import memory_limit, thread_limit
from marl.errors import UserError, notice
from marl.rllib import ray_start
from marl.rollouts.stepper import GameStepper
from marl.run_spec import RunSpec

# Below this many seconds for an env step, learning takes as long as sampling.
SLOW_STEP = 150e-6
# The seconds that runners must save over the run, to be worth Ray's start and their own.
LEAST_SAVED_IN_RUN = 10.0
# The seconds of each batch that a runner must play, to be worth the messages.
LEAST_SHARE = 0.04
RUNNER_BYTES = 2**30
PROBE_COPIES, PROBE_STEPS, PROBE_SECONDS = 8, 12, 0.1


def choose_runners(run_spec: RunSpec) -> RunSpec:
    """The RunSpec with `resources.auto_runners` decided, unless a run has recorded it already."""
    config, resources = run_spec.config, run_spec.config.resources
    stock = plugin_of(run_spec).rllib is not None
    if resources.overlap and (stock or not resources.runners or resources.auto_runners == 0):
        raise UserError(
            f"{run_spec.sampling.name} has no resources.overlap. Remove it, or use rllib_appo."
            if stock
            else "resources.overlap needs a remote runner. Use resources.runners=1 or more."
        )
    if resources.runners != "auto" or resources.auto_runners is not None:
        return run_spec
    most = min(
        resources.threads or thread_limit(),
        run_spec.sampling.num_envs,
        memory_limit() // (2 * RUNNER_BYTES),
    )
    count = 1
    # RLlib's own runner cannot share with this process, a batched game is fast already, and no
    # other process can import the user's script.
    in_script = any(path.startswith("__main__:") for path in config.env.imports)
    alone = stock or config.ray.address or in_script or plugin_of(run_spec).playback
    if most > 1 and not (alone or run_spec.game.vectorized):
        count = _samplers_that_pay(run_spec, most)
    runners = count if resources.overlap else count - 1
    if runners:
        notice(
            f"Sampling on {runners} remote runner{'s' * (runners > 1)}"
            f"{'' if resources.overlap else ' and in this process'}. "
            f"resources.auto_runners={runners} repeats this choice."
        )
    resources = replace(resources, auto_runners=runners)
    return replace(run_spec, config=replace(config, resources=resources))


def _samplers_that_pay(run_spec: RunSpec, most: int) -> int:
    stop, step = run_spec.config.stop, step_seconds(run_spec)
    run = min(step * (stop.env_steps or math.inf), 60 * (stop.minutes or math.inf))
    batch = step * run_spec.rollout_length * run_spec.sampling.num_envs
    if step < SLOW_STEP or run * (1 - 1 / most) < LEAST_SAVED_IN_RUN:
        return 1
    return max(1, min(most, int(batch / LEAST_SHARE))) if _can_be_sent(run_spec) else 1


def _can_be_sent(run_spec: RunSpec) -> bool:
    """A game that was given as an object may hold an open file or a connection."""
    ray_start.prepare()
    from ray import cloudpickle

    try:
        cloudpickle.dumps(run_spec)
    except (TypeError, pickle.PicklingError) as error:
        notice(f"Only this process samples, as the game cannot be sent to another ({error}).")
        return False
    return True


def step_seconds(run_spec: RunSpec) -> float:
    """How long one copy of the game takes over a step of random play.

    This is the lower quartile of short timings. Other programs on the machine lengthen only a few
    of those, and unlike CPU time it counts a game's waiting for a simulator.
    """
    game, rng = run_spec.game, np.random.default_rng(0)
    seconds: list[float] = []
    with closing(game.batch(min(PROBE_COPIES, run_spec.sampling.num_envs), rng)) as env:
        stepper = GameStepper.at_random(env, rng)
        while len(seconds) < PROBE_STEPS and (len(seconds) < 2 or sum(seconds) < PROBE_SECONDS):
            if not stepper.live.all():
                stepper.start(np.flatnonzero(~stepper.live))
            began = time.perf_counter()
            stepper.step()
            seconds.append(time.perf_counter() - began)
        return float(np.quantile(seconds, 0.25)) / env.size
