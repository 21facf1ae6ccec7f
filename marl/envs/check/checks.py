"""The checks of `marl check`, in the order in which they run.

They are those of training, over more steps: what fails here is refused there.
"""

import dataclasses
import textwrap
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import closing, redirect_stdout
from io import StringIO
from typing import Any

import numpy as np

from marl.envs import learnability
from marl.envs.batched import BatchedEnv
from marl.envs.check.replay import check_copies, check_pictures
from marl.envs.check.twin import check_twin
from marl.envs.faults import Breach, Finding
from marl.envs.game import Game
from marl.envs.game_code import GameCode
from marl.envs.interfaces.lookalike import Forwarding
from marl.envs.probe import random_actions
from marl.envs.teams import described
from marl.errors import GameError, Notice, UserError

TWIN_COPIES = 512
TIMED_SECONDS = 1.0

Check = Callable[[Game, int, int], list[Finding]]


def check(game: Game, steps: int, seed: int) -> dict[str, Any]:
    """Run every check. An unknown game or argument is a `UserError`, and not a finding."""
    with warnings.catch_warnings(action="ignore"), GameCode(game.name):
        # Not `game` itself, which would take the next env for this one if they are the same.
        Game(game.config).make_one().close()
    checks: dict[str, Check] = {
        "spaces": _spaces,
        "play": _play,
        "api": _api,
        "seeding": _seeding,
        "pictures": _pictures,
        "twin": _twin,
    }
    findings: list[Finding] = []
    # Each plays the game, so after a failure the next would only meet the same fault again.
    for name, run in checks.items():
        if _passed(findings):
            findings += _attempt(name, run, game, steps, seed)
    flawed = {finding.check for finding in findings if finding.status in ("warning", "failed")}
    findings = [one for one in findings if one.status != "ok" or one.check not in flawed]
    return {
        "env": game.name,
        "ok": _passed(findings),
        "findings": [dataclasses.asdict(finding) for finding in findings],
        "env_steps_per_second": _speeds(game, steps, seed) if _passed(findings) else {},
    }


def _passed(findings: list[Finding]) -> bool:
    return all(finding.status != "failed" for finding in findings)


def _attempt(name: str, run: Check, game: Game, steps: int, seed: int) -> list[Finding]:
    known = len(game.faults.warnings)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", Notice)
        try:
            findings = run(game, steps, seed)
        except Breach as breach:
            findings = [breach.finding]
        except GameError as error:
            fix = "Start from the traceback's last line."
            findings = [Finding("play" if name == "spaces" else name, "failed", str(error), fix)]
        except UserError as error:
            findings = [_from_message(name, "failed", str(error))]
    new = list(game.faults.warnings.values())[known:]
    told = {f"{finding.detail} {finding.fix}" for finding in new}
    # The other checks replay what these have already remarked on.
    notices = (str(one.message) for one in caught if one.category is Notice)
    remarks = dict.fromkeys(notices if name in ("spaces", "twin") else ())
    return findings + new + [_from_message(name, "warning", n) for n in remarks if n not in told]


def _from_message(name: str, status: Any, message: str) -> Finding:
    """marl's own messages end with a sentence that gives the fix."""
    problem, stop, fix = message.replace(".\n", ". ").rpartition(". ")
    return Finding(name, status, f"{problem}.", fix) if stop else Finding(name, status, message)


def _spaces(game: Game, steps: int, seed: int) -> list[Finding]:
    spec = game.spec
    lines = [
        f"{'turn-based' if spec.turn_based else 'parallel'}; agents: {len(spec.agents)}; "
        f"teams: {described(spec)}"
    ]
    for group, members in spec.groups.items():
        kinds = [(spec.observation_codecs[a].shape, spec.action_spaces[a]) for a in members]
        for agent, kind in zip(members, kinds, strict=True):
            if kind != kinds[0]:
                problem = f"{members[0]} and {agent} share the group {group}, but not their spaces."
                game.faults.warn("groups", problem, "Part them in the plugin's groups.")
        lines.append(f"group {group} sees {list(kinds[0][0])} and acts in {kinds[0][1]}")
    learnability.check_description(game)
    return [Finding("spaces", "ok", "\n".join(lines))]


