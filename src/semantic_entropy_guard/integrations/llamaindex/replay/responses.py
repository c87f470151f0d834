"""Reads a sample from the model's responses."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from semantic_entropy_guard.case import Generation
from semantic_entropy_guard.integrations.llamaindex.capture.steps import Call
from semantic_entropy_guard.integrations.providers.responses import described, unreadable

_NO_ANSWER = "Empty Response"  # a synthesizer's words for a blank answer
_GEMINI_STOPPED = "Response was terminated early"


def generations(text: str, calls: list[Call]) -> list[Generation]:
    """The text that these calls led to, then any further choices of a single response."""
    text = "" if text == _NO_ANSWER else text
    responses = list(map(_details, calls))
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


def failed(error: Exception) -> list[Generation]:
    """A sample that doesn't count, where the call itself worked. Any other error is raised."""
    if isinstance(error, RuntimeError) and str(error).startswith(_GEMINI_STOPPED):
        return [Generation("", cut_off=True)]
    return unreadable(error)


def _details(call: Call) -> dict[str, Any]:
    raw = _plain(call.response.raw if call.response else None)
    is_local = "model_output" in raw and hasattr(call.model, "stopping_ids")
    if is_local and not _ended(call, int(raw["model_output"][0][-1])):
        raw["finish_reason"] = "length"
    return raw


def _ended(call: Call, last_token: int) -> bool:
    """A `HuggingFaceLLM` gives its tokens in place of a finish reason."""
    llm: Any = call.model
    rules = llm._model.generation_config.to_dict() | llm.generate_kwargs
    ends, strings = (_listed(rules.get(name)) for name in ("eos_token_id", "stop_strings"))
    return last_token in (*ends, *llm.stopping_ids) or any(one in call.text for one in strings)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def _with_choice(raw: dict[str, Any], index: int) -> dict[str, Any]:
    choice: dict[str, Any] = _plain(raw["choices"][index]) if raw.get("choices") else {}
    return raw | {"usage": _plain(raw.get("usage"))} | choice


def _plain(raw: Any) -> dict[str, Any]:
    if isinstance(raw, BaseModel):
        return raw.model_dump(warnings=False)
    return dict(raw) if isinstance(raw, Mapping) else {}
