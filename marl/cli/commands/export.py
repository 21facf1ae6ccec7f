"""`marl export`."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from marl import files
from marl.cli.terminal import print_table
from marl.command import Command
from marl.config.validation import Range
from marl.errors import UserError
from marl.exporting import MARK

DEFAULT_FILE = "policy.onnx"


@dataclass(frozen=True)
class ExportSettings:
    """Write a checkpoint's policies as ONNX, with their normalisation, masks and memory."""

    checkpoint: str
    """A run, a checkpoint or trained:NAME."""
    seat: str | None = None
    """Export only this agent's or group's policy."""
    env: dict[str, Any] = field(default_factory=dict)
    """Changes to the checkpoint's game, such as those that lengthen its lists of entities."""
    agents: Annotated[int, Range(1, 256)] | None = None
    """How many agents a policy whose agents talk is to play; null: as many as the game has."""
    mixture: bool | None = None
    """false exports the latest policy of a PSRO run, which alone is not what that run plays."""
    onnx: str | None = None
    """The file; null: policy.onnx. Several policies get one each, as in policy_adversary.onnx."""
    output: str | None = None
    """A JSON file for their inputs and outputs, or the model itself if it ends in .onnx."""
    trust: bool = False
    """Open a checkpoint that names code to import."""


def run(settings: ExportSettings) -> dict[str, Any]:
    model, output = files.split_output(settings.output, "onnx", settings.onnx, DEFAULT_FILE, MARK)
    if model.suffix.lower() != ".onnx":
        raise UserError(f"onnx={settings.onnx} is no .onnx file. End its name with that.")
    from marl.exporting.export import export

    choices = settings.seat, settings.trust, settings.agents, settings.mixture, settings.env
    result = export(settings.checkpoint, model, *choices)
    if output is not None:
        files.write_json(output, result)
    return result


def show(result: dict[str, Any]) -> None:
    for one in result["models"]:
        rows = [
            (f"  {side.removesuffix('s')} {name}", form)
            for side in ("inputs", "outputs")
            for name, form in one[side].items()
        ]
        print_table((one["path"], f"plays {', '.join(one['agents'])}"), rows)


command = Command("Write a checkpoint's policies as ONNX", ExportSettings, run, show)
