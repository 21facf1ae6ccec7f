"""The work of `marl rps cycle`."""

from typing import Any

import marl
from marl import UserError, mean_interval
from marl_plugins.rps.chain import steady_state
from marl_plugins.rps.flow import Flow
from marl_plugins.rps.response import response_table
from marl_plugins.rps.settings import CycleSettings
from marl_plugins.rps.simulation import Record, simulate_policy, simulate_response

LABELS = {"frequency": "turns a round", "tie_rate": "tie rate", "payoff": "payoff a round"}


def measure_cycling(settings: CycleSettings) -> dict[str, Any]:
    plot = None if settings.plot is None else marl.output_path(settings.plot, "plot")
    result, flow, _ = cycling(settings)
    _print(result)
    if plot is None:
        print("Add plot=FILE.png to draw the triangle.")
    else:
        # Matplotlib is slow to import.
        from marl_plugins.rps.triangle import draw_triangle

        frequency = result.get("exact", result["simulated"])["frequency"]
        draw_triangle(plot, flow, f"{settings.population} players: {frequency:+z.4f} turns a round")
        print(f"The triangle is in {settings.plot}")
    return result


def cycling(settings: CycleSettings) -> tuple[dict[str, Any], Flow, Record]:
    """The command's result, the flow between the states, and the simulation itself."""
    result: dict[str, Any] = {"population": settings.population, "a": settings.a}
    if settings.checkpoint is None:
        response = response_table(settings.win, settings.tie, settings.loss)
        shape, rounds = _size(settings, repeats=200, rounds=2000, most_throws=30_000_000)
        steady = steady_state(response, settings.population)
        record = simulate_response(response, shape, rounds, settings.seed)
        flow = Flow.of(steady.states, steady.distribution, steady.drift)
        result["exact"] = {
            "frequency": steady.frequency,
            "tie_rate": steady.tie_rate,
            "payoff": steady.payoff(settings.a),
            "states": steady.states.tolist(),
            "distribution": steady.distribution.tolist(),
        }
    else:
        shape, rounds = _size(settings, repeats=10, rounds=300, most_throws=3_000_000)
        record = simulate_policy(marl.load(settings.checkpoint), shape, rounds, settings.seed)
        flow = Flow.of(*record.flow())
    result["simulated"] = _summary(record, settings.a) | {"repeats": shape[0], "rounds": rounds}
    return result, flow, record


def _size(
    settings: CycleSettings, repeats: int, rounds: int, most_throws: int
) -> tuple[tuple[int, int], int]:
    repeats, rounds = settings.repeats or repeats, settings.rounds or rounds
    if (throws := repeats * rounds * settings.population) > most_throws:
        raise UserError(
            f"That simulation is {throws:,} throws, and the most is {most_throws:,}. "
            "Lower repeats or rounds."
        )
    return (repeats, settings.population), rounds


def _summary(record: Record, a: float) -> dict[str, Any]:
    found = {name: mean_interval(values) for name, values in record.figures(a).items()}
    means = {name: mean for name, (mean, *_) in found.items()}
    intervals = {name: ends for name, (_, *ends) in found.items()}
    return means | {"ci95": intervals, "response": record.response()}


def _print(result: dict[str, Any]) -> None:
    exact, simulated = result.get("exact"), result["simulated"]
    print(
        f"{result['population']} players, a={result['a']:g}. "
        f"Simulated {simulated['repeats']:,} times for {simulated['rounds']:,} rounds."
    )
    print(f"{'':15}{'     exact' if exact else ''}  simulated  95% interval")
    for name, label in LABELS.items():
        low, high = simulated["ci95"][name]
        known = f"{exact[name]:z10.5f}" if exact else ""
        print(f"{label:15}{known}{simulated[name]:z11.5f}  [{low:z.5f}, {high:z.5f}]")
    if not exact:
        shifts = {name: shift for name, shift in simulated["response"].items() if shift}
        keys = (f"{name}.{way}={p:.3f}" for name in shifts for way, p in shifts[name].items())
        print("Its mean response:", *keys)
