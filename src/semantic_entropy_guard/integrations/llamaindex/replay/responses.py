"""Reads a sample from the model's responses."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from semantic_entropy_guard.case import Generation
from semantic_entropy_guard.integrations.llamaindex.capture.steps import Call
from semantic_entropy_guard.integrations.providers.responses import described

_NO_ANSWER = "Empty Response"  # a synthesizer's words for a blank answer


def generations(text: str, calls: list[Call]) -> list[Generation]:
    """The text that these calls led to, then any further choices of a single response."""
    text = "" if text == _NO_ANSWER else text
    responses = [_plain(call.response.raw if call.response else None) for call in calls]
    firsts = [described(text, _with_choice(raw, 0)) for raw in responses]
    if len(calls) != 1:
        cut_off, tokens = any(g.cut_off for g in firsts), sum(g.tokens for g in firsts)
        response_id = firsts[0].response_id if firsts else None
        return [Generation(text, cut_off=cut_off, tokens=tokens, response_id=response_id)]
    # LlamaIndex reads only the first choice.
    for index in range(1, len(responses[0].get("choices") or ())):
        details = _with_choice(responses[0], index) | {"usage": None}
        other = details.get("text") or (details.get("message") or {}).get("content")
        firsts.append(described(other or "", details))
    return firsts


def _with_choice(raw: dict[str, Any], index: int) -> dict[str, Any]:
    choice: dict[str, Any] = _plain(raw["choices"][index]) if raw.get("choices") else {}
    return raw | {"usage": _plain(raw.get("usage"))} | choice


def _plain(raw: Any) -> dict[str, Any]:
    if isinstance(raw, BaseModel):
        return raw.model_dump(warnings=False)
    return dict(raw) if isinstance(raw, Mapping) else {}
