"""Prepares the fast path: `python -m` this module with a model, a precision and an output path.

It has a process of its own because the exporter patches PyTorch globally and keeps its memory.
"""

import gc
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import onnx_ir
import torch
from numpy.typing import NDArray
from onnx.external_data_helper import load_external_data_for_tensor, uses_external_data
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from scipy.special import softmax
from transformers import AutoTokenizer

from semantic_entropy_guard.nli.backend import INPUT_NAMES, Tokens
from semantic_entropy_guard.nli.network import load_network
from semantic_entropy_guard.nli.onnx_backend import OnnxBackend

# Each block of each token's activations gets its own scale. One scale for a whole batch, as in
# ordinary dynamic quantisation, changes a fifth of DeBERTa-v3's labels and couples requests.
_BLOCK = 128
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
    with TemporaryDirectory(dir=path.parent) as scratch:
        exported = Path(scratch, path.name)
        expected = _export(name, tokens, exported)
        gc.collect()
        model = _quantised(exported) if precision == "int8" else onnx_ir.load(exported)
        model.metadata_props["precision"] = precision
        onnx_ir.save(model, path, external_data="weights")
        del model
    gc.collect()
    found = softmax(OnnxBackend(path).logits(tokens), axis=1)
    if not (drift := float(np.abs(found - expected).max())) <= _MAX_DRIFT:
        sys.exit(f"in {precision}, its probabilities moved by up to {drift:.2f}")


def _quantised(path: Path) -> onnx_ir.Model:
    # The embedding table is half of the model and isn't quantised, so it stays on disk.
    model = onnx.load(path, load_external_data=False)
    multiplied = {node.input[1] for node in model.graph.node if node.op_type == "MatMul"}
    for weight in model.graph.initializer:
        if weight.name in multiplied and uses_external_data(weight):
            load_external_data_for_tensor(weight, str(path.parent))
    quantiser = MatMulNBitsQuantizer(
        model, bits=8, block_size=_BLOCK, is_symmetric=True, accuracy_level=4
    )
    quantiser.process()
    quantised: onnx_ir.Model = onnx_ir.from_proto(quantiser.model.model)
    onnx_ir.external_data.set_base_dir(quantised.graph, path.parent)
    return quantised


def _trial_tokens(name: str) -> Tokens:
    pairs = [(premise, hypothesis) for premise in _TEXTS for hypothesis in _TEXTS]
    batch = AutoTokenizer.from_pretrained(name)(
        pairs, padding=True, padding_side="right", return_token_type_ids=True
    )
    return np.array([batch[input_name] for input_name in INPUT_NAMES], dtype=np.int64)


@torch.no_grad()
def _export(name: str, tokens: Tokens, path: Path) -> NDArray[np.float32]:
    network = load_network(name)
    # Traced on another shape than the trial's, so that a shape baked into the graph shows up.
    example = tuple(torch.from_numpy(array[:2, : tokens[1, 1].sum()].copy()) for array in tokens)
    torch.onnx.export(
        network,
        example,
        path,
        input_names=list(INPUT_NAMES),
        dynamic_shapes=[dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)] * len(INPUT_NAMES),
        opset_version=20,
        dynamo=True,
        external_data=True,
    )
    return np.asarray(network(*torch.from_numpy(tokens)).softmax(-1))


if __name__ == "__main__":
    prepare(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
