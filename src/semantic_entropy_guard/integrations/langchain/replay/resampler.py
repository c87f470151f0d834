"""Makes a LangChain model call again, on a copy of the model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, get_buffer_string
from langchain_core.runnables import RunnableBinding, RunnableConfig, ensure_config
from langchain_core.runnables.config import merge_configs

from semantic_entropy_guard.case import Generation
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations import providers
from semantic_entropy_guard.integrations.langchain.local_model import LocalChatModel
from semantic_entropy_guard.integrations.langchain.replay.hf_attention import attention_on
from semantic_entropy_guard.integrations.langchain.replay.hf_cut_off import report_cut_off
from semantic_entropy_guard.integrations.langchain.replay.responses import (
    Render,
    ResponseListener,
    read_generation,
)
from semantic_entropy_guard.integrations.providers import clients
from semantic_entropy_guard.integrations.providers.responses import unreadable
from semantic_entropy_guard.integrations.providers.server_side import require_replayable
from semantic_entropy_guard.integrations.providers.settings import ModelSettings
from semantic_entropy_guard.sampling.resampler import Request, Traits

__all__ = ["SAMPLE_TAG", "ModelCall", "ModelResampler", "Render", "read_generation"]

SAMPLE_TAG = "semantic_entropy_sample"

Model = BaseChatModel | BaseLLM

# Arguments that force the answer into a shape, which no other prompt could fill.
_SHAPING = {
    *("format", "ls_structured_output_format", "output_config", "outputConfig", "text", "stop"),
    *("response_format", "response_json_schema", "response_mime_type", "response_schema"),
    *("parallel_tool_calls", "strict", "tool_choice", "tool_config", "toolConfig", "tools"),
}


@dataclass(frozen=True)
class ModelCall:
    """One call to a live model, free of any binding or wrapper."""

    model: Model
    prompt: list[BaseMessage] | str
    arguments: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, llm: Any) -> ModelCall | None:
        """A call, with no prompt yet, to a model that may be bound. `None` for anything else."""
        model, arguments = (
            (llm.bound, llm.kwargs) if isinstance(llm, RunnableBinding) else (llm, {})
        )
        return cls(model, "", arguments) if isinstance(model, Model) else None


class ModelResampler:
    """Repeats `call`. Raises `SetupError` for a call that can't be repeated safely.

    Args:
        config: The samples' callbacks, tags, metadata and `max_concurrency`.
        render: Turns a model's output into the answer's text.
    """

    def __init__(self, call: ModelCall, config: RunnableConfig, render: Render) -> None:
        if not isinstance(call.model, Model):
            raise SetupError(
                f"A {type(call.model).__name__} can't be resampled: "
                "pass a LangChain chat model or LLM as llm=."
            )
        settings = ModelSettings(call.model, call.arguments)
        require_replayable(settings)
        for inner in _wrapped(call.model).values():
            require_replayable(ModelSettings(inner, {}))
        self._call, self._render = call, render
        self._config = merge_configs(ensure_config(config), {"tags": ["nostream", SAMPLE_TAG]})
        self._model = _uncached(call.model, rate_limiter=None)  # waited for off the clock instead
        self.traits: Traits = providers.traits_of(
            settings,
            native_async=_has_own_async(call.model),
            max_concurrency=self._config.get("max_concurrency"),
            rate_limiter=getattr(call.model, "rate_limiter", None),
            echo=_pipeline_prompt(call) if clients.runs_pipeline(settings) else "",
        )

    def sample(self, request: Request) -> list[Generation]:
        model, arguments, listener = self._prepare(request)
        try:
            return listener.read(model.generate(**arguments), self._render)
        except Exception as error:
            return unreadable(error)

    async def asample(self, request: Request) -> list[Generation]:
        model, arguments, listener = self._prepare(request)
        try:
            return listener.read(await model.agenerate(**arguments), self._render)
        except Exception as error:
            return unreadable(error)

    def asking(self, prompt: str) -> ModelResampler:
        arguments = {k: v for k, v in self._call.arguments.items() if k not in _SHAPING}
        call = replace(self._call, prompt=prompt, arguments=arguments)
        return ModelResampler(
            call, self._config, lambda output: getattr(output, "text", str(output))
        )

    @property
    def prompt(self) -> list[str]:
        messages = _as_messages(self._call.prompt)
        return [str(message.text) for message in messages if not isinstance(message, AIMessage)]

    @property
    def identity(self) -> str:
        turns = [(message.type, message.content) for message in _as_messages(self._call.prompt)]
        inner = [ModelSettings(m, {}).fingerprint("") for m in _wrapped(self._call.model).values()]
        return ModelSettings(self._call.model, self._call.arguments).fingerprint([turns, inner])

    def with_prompt(self, prompt: Sequence[str]) -> ModelResampler:
        given, texts = self._call.prompt, iter(prompt)
        edited = prompt[0] if isinstance(given, str) else [_edited(m, texts) for m in given]
        return ModelResampler(replace(self._call, prompt=edited), self._config, self._render)

    def attention_on(self, evidence: Sequence[str], answer: str) -> tuple[float, float] | None:
        """`None` for a model whose weights are elsewhere."""
        model = self._call.model
        if isinstance(model, LocalChatModel):
            return model.attention_on(_as_messages(self._call.prompt), evidence, answer)
        if (local := getattr(getattr(model, "llm", model), "pipeline", None)) is None:
            return None
        prompt = _pipeline_prompt(self._call)
        return attention_on(local.tokenizer, local.model, prompt, evidence, answer)

    def _prepare(self, request: Request) -> tuple[Model, dict[str, Any], ResponseListener]:
        model, arguments = _for_sample(self._model, self._call.arguments, request)
        listener = ResponseListener()
        pipeline = getattr(getattr(model, "llm", model), "pipeline", None)
        if pipeline and "pipeline_kwargs" in arguments:
            report_cut_off(pipeline, arguments["pipeline_kwargs"], listener.details)
        config = merge_configs(self._config, {"callbacks": [listener]})
        arguments |= {key: config.get(key) for key in ("callbacks", "tags", "metadata")}
        if isinstance(model, BaseChatModel):
            arguments["messages"] = [_as_messages(self._call.prompt)]
        else:
            arguments["prompts"] = [_as_text(self._call.prompt)]
        return model, arguments, listener


def _edited(message: BaseMessage, texts: Iterator[str]) -> BaseMessage:
    """The message with the next of these texts as its own. Its images and files stay."""
    if isinstance(message, AIMessage) or (text := next(texts)) == message.text:
        return message
    blocks = [] if isinstance(message.content, str) else message.content
    others = [block for block in blocks if isinstance(block, dict) and block.get("type") != "text"]
    text = text if text.strip() else "-"  # providers refuse a blank message
    content = [*others, {"type": "text", "text": text}] if others else text
    return message.model_copy(update={"content": content})


def _uncached(model: Model, **more: Any) -> Model:
    update = {"cache": False, "disable_streaming": True, "streaming": False} | more
    return _copy(model, {name: value for name, value in update.items() if name in vars(model)})


def _for_sample(
    model: Model, arguments: Mapping[str, Any], request: Request
) -> tuple[Model, dict[str, Any]]:
    settings = ModelSettings(model, arguments)
    providers.prepare_sample(settings, request)
    settings.clear("stream")
    settings.arguments.pop("stream_usage", None)
    for name, inner in _wrapped(model).items():
        settings.fields[name], _ = _for_sample(_uncached(inner), {}, request)
    changes = settings.changed_fields
    return _copy(model, changes) if changes else model, settings.arguments


def _wrapped(model: Model) -> dict[str, Model]:
    """The settings that count may be those of a model inside this one."""
    return {name: value for name, value in vars(model).items() if isinstance(value, Model)}


def _copy(model: Model, update: dict[str, Any]) -> Model:
    copy = model.model_copy(update=update)
    vars(copy).pop("_serialized", None)  # cached, and would show the old settings in traces
    return copy


def _has_own_async(model: Model) -> bool:
    """LangChain's default borrows the loop's few threads, which a hung call would keep."""
    own = [cls for cls in type(model).__mro__ if not cls.__module__.startswith("langchain_core.")]
    return any(method in vars(cls) for cls in own for method in ("_agenerate", "_acall"))


def _pipeline_prompt(call: ModelCall) -> str:
    if templated := getattr(call.model, "_to_chat_prompt", None):
        return str(templated(_as_messages(call.prompt)))
    return _as_text(call.prompt)


def _as_messages(prompt: list[BaseMessage] | str) -> list[BaseMessage]:
    return [HumanMessage(prompt)] if isinstance(prompt, str) else list(prompt)


def _as_text(prompt: list[BaseMessage] | str) -> str:
    return prompt if isinstance(prompt, str) else get_buffer_string(prompt)
