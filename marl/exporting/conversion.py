"""Turns a move into an ONNX model, and checks the model against it."""

import contextlib
import logging
import os
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

from marl import registry
from marl.errors import UserError
from marl.exporting.graph import Move

OPSET = 18
# How far onnxruntime's numbers may be from torch's, absolutely and relatively.
TOLERANCE = 1e-3


def require_extra() -> None:
    registry.require_extra("onnx", "onnx", "onnxscript", "onnxruntime", needed_by="marl export")
    # Unless told before it is imported, onnxruntime reports its use to Microsoft.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


@torch.no_grad()
def convert(move: Move, properties: Mapping[str, str]) -> Any:
    """An `onnx.ModelProto` that takes any number of rows, with `properties` as its metadata."""
    import onnx

    # A batch of one would be taken for a constant.
    given = move.examples(2)
    batch = torch.export.Dim("batch")
    try:
        with _quietly():
            program = torch.onnx.export(
                move.eval(),
                kwargs={"given": given},
                input_names=list(given),
                output_names=list(move(given)),
                dynamic_shapes={"given": {name: {0: batch} for name in given}},
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0]
        raise _refusal(move, reason) from None
    assert program is not None
    model = program.model_proto
    # The exporter's notes are stack traces, which hold the paths of this machine.
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        del part.metadata_props[:]
    onnx.helper.set_model_props(model, dict(properties))
    _verify(move, model)
    return model


def signature(values: Any) -> dict[str, str]:
    """A graph's inputs or outputs in words: `{"observation": "float32 [batch, 8]"}`."""
    import onnx

    found = {}
    for value in values:
        tensor = value.type.tensor_type
        shape = ", ".join(["batch", *(str(axis.dim_value) for axis in tensor.shape.dim[1:])])
        found[value.name] = f"{onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)} [{shape}]"
    return found


def _verify(move: Move, model: Any) -> None:
    """A plugin's model may trace without complaint, and yet compute something else."""
    import onnxruntime

    given = move.examples(5)
    try:
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), providers=["CPUExecutionProvider"]
        )
    except Exception as error:  # Its errors have no class in common but this.
        raise _refusal(move, f"onnxruntime cannot load it: {error}") from None
    if any(isinstance(value.shape[0], int) for value in session.get_inputs()):
        raise _refusal(move, "it takes one batch size only. Use x.shape[0] in place of len(x).")
    results = session.run(None, {name: tensor.numpy() for name, tensor in given.items()})
    for (name, wanted), result in zip(move(given).items(), results, strict=True):
        if name in move.drawn:
            continue
        # Rounding may break a near tie between discrete actions either way.
        if wanted.is_floating_point() and not np.allclose(result, wanted, TOLERANCE, TOLERANCE):
            raise _refusal(move, f"onnxruntime gives another {name} than torch")


def _refusal(move: Move, reason: str) -> UserError:
    return UserError(
        f"The model {move.policy.policy_spec.model.name} cannot be exported: {reason[:200]}\n"
        "Write its forward() with tensor operations alone, and no branch on a tensor's values."
    )


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The exporter logs and warns about its own workings, which a user cannot act on."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
