"""Runs a prepared network with ONNX Runtime: the CPU's fast path."""

from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from semantic_entropy_guard.nli.backend import INPUT_NAMES, Tokens
from semantic_entropy_guard.nli.devices import cpu_threads


class OnnxBackend:
    max_batch_tokens = 1024
    max_padding_tokens = 12

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = cpu_threads()
        # Idle threads would spin on the cores that the other model and the application need.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(
            path,
            options,
            ["CPUExecutionProvider"],
            disabled_optimizers=["SkipLayerNormFusion"],  # slower than the two steps that it joins
        )
        self._used = {node.name for node in self._session.get_inputs()}
        precision = self._session.get_modelmeta().custom_metadata_map["precision"]
        self.description = f"ONNX Runtime on cpu, {precision}"

    def logits(self, tokens: Tokens) -> NDArray[np.float32]:
        feed = {n: array for n, array in zip(INPUT_NAMES, tokens, strict=True) if n in self._used}
        return np.asarray(self._session.run(None, feed)[0])
