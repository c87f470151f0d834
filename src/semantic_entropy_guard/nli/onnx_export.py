"""Prepares the fast path: `python -m` this module with a model, a precision and an output path.

It has a process of its own because the exporter patches PyTorch globally and keeps its memory.
"""

import gc
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax
from transformers import AutoTokenizer

from semantic_entropy_guard.nli.backend import INPUT_NAMES, Tokens
from semantic_entropy_guard.nli.int8 import quantise
from semantic_entropy_guard.nli.network import load_network
from semantic_entropy_guard.nli.onnx_backend import OnnxBackend

_MAX_DRIFT = 0.15
_TEXTS = (
    "The shop opens at nine.",
    "The shop is open in the morning, and closes late on Fridays.",
    "Nobody has ever seen the shop open.",
    "Who owns it? Two sisters, probably.",
)


def prepare(name: str, precision: str, path: Path) -> None:
    """Write the model and its weights, and fail if its results stray from PyTorch's."""
    tokens = _trial_tokens(name)
    expected = _export(name, precision, tokens, path)
    gc.collect()
    found = softmax(OnnxBackend(path).logits(tokens), axis=1)
    if not (drift := float(np.abs(found - expected).max())) <= _MAX_DRIFT:
        sys.exit(f"in {precision}, its probabilities moved by up to {drift:.2f}")


def _trial_tokens(name: str) -> Tokens:
    pairs = [(premise, hypothesis) for premise in _TEXTS for hypothesis in _TEXTS]
    batch = AutoTokenizer.from_pretrained(name)(
        pairs, padding=True, padding_side="right", return_token_type_ids=True
    )
    return np.array([batch[input_name] for input_name in INPUT_NAMES], dtype=np.int64)


@torch.no_grad()
def _export(name: str, precision: str, tokens: Tokens, path: Path) -> NDArray[np.float32]:
    network = load_network(name)
    expected = np.asarray(network(*torch.from_numpy(tokens)).softmax(-1))
    if precision == "int8":
        quantise(network, torch.from_numpy(tokens))
    # Traced on another shape than the trial's, so that a shape baked into the graph shows up.
    example = tuple(torch.from_numpy(array[:2, : tokens[1, 1].sum()].copy()) for array in tokens)
    program: Any = torch.onnx.export(
        network.eval(),
        example,
        input_names=list(INPUT_NAMES),
        dynamic_shapes=[dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)] * len(INPUT_NAMES),
        opset_version=20,
        dynamo=True,
    )
    program.model.metadata_props["precision"] = precision
    program.save(path, external_data=True)
    return expected


if __name__ == "__main__":
    prepare(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
