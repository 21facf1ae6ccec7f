"""`model=rps_predictors`: its settings and entry point. Torch is imported only to build it."""

from dataclasses import dataclass
from typing import Annotated, Any

from marl import ModelPlugin, Range, UserError

# One-hot: the rival's last throw or none. Then the player's own last throw, and its reward.
OBSERVED, WITH_PREVIOUS = 4, 8


@dataclass(frozen=True)
class PredictorSettings:
    """Attention over predictors of the rival's next throw, for rock-paper-scissors."""

    heads: Annotated[int, Range(1, 64)] = 4
    """How many ways there are of weighing the predictors."""
    width: Annotated[int, Range(1, 1024)] = 32
    """The width of the layers that turn the heads' findings into a preference for a throw."""


def _encoder(settings: PredictorSettings, shape: tuple[int, ...]) -> Any:
    from marl_plugins.rps.attention import Unchanged

    if tuple(shape) != (OBSERVED,):
        raise UserError(
            "model=rps_predictors plays only env=rps with three throws, with algorithm=ippo and "
            "no model.agent_id. Use model=gru for anything else."
        )
    return Unchanged(OBSERVED)


def _memory(settings: PredictorSettings, width: int) -> Any:
    from marl_plugins.rps.attention import PredictorAttention

    if width != WITH_PREVIOUS:
        raise UserError("model=rps_predictors must know its own throws. Add model.previous=true.")
    return PredictorAttention(settings.heads, settings.width)


rps_predictors = ModelPlugin(
    settings=PredictorSettings, encoder=_encoder, memory=_memory, interchangeable=True
)
