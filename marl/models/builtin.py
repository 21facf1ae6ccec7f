"""The built-in models' settings and entry points. Torch is imported only to build one."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal

from marl.config.validation import Positive, Range
from marl.envs.spaces import is_picture
from marl.errors import UserError
from marl.models.plugin import ModelPlugin, Shape

Width = Annotated[int, Range(1, 8192)]
MAX_LAYERS = 32
# Boards with up to this many numbers learn sooner with an MLP.
SMALL_BOARD = 256


@dataclass(frozen=True)
class MlpSettings:
    """Dense layers."""

    hidden: tuple[Width, ...] = (64, 64)
    """The width of each layer."""
    activation: Literal["relu", "tanh"] = "relu"
    """After each layer."""


@dataclass(frozen=True)
class CnnSettings:
    """Convolutions and one dense layer, small enough for a CPU."""

    channels: tuple[Width, ...] = (16, 32)
    """Of each convolution. The Nature CNN has [32, 64, 64]."""
    kernels: tuple[Annotated[int, Range(1, 32)], ...] = (8, 4)
    """Their sides. The Nature CNN has [8, 4, 3]."""
    strides: tuple[Annotated[int, Range(1, 32)], ...] = (4, 2)
    """Their strides. The Nature CNN has [4, 2, 1]."""
    features: Width = 256
    """The width of the dense layer after them. The Nature CNN has 512."""


@dataclass(frozen=True)
class ResnetSettings:
    """Residual convolutions that keep a board's size."""

    planes: Width = 32
    """Channels throughout."""
    blocks: Annotated[int, Range(0, MAX_LAYERS)] = 2
    """Residual blocks, of two 3x3 convolutions each."""
    board_features: Width = 128
    """The width of the dense layer after them."""


@dataclass(frozen=True)
class AutoSettings(MlpSettings, CnnSettings, ResnetSettings):
    """An mlp for vectors and small boards, a resnet for larger boards, and a cnn for pictures."""


@dataclass(frozen=True)
class RecurrentSettings(AutoSettings):
    """An encoder, and a recurrent cell after it."""

    encoder: Literal["auto", "mlp", "cnn", "resnet"] = "auto"
    """What comes before the cell."""
    memory: Width = 64
    """The width of the cell."""


@dataclass(frozen=True)
class AttentionSettings(AutoSettings):
    """An `auto` actor, and a central critic that attends over the agents."""

    heads: Annotated[int, Range(1, 64)] = 4
    """Attention heads."""
    head_width: Annotated[int, Range(1, 512)] = 16
    """The width of each."""


@dataclass(frozen=True)
class GnnSettings(AutoSettings):
    """An `auto` encoder, and graph attention among the agents that share the policy."""

    rounds: Annotated[int, Range(1, MAX_LAYERS)] = 1
    """How often messages are passed."""
    heads: Annotated[int, Range(1, 64)] = 2
    """Attention heads."""
    radius: Positive | None = None
    """An agent hears only those this near to it. Without it, the graph is full."""
    position: tuple[Annotated[int, Range(least=0)], ...] = ()
    """Where an agent's coordinates are in its flat observation, as in [2,3]."""


@dataclass(frozen=True)
class EntitySettings(AutoSettings):
    """Attention over each list of entities in an observation, and dense layers after it."""

    rounds: Annotated[int, Range(1, MAX_LAYERS)] = 1
    """How often the lists are read. Each round knows what the one before found in all of them."""
    heads: Annotated[int, Range(1, 64)] = 4
    """Attention heads."""
    head_width: Annotated[int, Range(1, 512)] = 8
    """The width of each."""


def _mlp(settings: MlpSettings, shape: Shape) -> Any:
    from marl.models.encoders import Mlp

    if len(settings.hidden) > MAX_LAYERS:
        raise UserError(f"model.hidden has over {MAX_LAYERS} layers. Use fewer.")
    return Mlp(math.prod(shape), settings.hidden, settings.activation)


def _cnn(settings: CnnSettings, shape: Shape) -> Any:
    from marl.models.encoders import Cnn

    _require_planes("cnn", shape)
    lengths = {len(settings.channels), len(settings.kernels), len(settings.strides)}
    if len(lengths) > 1 or not 0 < max(lengths) <= MAX_LAYERS:
        raise UserError(
            "model.channels, model.kernels and model.strides need one entry for each layer, "
            f"and 1 to {MAX_LAYERS} layers."
        )
    layers = zip(settings.channels, settings.kernels, settings.strides, strict=True)
    return Cnn(shape, list(layers), settings.features)


