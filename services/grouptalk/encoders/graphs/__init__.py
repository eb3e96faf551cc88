"""Writes each encoder as an ONNX graph, straight from its safetensors file and without torch."""
