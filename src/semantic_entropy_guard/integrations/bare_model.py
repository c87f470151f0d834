"""Puts prompts of our own to a bare model of either framework."""

from dataclasses import replace
from typing import Any

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.langchain.replay.resampler import (
    ModelCall,
    ModelResampler,
)
from semantic_entropy_guard.integrations.providers.settings import ModelSettings
from semantic_entropy_guard.sampling.resampler import Resampler


class BareModel:
    """`role` names what needs the model, for the error where `llm` is none."""

    def __init__(self, llm: Any, role: str) -> None:
        self._llm, self._call = llm, ModelCall.of(llm)
        is_llamaindex = any(c.__module__ == "llama_index.core.llms.llm" for c in type(llm).__mro__)
        if not (self._call or is_llamaindex):
            raise SetupError(
                f"{role} takes a LangChain chat model or LLM, or a LlamaIndex LLM, not a "
                f"{type(llm).__name__}."
            )
        model, arguments = (self._call.model, self._call.arguments) if self._call else (llm, {})
        self.name = ModelSettings(model, arguments).name or type(model).__name__

    def asking(self, prompt: str, max_concurrency: int | None = None) -> Resampler:
        if self._call:
            return ModelResampler(
                replace(self._call, prompt=prompt),
                {"max_concurrency": max_concurrency},
                lambda output: str(getattr(output, "text", output)),
            )
        from semantic_entropy_guard.integrations.llamaindex.capture.steps import Step
        from semantic_entropy_guard.integrations.llamaindex.replay.resampler import StepResampler

        call = StepResampler(self._llm, Step(""), None).asking(prompt)
        limit = call.traits.max_concurrency or max_concurrency  # a local model has its own
        call.traits = replace(call.traits, max_concurrency=limit)
        return call
