"""Puts prompts of our own to a bare model of either framework."""

from typing import Any

from langchain_core.runnables import RunnableBinding

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.langchain.replay.resampler import (
    Model,
    ModelCall,
    ModelResampler,
)
from semantic_entropy_guard.sampling.resampler import Resampler


def resampler_of(llm: Any) -> Resampler:
    """Its `asking` gives the call for a prompt."""
    model, arguments = (llm.bound, llm.kwargs) if isinstance(llm, RunnableBinding) else (llm, {})
    if isinstance(model, Model):
        return ModelResampler(ModelCall(model, "", arguments), {}, str)
    if any(cls.__module__ == "llama_index.core.llms.llm" for cls in type(llm).__mro__):
        from semantic_entropy_guard.integrations.llamaindex.capture.steps import Step
        from semantic_entropy_guard.integrations.llamaindex.replay.resampler import StepResampler

        return StepResampler(llm, Step(""), None).asking("")
    raise SetupError(
        f"Give a LangChain or LlamaIndex model, or a model's name, not a {type(llm).__name__}."
    )
