"""Reads what providers put in and around a LangChain model's output."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.outputs import LLMResult

from semantic_entropy_guard.case import Generation
from semantic_entropy_guard.integrations.providers.responses import described

Render = Callable[[AIMessage | str], str]


def read_generation(output: AIMessage | str, render: Render) -> Generation:
    """The output's text by `render`, whose errors are the caller's, and what is known of it."""
    return _described(render(output), output, {})


class ResponseListener(BaseCallbackHandler):
    """Hears one sample's response, because the result of `generate` may have lost its id."""

    run_inline = True

    def __init__(self) -> None:
        self.details: dict[str, Any] = {}

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        self.details |= response.llm_output or {}

    def read(self, result: LLMResult, render: Render) -> list[Generation]:
        """The response's choices. One that `render` can't read is blank."""
        samples: list[Generation] = []
        for choice in result.generations[0]:
            output = getattr(choice, "message", choice.text)
            try:
                text = render(output)
            except Exception:
                text = ""
            sample = _described(text, output, self.details | (choice.generation_info or {}))
            # Every choice repeats the usage of the whole response.
            samples.append(replace(sample, tokens=0) if samples else sample)
        return samples


def _described(text: str, output: object, details: dict[str, Any]) -> Generation:
    details = details | getattr(output, "response_metadata", {})
    usage = getattr(output, "usage_metadata", None)
    return described(text, details | {"usage_metadata": usage} if usage else details)
