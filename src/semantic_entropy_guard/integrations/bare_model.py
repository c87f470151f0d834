"""Puts prompts of our own to a bare model of either framework."""

from typing import Any

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.langchain.replay.resampler import (
    ModelCall,
    ModelResampler,
)
from semantic_entropy_guard.sampling.resampler import Resampler


def resampler_of(llm: Any) -> Resampler:
    """Its `asking` gives the call for a prompt."""
    if call := ModelCall.of(llm):
        return ModelResampler(call, {}, str)
    if any(cls.__module__ == "llama_index.core.llms.llm" for cls in type(llm).__mro__):
        from semantic_entropy_guard.integrations.llamaindex.capture.steps import Step
        from semantic_entropy_guard.integrations.llamaindex.replay.resampler import StepResampler

        return StepResampler(llm, Step(""), None).asking("")
    raise SetupError(
        f"Give a LangChain or LlamaIndex model, or a model's name, not a {type(llm).__name__}."
    )
