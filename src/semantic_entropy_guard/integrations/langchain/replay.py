"""Makes a LangChain model call again, at another temperature."""

from collections.abc import Callable, Hashable, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig

from semantic_entropy_guard.case import Generation
from semantic_entropy_guard.sampling.resampler import TemperatureControl

SAMPLE_TAG = "semantic_entropy_sample"
Render = Callable[[AIMessage | str], str]


@dataclass(frozen=True)
class ModelCall:
    """One call to a live model, free of any binding or wrapper."""

    model: BaseChatModel | BaseLLM
    prompt: list[BaseMessage] | str
    arguments: Mapping[str, Any] = field(default_factory=dict)


def read_generation(output: AIMessage | str, render: Render) -> Generation:
    return Generation(render(output))


class ModelResampler:
    def __init__(self, call: ModelCall, config: RunnableConfig, render: Render) -> None:
        self._call, self._config, self._render = call, config, render
        known = "temperature" in type(call.model).model_fields
        self.temperature_control: TemperatureControl = "applied" if known else "unknown"
        self.model_key: Hashable = type(call.model)

    def turn(self) -> AbstractContextManager[object]:
        return nullcontext()

    def aturn(self) -> AbstractAsyncContextManager[object]:
        return nullcontext()

    def sample(self, temperature: float) -> Generation:
        model, config = self._prepare(temperature)
        return self._read(model.invoke(self._call.prompt, config, **self._call.arguments))

    async def asample(self, temperature: float) -> Generation:
        model, config = self._prepare(temperature)
        return self._read(await model.ainvoke(self._call.prompt, config, **self._call.arguments))

    def asking(self, prompt: str) -> "ModelResampler":
        return ModelResampler(replace(self._call, prompt=prompt), self._config, self._render)

    def _prepare(self, temperature: float) -> tuple[Any, RunnableConfig]:
        update = {"cache": False, "disable_streaming": True, "temperature": temperature}
        tags = [*self._config.get("tags", []), "nostream", SAMPLE_TAG]
        return self._call.model.model_copy(update=update), {**self._config, "tags": tags}

    def _read(self, output: AIMessage | str) -> Generation:
        try:
            return read_generation(output, self._render)
        except Exception:
            return Generation("")
