"""Turns an answer and samples that were recorded elsewhere into a case."""

import json
import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

from semantic_entropy_guard.case import Case, Generation


def recorded_case(
    *,
    question: str,
    answer: Any,
    samples: Iterable[Any] | None = None,
    evidence: Iterable[Any] | str | None = None,
    answer_logprob: float | None = None,
    sample_logprobs: Iterable[float | None] | None = None,
    metadata: Mapping[str, Any] | None = None,
) -> tuple[Case, list[Generation]]:
    """The arguments are those of `SemanticEntropyGuard.score`. Bad ones raise `ValueError`."""
    if not isinstance(question, str):
        raise ValueError(f"question must be text, not {type(question).__name__}.")
    if answer is None:
        raise ValueError("There is no answer.")
    texts = [_text("A sample", s) for s in _listed("samples", () if samples is None else samples)]
    logprobs = (
        [None] * len(texts)
        if sample_logprobs is None
        else _listed("sample_logprobs", sample_logprobs)
    )
    if len(logprobs) != len(texts):
        raise ValueError(f"There are {len(texts)} samples but {len(logprobs)} sample_logprobs.")
    single = evidence is None or isinstance(evidence, str)
    documents: list[Any] = [evidence] if single else _listed("evidence", evidence)
    passages = [_text("Evidence", getattr(one, "page_content", one)) for one in documents]
    case = Case(
        question=question,
        answer=Generation(_text("answer", answer), _logprob(answer_logprob)),
        evidence=tuple(passage for passage in passages if passage.strip()),
        schema=answer.model_json_schema() if hasattr(answer, "model_json_schema") else None,
        metadata=metadata or {},
    )
    return case, [Generation(t, _logprob(p)) for t, p in zip(texts, logprobs, strict=True)]


def _listed(name: str, values: object) -> list[Any]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise ValueError(f"{name} must be a list, not {type(values).__name__}.")
    return list(values)


def _text(name: str, value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if hasattr(value, "content") and isinstance(getattr(value, "text", None), str):  # a message
        return str(value.text)
    if hasattr(value, "model_dump_json"):
        return str(value.model_dump_json())
    if isinstance(value, dict | list | int | float):
        return json.dumps(value, ensure_ascii=False, default=str)
    raise ValueError(
        f"{name} must be text, JSON data or a Pydantic object, not {type(value).__name__}."
    )


def _logprob(value: object) -> float | None:
    if value is None:
        return None
    if not isinstance(value, Real) or not -math.inf < float(value) <= 1e-3:
        raise ValueError(f"A log-probability must be a finite number of at most 0, not {value!r}.")
    return min(float(value), 0.0)
