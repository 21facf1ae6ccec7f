"""Policies as ONNX files."""

# Every model that marl has exported has this among its properties.
MARK = b"observation_space"
