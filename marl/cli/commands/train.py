"""`marl train`."""

import gc
from dataclasses import dataclass
from typing import Any

from marl import files
from marl.command import Command


@dataclass(frozen=True)
class TrainSettings:
    """Train agents on a game.

      marl train env=simple_adversary
      marl train env=rps algorithm=mappo model=gru algorithm.lr=3e-4 stop.minutes=5
      marl train experiment=benchmark_mpe
      marl train -m env=rps,simple_spread seed=0,1,2

    The groups are env, algorithm, model, competition and experiment; `marl list` shows their
    options. Add `--cfg job` to see every key and its value without training. Hydra's other flags
    work too: --config-dir, --config-name, --info.
    """

    overrides: tuple[str, ...] = ()


def run(settings: TrainSettings) -> dict[str, Any]:
    # Imports make many objects and little garbage. `training_job` turns collection on again.
    gc.disable()
    try:
        from marl.cli import hydra_app

        result = hydra_app.run(settings.overrides)
    finally:
        gc.enable()
    return result if isinstance(result, dict) else vars(result)


def show(result: dict[str, Any]) -> None:
    if "metrics" not in result:  # A multirun, --cfg and --info have printed their own.
        return
    if (score := result["metrics"].get("evaluation/score")) is not None:
        print(f"Evaluation score: {score:.3f}")
    print(f"The run is in {result['path']}")
    print(f"Next: marl evaluate {files.shell_word('checkpoint', result['path'])}")


command = Command("Train agents on a game", TrainSettings, run, show)
