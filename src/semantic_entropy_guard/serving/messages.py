"""Requests and responses, as Text Embeddings Inference spells them."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from semantic_entropy_guard.nli.batching import Rows
from semantic_entropy_guard.nli.protocol import Pair

LABELS = ("entailment", "neutral", "contradiction")  # in the order of a judge's columns
_ERROR_TYPES = {424: "Backend", 429: "Overloaded"}


class Refusal(Exception):
    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status

    def body(self) -> dict[str, str]:
        return {"error": str(self), "error_type": _ERROR_TYPES.get(self.status, "Validation")}


class Predict(BaseModel):
    """`truncate` is ignored: the judge reads a long pair in windows, and cuts nothing off."""

    inputs: list[Pair] | Pair
    raw_scores: Literal[False] = False

    def items(self) -> Sequence[Pair]:
        return self.inputs if isinstance(self.inputs, list) else [self.inputs]

    def answer(self, rows: Rows) -> Any:
        rankings = [
            [
                {"score": score, "label": label}
                for score, label in sorted(zip(row, LABELS, strict=True), reverse=True)
            ]
            for row in rows.tolist()
        ]
        return rankings if isinstance(self.inputs, list) else rankings[0]


class Embed(BaseModel):
    inputs: list[str] | str
    normalize: bool = True
    prompt_name: None = None
    dimensions: None = None

    def items(self) -> Sequence[str]:
        return self.inputs if isinstance(self.inputs, list) else [self.inputs]

    def answer(self, rows: Rows) -> Any:
        if self.normalize:
            rows = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-12)
        return rows.tolist()


class Verify(BaseModel):
    """Ours alone. `inputs` are the claims of one answer."""

    question: str = ""
    evidence: list[str]
    inputs: list[str]

    def items(self) -> Sequence[Verify]:
        return [self] if self.inputs else []

    def answer(self, rows: Rows) -> Any:
        return rows[0].tolist()


_INPUTS = {
    Verify: "a list of strings",
    Predict: "[premise, hypothesis], or a list of such pairs of strings",
    Embed: "a string, or a list of strings",
}


def parse[Parsed: (Predict, Embed, Verify)](
    kind: type[Parsed], body: bytes, max_inputs: int
) -> Parsed:
    """No refusal quotes the request."""
    try:
        content = from_json(body)
    except ValueError as error:
        raise Refusal(400, f"The body is not valid JSON in UTF-8: {error}.") from None
    if not isinstance(content, dict):
        raise Refusal(422, 'The body must be an object with "inputs".')
    # Before validation, whose cost grows with the number of faults.
    if isinstance(inputs := content.get("inputs"), list) and len(inputs) > max(max_inputs, 2):
        raise Refusal(413, f"A batch may have {max_inputs} inputs, not {len(inputs):,}.")
    try:
        request = kind.model_validate(content)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        name = fault["loc"][0]
        cause = f"must be {_INPUTS[kind]}" if name == "inputs" else f"can't be used: {fault['msg']}"
        raise Refusal(422, f'"{name}" {cause}.') from None
    if not request.items():
        raise Refusal(400, '"inputs" is empty.')
    return request
