"""Any Hugging Face sequence classifier as one function: token arrays in, logits out."""

import inspect
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModelForSequenceClassification

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.nli import deberta
from semantic_entropy_guard.nli.loading import loading
from semantic_entropy_guard.nli.revisions import pinned_revision


def load_network(name: str) -> nn.Module:
    """In float32, however the weights are stored."""
    with loading("NLI model", name):
        model, report = AutoModelForSequenceClassification.from_pretrained(
            name, revision=pinned_revision(name), dtype=torch.float32, output_loading_info=True
        )
    if missing := sorted(report["missing_keys"]):  # they would be filled with random numbers
        raise SetupError(
            f"{name!r} is not a trained NLI model: it has no weights for {missing[0]}."
        )
    return as_network(model)


def as_network(model: Any) -> nn.Module:
    lean = deberta.is_supported(model.config)
    return (deberta.LeanDeberta(model) if lean else _Stock(model)).eval()


class _Stock(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.has_segments = (
            "token_type_ids" in inspect.signature(model.forward).parameters
            and getattr(model.config, "type_vocab_size", 2) > 1
        )

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor
    ) -> tuple[Tensor, ...]:
        segments = {"token_type_ids": token_type_ids} if self.has_segments else {}
        return (self.model(input_ids, attention_mask=attention_mask, **segments).logits,)
