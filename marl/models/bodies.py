"""The parts of a policy before its heads, put together from a model plugin's modules."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from marl.kernels.layers import Linear, are_plain, can_run
from marl.models.encoders import Mlp, orthogonal
from marl.models.input_layout import InputSpec, Part, without_masks
from marl.models.memory import unroll
from marl.models.plugin import ModelPlugin
from marl.models.spec import PolicySpec

# For N moves: "observation", and where the policy's spec has them "legal", "state", "previous" and
# "memory". With "first" and "acted" [L, M] they are M sequences, time first, with M memories.
# A joint policy has "present", and its moves are whole steps, with the n agents side by side. So
# are those of a team critic, whose "team_state", "team_memory" and "team_first" are by step.
# With another number of agents than it was trained with, "present" is [steps, agents].
Inputs = Mapping[str, Tensor]


class Body(nn.Module):
    """An encoder, then any layers over the agents, then any cell with its slice of the memory."""

    def __init__(self, encoder: Any, communication: Any, cell: Any, memory_start: int) -> None:
        super().__init__()
        self.encoder, self.communication, self.cell = encoder, communication, cell
        self.size: int = next(one for one in (cell, communication, encoder) if one is not None).size
        self.memory = slice(memory_start, memory_start + (0 if cell is None else cell.state_size))

    def forward(
        self, inputs: Inputs, seen: Sequence[Tensor], raw: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """The features, and this body's slice of the next memory."""
        x = self.encoder(*seen)
        if raw is not None:
            steps = (-1, raw.shape[1])
            present = inputs["present"].reshape(steps)
            x = self.communication(x.unflatten(0, steps), present, raw).flatten(0, 1)
        if self.cell is None:
            return x, None
        if "previous" in inputs:
            x = torch.cat([x, inputs["previous"]], dim=1)
        state = inputs["memory"][:, self.memory]
        if "first" in inputs:
            return unroll(self.cell, x, state, inputs["first"], inputs.get("acted"))
        return self.cell(x, state)

    def dense_layers(self) -> tuple[list[nn.Module], list[str]]:
        """Its layers and their activations, if it has no others and kernels can run them."""
        mlp = self.encoder
        alone = type(mlp) is Mlp and self.cell is None and self.communication is None
        if alone and are_plain(self, mlp) and can_run(dense := list(mlp.layers)):
            return dense, mlp.activations
        return [], []


class TeamCritic(nn.Module):
    """A central critic whose trunk reads the state once for all of a policy's agents.

    One more layer for each agent adds who it is and what it sees.
    """

    def __init__(self, plugin: ModelPlugin, settings: Any, spec: PolicySpec) -> None:
        super().__init__()
        assert spec.state is not None
        encoder = plugin.encoder(settings, spec.state.network_shape)
        cell = plugin.memory and plugin.memory(settings, encoder.size)
        self.trunk = Body(encoder, None, cell, 0)
        self.size = min(self.trunk.size, 256)
        self.team = orthogonal(Linear(self.trunk.size, self.size), gain=1)
        self.agents = nn.Parameter(torch.zeros(len(spec.agents), self.size))
        # Pictures that are joined as channels have been through the trunk already.
        self.own = None
        if spec.state_source != "channels":
            self.own = orthogonal(Linear(math.prod(spec.observation.shape), self.size), gain=1)

    def forward(self, inputs: Inputs, own: Tensor, state: Tensor) -> Tensor:
        """[K * n, size], from the agents' observations [K * n, ...] and the states [K, ...]."""
        team = {
            key: inputs[f"team_{key}"] for key in ("memory", "first") if f"team_{key}" in inputs
        }
        x = self.team(self.trunk(team, [state])[0])[:, None] + self.agents
        x = x.flatten(0, 1)
        return (x if self.own is None else x.add_(self.own(own.flatten(1)))).relu_()

    def dense_layers(self) -> tuple[list[nn.Module], list[str]]:
        return [], []


class _ByParts(nn.Module):
    """Gives a module the parts of a flat Dict or Tuple observation, each in its own shape."""

    def __init__(self, module: Any, spec: InputSpec) -> None:
        super().__init__()
        self.module, self.size, self._spec = module, module.size, spec

    def forward(self, x: Tensor) -> Tensor:
        return self.module({part.name: self._cut(x, part) for part in self._spec.parts})

    def _cut(self, x: Tensor, part: Part) -> Tensor:
        piece = x[:, part.place].unflatten(1, part.shape)
        piece = piece.permute(0, 2, 3, 1) if part.channels_first else piece
        return piece if self._spec.normalize else piece * part.scale


class _WithLists(_ByParts):
    """Also gives it each list of entities, as its rows and which of them are there."""

    def __init__(self, build: Any, settings: Any, spec: InputSpec) -> None:
        lists = spec.lists
        others = [part for part in without_masks(spec.parts) if part not in lists]
        shapes = {part.name: part.network_shape for part in others}
        super().__init__(build(settings, shapes, {one.name: one.shape[1] for one in lists}), spec)
        self._lists, self._others = lists, others

    def forward(self, x: Tensor) -> Tensor:
        lists = {part.name: self._rows(x, part, mask) for part, mask in self._lists.items()}
        return self.module({part.name: self._cut(x, part) for part in self._others}, lists)

    def _rows(self, x: Tensor, part: Part, mask: Part | None) -> tuple[Tensor, Tensor]:
        count, width = part.shape
        rows = self._cut(x, part) if count else x.new_zeros(x.shape[0], 1, width)
        if mask is None or not count:
            return rows, torch.full_like(rows[:, :, 0], bool(count), dtype=torch.bool)
        present = x[:, mask.place] != 0
        # Training skips the padding. Play does not, so that no batch changes a move's rounding.
        if not (torch.is_inference_mode_enabled() or torch.compiler.is_compiling()):
            used = count - int(present.any(0).flip(0).byte().argmax()) if present.any() else 1
            rows, present = rows[:, :used], present[:, :used]
        return rows.where(present[:, :, None], 0), present


def encoder_for(plugin: ModelPlugin, settings: Any, spec: InputSpec) -> Any:
    """The plugin's module for an observation: by its parts where the spec has them."""
    if spec.lists:
        return _WithLists(plugin.entities, settings, spec)
    if not spec.parts or plugin.parts is None:
        return plugin.encoder(settings, spec.network_shape)
    shapes = {part.name: part.network_shape for part in spec.parts}
    return _ByParts(plugin.parts(settings, shapes), spec)