def _resnet(settings: ResnetSettings, shape: Shape) -> Any:
    from marl.models.encoders import Resnet

    _require_planes("resnet", shape)
    return Resnet(shape, settings.planes, settings.blocks, settings.board_features)


def _auto(settings: AutoSettings, shape: Shape) -> Any:
    if len(shape) == 1 or math.prod(shape) <= SMALL_BOARD:
        return _mlp(settings, shape)
    return _cnn(settings, shape) if is_picture(shape) else _resnet(settings, shape)


def _chosen(settings: RecurrentSettings, shape: Shape) -> Any:
    plugin = {"auto": auto, "mlp": mlp, "cnn": cnn, "resnet": resnet}[settings.encoder]
    return plugin.encoder(settings, shape)


def _gru(settings: RecurrentSettings, width: int) -> Any:
    from marl.models.memory import Gru

    return Gru(width, settings.memory)


def _lstm(settings: RecurrentSettings, width: int) -> Any:
    from marl.models.memory import Lstm

    return Lstm(width, settings.memory)


def _attention(settings: AttentionSettings, length: int, everyone: Shape) -> Any:
    from marl.models.attention import AgentAttention

    return AgentAttention(length, everyone, settings.heads, settings.head_width)


def _by_parts(encoder: Callable[[Any, Shape], Any]) -> Callable[[Any, dict[str, Shape]], Any]:
    """An `encoder` for each picture or board, and an MLP for all the rest together."""

    def build(settings: Any, shapes: dict[str, Shape]) -> Any:
        from marl.models.encoders import Concatenation

        planes = {name: shape for name, shape in shapes.items() if len(shape) == 3}
        length = sum(shape[0] for shape in shapes.values() if len(shape) == 1)
        dense = settings if isinstance(settings, MlpSettings) else MlpSettings()
        rest = _mlp(dense, (length,)) if length else None
        return Concatenation({name: encoder(settings, one) for name, one in planes.items()}, rest)

    return build


def _entities(settings: EntitySettings, shapes: dict[str, Shape], widths: dict[str, int]) -> Any:
    from marl.models.entities import Entities

    heads = settings.heads, settings.head_width
    narrow = replace(settings, hidden=(math.prod(heads),))
    own = _by_parts(_auto)(narrow, shapes) if shapes else None
    return Entities(own, widths, settings.rounds, heads, partial(_mlp, settings))


def _gnn(settings: GnnSettings, width: int) -> Any:
    from marl.models.communication import GraphNetwork

    if (settings.radius is None) != (not settings.position):
        raise UserError(
            "model.radius and model.position go together: give both, as in model.radius=0.5 "
            "model.position=[2,3], or neither for a full graph."
        )
    position = list(settings.position)
    return GraphNetwork(width, settings.rounds, settings.heads, position, settings.radius)


def _deepsets(settings: AutoSettings, width: int) -> Any:
    from marl.models.communication import DeepSets

    return DeepSets(width)


def _require_planes(name: str, shape: Shape) -> None:
    if len(shape) != 3:
        raise UserError(
            f"The {name} model needs a picture or a board, and this input is a vector of "
            f"{shape[0]} numbers. Use model=auto or model=mlp."
        )


auto = ModelPlugin(settings=AutoSettings, encoder=_auto, parts=_by_parts(_auto))
mlp = ModelPlugin(settings=MlpSettings, encoder=_mlp)
cnn = ModelPlugin(settings=CnnSettings, encoder=_cnn, parts=_by_parts(_cnn))
resnet = ModelPlugin(settings=ResnetSettings, encoder=_resnet, parts=_by_parts(_resnet))
gru = ModelPlugin(
    settings=RecurrentSettings, encoder=_chosen, parts=_by_parts(_chosen), memory=_gru
)
lstm = replace(gru, memory=_lstm)
attention = replace(auto, settings=AttentionSettings, critic=_attention)
entities = replace(auto, settings=EntitySettings, entities=_entities)
gnn = replace(auto, settings=GnnSettings, communication=_gnn, interchangeable=True)
deepsets = replace(auto, communication=_deepsets, interchangeable=True)
