"""Runs a prepared network with ONNX Runtime: the CPU's fast path."""

import ctypes
import os
import weakref
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from semantic_entropy_guard.forks import per_process
from semantic_entropy_guard.nli.backend import INPUT_NAMES, Tokens
from semantic_entropy_guard.nli.devices import cpu_threads

_sessions: weakref.WeakSet[Any] = weakref.WeakSet()


class OnnxBackend:
    max_batch_tokens = 1024
    max_padding_tokens = 12

    def __init__(self, path: Path) -> None:
        self._session = per_process(partial(_open, path))
        self._used = {node.name for node in self._session().get_inputs()}
        precision = self._session().get_modelmeta().custom_metadata_map["precision"]
        self.description = f"ONNX Runtime on cpu, {precision}"

    def logits(self, tokens: Tokens) -> NDArray[np.float32]:
        return self.outputs(tokens)[0]

    def outputs(self, tokens: Tokens) -> list[NDArray[np.float32]]:
        feed = {n: array for n, array in zip(INPUT_NAMES, tokens, strict=True) if n in self._used}
        return list(self._session().run(None, feed))


def _open(path: Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = cpu_threads()
    # Idle threads would spin on the cores that the other model and the application need.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(
        path,
        options,
        ["CPUExecutionProvider"],
        disabled_optimizers=["SkipLayerNormFusion"],  # slower than the two steps that it joins
    )
    _sessions.add(session)
    return session


def _never_free_inherited() -> None:
    """Freeing a session waits for its threads, which a forked process doesn't have."""
    for session in _sessions:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


if os.name == "posix":
    os.register_at_fork(after_in_child=_never_free_inherited)