def _play(game: Game, steps: int, seed: int) -> list[Finding]:
    probe = game.play_randomly(seed, steps)
    # Training would take the plugin's own choice of reward.
    by_default = game.plugin.defaults.get("env", {}).get("reward", "own")
    learnability.check_play(game, probe, by_default != "own")
    played, episodes = len(probe.rewards), len(probe.lengths)
    how_long = f"in {played:,} random steps"
    learnability.warn_of_no_reward(game, game.spec.agents, probe.paid, how_long)
    if not episodes:
        learnability.warn_of_no_ending(game, how_long)
    if probe.unused_state and game.spec.state_size:
        problem = f"A critic cannot use state(), as {probe.unused_state}."
        raise Breach("state", problem, "Mend it, or hide it with EnvPlugin(use_state=False).")
    masks = Finding("masks", "ok", "each fits its actions, and allows at least one")
    return [
        Finding("observations", "ok", "each lies in its space"),
        Finding(
            "numbers", "ok", f"rewards{' and state()' * bool(game.spec.state_size)} are finite"
        ),
        masks if game.spec.masked else Finding("masks", "skipped", "the game has none"),
        Finding("endings", "ok", f"{episodes:,} in {played:,} steps"),
    ]


def _api(game: Game, steps: int, seed: int) -> list[Finding]:
    env = game.make() if game.plugin.batched is None else None
    if env is None or isinstance(env, Forwarding):
        return [Finding("api", "skipped", "the game is not a PettingZoo env")]
    test = "api_test" if game.spec.turn_based else "parallel_api_test"
    # Its warnings are advice on style, such as how to name agents.
    with GameCode(game.name), warnings.catch_warnings(action="ignore"), closing(env):
        import pettingzoo.test

        try:
            with redirect_stdout(StringIO()):
                env.reset(seed=seed)
                for index, agent in enumerate(env.possible_agents):
                    env.action_space(agent).seed(seed + index)
                getattr(pettingzoo.test, test)(env, num_cycles=steps)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            reason = textwrap.shorten(f"{type(error).__name__}: {error}", 300)
            line = textwrap.shorten(place.line or "", 100)
            problem = (
                f"marl can play it, but PettingZoo's own test stops with {reason}\n"
                f"at {place.filename}:{place.lineno}: {line}"
            )
            fix = f"For other libraries, make pettingzoo.test.{test}(env) pass."
            return [Finding("api", "warning", problem, fix)]
    return [Finding("api", "ok", f"PettingZoo's {test} passes")]


def _seeding(game: Game, steps: int, seed: int) -> list[Finding]:
    check_copies(game, steps, seed)
    return [
        Finding("seeding", "ok", "the same seed and actions give the same episode"),
        Finding("copies", "ok", "playing one does not change another"),
    ]


def _pictures(game: Game, steps: int, seed: int) -> list[Finding]:
    same = Finding("pictures", "ok", "they are the same with and without a render_mode")
    return [same] if check_pictures(game, min(steps, 20), seed) else []


def _twin(game: Game, steps: int, seed: int) -> list[Finding]:
    if not game.has_twin:
        return [Finding("twin", "skipped", "the game has none with these settings")]
    check_twin(game, steps, seed)
    return [Finding("twin", "ok", f"it matches the reference env for {steps} steps")]


def _speeds(game: Game, steps: int, seed: int) -> dict[str, float]:
    rng, speeds = np.random.default_rng(seed), {}
    with warnings.catch_warnings(action="ignore"), GameCode(game.name):
        if game.plugin.batched is None:
            batches = {"reference": game.reference(1, rng), "twin": game.twin(TWIN_COPIES, rng)}
        else:
            batches = {"batched": game.reference(TWIN_COPIES, rng)}
            batches["twin"] = game.twin(TWIN_COPIES, rng)
        for kind, batch in batches.items():
            if batch is not None:
                with closing(batch):
                    speeds[kind] = _steps_per_second(batch, steps, rng)
    return speeds


def _steps_per_second(batch: BatchedEnv, steps: int, rng: np.random.Generator) -> float:
    """Env steps a second over at most `steps` batch steps, counting resets and not the policy."""
    batch.reset(np.arange(batch.size))
    spent, taken = 0.0, 0
    while taken < steps and spent < TIMED_SECONDS:
        actions = random_actions(batch, rng)
        start = time.perf_counter()
        batch.step(actions)
        if batch.done.any():
            batch.reset(np.flatnonzero(batch.done))
        spent += time.perf_counter() - start
        taken += 1
    return taken * batch.size / spent
