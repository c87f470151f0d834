"""Reads what providers put in and around a LangChain model's output."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from statistics import fmean
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.outputs import LLMResult

from semantic_entropy_guard.case import Generation

Render = Callable[[AIMessage | str], str]

_STOP_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")
_STOPPED_EARLY = {
    "content_filter",
    "content_filtered",
    "incomplete",
    "length",
    "max_tokens",
    "model_context_window_exceeded",
    "recitation",
    "safety",
}


def read_generation(output: AIMessage | str, render: Render) -> Generation:
    """The output's text by `render`, whose errors are the caller's, and what is known of it."""
    return _described(render(output), output, {})


class ResponseListener(BaseCallbackHandler):
    """Hears one sample's response, because the result of `generate` may have lost its id."""

    run_inline = True

    def __init__(self) -> None:
        self._details: dict[str, Any] = {}

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        self._details = response.llm_output or {}

    def read(self, result: LLMResult, render: Render) -> list[Generation]:
        """The response's choices. One that `render` can't read is blank."""
        samples: list[Generation] = []
        for choice in result.generations[0]:
            output = getattr(choice, "message", choice.text)
            try:
                text = render(output)
            except Exception:
                text = ""
            sample = _described(text, output, self._details | (choice.generation_info or {}))
            # Every choice repeats the usage of the whole response.
            samples.append(replace(sample, tokens=0) if samples else sample)
        return samples


def _described(text: str, output: object, details: dict[str, Any]) -> Generation:
    details = details | getattr(output, "response_metadata", {})
    usage = (
        getattr(output, "usage_metadata", None)
        or details.get("usage_metadata")
        or details.get("token_usage")
    )
    response_id = details.get("id") or details.get("response_id")
    return Generation(
        text=text,
        logprob=_mean_logprob(details.get("logprobs")),
        cut_off=any(str(details.get(key)).lower() in _STOPPED_EARLY for key in _STOP_KEYS),
        tokens=(usage.get("total_tokens") or 0) if isinstance(usage, Mapping) else 0,
        response_id=str(response_id) if response_id else None,
    )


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
