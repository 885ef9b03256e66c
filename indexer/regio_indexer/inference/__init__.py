"""Transformer inference on ONNX Runtime, with graphs built directly from checkpoints."""
