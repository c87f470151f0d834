"""Reads what providers report beside an answer. Knows no framework."""

import math
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from semantic_entropy_guard.case import Generation

# The first of these counts: beside its finish reason, vLLM puts the stop string in `stop_reason`.
_FINISH_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason")
# Any other end is taken for a cut or a block, so a provider's next kind is too.
_NORMAL_ENDS = {
    *("stop", "stop_sequence", "stop_criteria_met", "end_turn", "complete", "completed", "finish"),
    *("eos", "eos_token", "end_of_sequence", "endoftext"),
    *("tool_call", "tool_calls", "tool_use", "function_call"),
}
_UNFINISHED_STATUSES = ("incomplete", "failed", "cancelled", "in_progress", "queued")
_USAGE_KEYS = ("usage_metadata", "token_usage", "usage")
_TOTAL_KEYS = ("total_tokens", "totalTokens", "total_token_count")
# Raised by clients that parse a structured answer themselves: the call worked, the sample is bad.
_UNREADABLE = {"ContentFilterFinishReasonError", "LengthFinishReasonError", "ValidationError"}


def described(text: str, details: Mapping[str, Any]) -> Generation:
    """`details` are the fields of a response and of its choice."""
    response_id = details.get("id") or details.get("response_id")
    return Generation(
        text=text,
        logprob=_mean_logprob(details.get("logprobs")),
        cut_off=not _ended_normally(details),
        tokens=_tokens(next(filter(None, map(details.get, _USAGE_KEYS)), None)),
        response_id=str(response_id) if response_id else None,
    )


def unreadable(error: Exception) -> list[Generation]:
    """A blank sample, where only parsing failed. Any other error is raised."""
    if type(error).__name__ not in _UNREADABLE:
        raise error
    return [Generation("")]


def _ended_normally(details: Mapping[str, Any]) -> bool:
    """True of a model that doesn't say how it ended."""
    if details.get("status") in _UNFINISHED_STATUSES:
        return False
    reason = details.get("normalized_finish_reason")
    if reason in (None, "other"):  # LangChain has no name for some servers' normal ends
        reason = next(filter(None, map(details.get, _FINISH_KEYS)), reason)
    return reason is None or str(getattr(reason, "value", reason)).lower() in _NORMAL_ENDS


def _tokens(usage: Any) -> int:
    if not isinstance(usage, Mapping):
        return 0
    total = next(filter(None, map(usage.get, _TOTAL_KEYS)), None)
    return total or (usage.get("input_tokens") or 0) + (usage.get("output_tokens") or 0)


def _mean_logprob(logprobs: Any) -> float | None:
    if isinstance(logprobs, Mapping):  # OpenAI's chat and completion formats; Ollama's is a list
        logprobs = logprobs.get("content") or logprobs.get("token_logprobs")
    if not isinstance(logprobs, list):
        return None
    values = [
        token.get("logprob") if isinstance(token, Mapping) else getattr(token, "logprob", token)
        for token in logprobs
    ]
    finite = [value for value in values if isinstance(value, int | float) and math.isfinite(value)]
    return fmean(finite) if finite else None
