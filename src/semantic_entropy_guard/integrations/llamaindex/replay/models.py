"""What samples need of a LlamaIndex model, and of the synthesizer that holds it."""

import copy
from dataclasses import dataclass
from types import MethodType
from typing import Any

from llama_index.core.llms import LLM
from llama_index.core.llms.structured_llm import StructuredLLM


def with_model(synthesizer: Any, model: LLM) -> Any:
    """A copy of the synthesizer that calls `model`, and neither streams nor prints."""
    twin = copy.copy(synthesizer)
    for name, value in vars(synthesizer).items():
        if isinstance(value, StructuredLLM):
            setattr(twin, name, value.model_copy(update={"llm": model}))
        elif isinstance(value, LLM):
            setattr(twin, name, model)
        elif isinstance(value, MethodType) and value.__self__ is synthesizer:
            setattr(twin, name, MethodType(value.__func__, twin))
    twin._streaming = twin._verbose = False
    return twin


def has_own_async(model: LLM) -> bool:
    """The async methods that a `CustomLLM` inherits block the loop."""
    method = "achat" if model.metadata.is_chat_model else "acomplete"
    owner = next(cls for cls in type(model).__mro__ if method in vars(cls))
    return not owner.__module__.startswith("llama_index.core.")


@dataclass(frozen=True)
class Limiter:
    limiter: Any

    def acquire(self) -> None:
        self.limiter.acquire()

    async def aacquire(self) -> None:
        await self.limiter.async_acquire()
