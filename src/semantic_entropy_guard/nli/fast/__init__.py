"""The CPU's fast path: a model is exported once, and then runs in ONNX Runtime."""
