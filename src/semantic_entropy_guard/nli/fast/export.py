"""Prepares the fast path: `python -m` this module with a kind, a model, a precision and a folder.

It has a process of its own because the exporter patches PyTorch globally and keeps its memory.
"""

import gc
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.spatial.distance import cosine
from scipy.special import softmax
from torch import Tensor, nn

from semantic_entropy_guard.nli.backend import INPUT_NAMES, Tokens, padded
from semantic_entropy_guard.nli.embedder import embed_prepared, load_sentence_model
from semantic_entropy_guard.nli.fast.cache import MODEL_FILE, UNSUITABLE, Prepared
from semantic_entropy_guard.nli.fast.int8 import quantise
from semantic_entropy_guard.nli.network import load_network
from semantic_entropy_guard.nli.text_format import TextFormat

_MAX_DRIFT, _MAX_COSINE_DISTANCE = 0.15, 0.01
_TEXTS = (
    "The shop opens at nine.",
    "The shop is open in the morning, and closes late on Fridays.",
    "Nobody has ever seen the shop open.",
    "Who owns it? Two sisters, probably.",
)


class _Strays(Exception):
    """The exported model doesn't give the original's results."""


def prepare_judge(name: str, precision: str, folder: Path) -> None:
    """Write the model, and fail if its results stray from PyTorch's."""
    text_format, network = TextFormat.of_judge(name), load_network(name)
    tokens = _tokens(text_format, [(premise, claim) for premise in _TEXTS for claim in _TEXTS])
    expected = np.asarray(network(*torch.from_numpy(tokens))[0].softmax(-1))
    _export(network, text_format, tokens, precision, folder)
    del network
    gc.collect()
    found = softmax(Prepared.open(folder).backend.logits(tokens), axis=1)
    if not (drift := float(np.abs(found - expected).max())) <= _MAX_DRIFT:
        raise _Strays(f"in {precision}, its probabilities moved by up to {drift:.2f}")


def prepare_embedder(name: str, precision: str, folder: Path) -> None:
    """Write the model, and fail if its vectors stray from those of sentence-transformers."""
    model = load_sentence_model(name, "cpu").float()
    text_format, trials = TextFormat.of_embedder(model), [*_TEXTS, "9", " ".join(_TEXTS * 20)]
    expected = model.encode(trials)
    _export(_Pooled(model), text_format, _tokens(text_format, list(_TEXTS)), precision, folder)
    found = embed_prepared(Prepared.open(folder), trials)
    drift = np.max(list(map(cosine, found, expected, strict=True)))
    if not drift <= _MAX_COSINE_DISTANCE:
        raise _Strays(f"in {precision}, its vectors moved by a cosine distance of {drift:.2f}")


class _Pooled(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> Tensor:
        features = {"input_ids": input_ids, "attention_mask": attention_mask}  # all one segment
        vectors: Tensor = self.model(features)["sentence_embedding"]
        return vectors


def _tokens(text_format: TextFormat, inputs: list[Any]) -> Tokens:
    return padded(text_format.tokenizer.encode_batch(inputs), text_format.pad_id)


def _export(
    network: nn.Module, text_format: TextFormat, tokens: Tokens, precision: str, folder: Path
) -> None:
    if precision == "int8":
        quantise(network.eval(), torch.from_numpy(tokens))
    # Traced on another shape than the trial's, so that a shape baked into the graph shows up.
    example = tuple(torch.from_numpy(array[:2, : tokens[1, 0].sum()].copy()) for array in tokens)
    program: Any = torch.onnx.export(
        network.eval(),
        example,
        input_names=list(INPUT_NAMES),
        dynamic_shapes=[dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)] * len(INPUT_NAMES),
        opset_version=20,
        dynamo=True,
    )
    program.model.metadata_props["precision"] = precision
    program.save(folder / MODEL_FILE, external_data=True)
    text_format.save(folder)


if __name__ == "__main__":
    prepare = {"NLI model": prepare_judge, "embedding model": prepare_embedder}[sys.argv[1]]
    try:
        with torch.no_grad():
            prepare(sys.argv[2], sys.argv[3], Path(sys.argv[4]))
    except (_Strays, torch.onnx.OnnxExporterError) as error:
        print(str(error).partition("\n")[0], file=sys.stderr)
        sys.exit(UNSUITABLE)
