"""Which setting comes next, and which trials are worth finishing. Both follow from the state."""

from typing import TYPE_CHECKING, Any

import numpy as np
import optuna
from optuna import distributions
from optuna.trial import TrialState, create_trial

from marl.sweeps.space import Point, Space
from marl.sweeps.state import SweepState, Trial

if TYPE_CHECKING:
    from marl.rllib.tune import Asha


def next_point(state: SweepState, seed: int) -> Point | None:
    """A setting to try, or None when all have been begun."""
    if not state.space.intervals:
        begun = {frozenset(trial.point.items()) for trial in state.trials}
        return next((p for p in state.space.grid() if frozenset(p.items()) not in begun), None)
    return _suggestion(state, seed) if len(state.trials) < state.options.trials else None


def _suggestion(state: SweepState, seed: int) -> Point:
    """The study is made anew from the state each time, so a resumed search goes on as it was."""
    space, options = state.space, state.options
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(
        seed=int(np.random.SeedSequence([seed, len(state.trials)]).generate_state(1)[0]),
        n_startup_trials=min(10, max(3, options.trials // 3)),
    )
    study = optuna.create_study(
        direction="maximize" if options.mode == "max" else "minimize", sampler=sampler
    )
    ranges = _distributions(space)
    for trial in state.trials:
        if trial.state != "unfinished" and space.holds(trial.point):
            study.add_trial(_as_optuna(trial, space, ranges))
    chosen = study.ask(ranges).params
    return {key: chosen[key] for key in space.lists} | {
        key: interval.text(chosen[key]) for key, interval in space.intervals.items()
    }


def _distributions(space: Space) -> dict[str, Any]:
    ranges: dict[str, Any] = {
        key: distributions.CategoricalDistribution(texts) for key, texts in space.lists.items()
    }
    for key, one in space.intervals.items():
        if one.whole:
            ranges[key] = distributions.IntDistribution(int(one.low), int(one.high), one.log)
        else:
            ranges[key] = distributions.FloatDistribution(one.low, one.high, one.log)
    return ranges


def _as_optuna(trial: Trial, space: Space, ranges: dict[str, Any]) -> Any:
    """A failure counts as pruned at once, which ranks it last. Optuna would ignore a failed one."""
    finished = trial.state == "finished"
    return create_trial(
        state=TrialState.COMPLETE if finished else TrialState.PRUNED,
        value=trial.score if finished else None,
        intermediate_values={int(at): value for at, value in trial.curve.items() if trial.stopped},
        params={k: text if k in space.lists else float(text) for k, text in trial.point.items()},
        distributions=ranges,
    )


def asha(state: SweepState) -> "Asha":
    """An ASHA that has seen the curves of the trials so far."""
    from marl.rllib.tune import Asha

    judge = Asha(state.options.require_mode())
    for trial in state.trials:
        for percent, value in trial.curve.items():
            judge.keeps(trial.number, int(percent), value)
    return judge
