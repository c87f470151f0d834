"""A guarded chat model that is still a chat model."""

from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable, RunnableBinding, RunnableConfig

from semantic_entropy_guard.integrations.langchain.capture.chain_parts import unbound
from semantic_entropy_guard.integrations.langchain.deliver.messages import as_chunk
from semantic_entropy_guard.integrations.langchain.runnable import GuardedRunnable


class GuardedChatModel(BaseChatModel):
    """Hands calls to the guarded model as they are, so that each is traced and billed once."""

    guarded: GuardedRunnable
    cache: bool = False  # the model's own cache still answers, and its answers are checked

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return self.guarded.invoke(input, config, **kwargs)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self.guarded.ainvoke(input, config, **kwargs)

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Any]:
        return self.guarded.stream(input, config, **kwargs)

    def astream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        return self.guarded.astream(input, config, **kwargs)

    def batch(self, inputs: list[Any], *args: Any, **kwargs: Any) -> list[Any]:
        return self.guarded.batch(inputs, *args, **kwargs)

    async def abatch(self, inputs: list[Any], *args: Any, **kwargs: Any) -> list[Any]:
        return await self.guarded.abatch(inputs, *args, **kwargs)

    def batch_as_completed(self, inputs: Sequence[Any], *args: Any, **kwargs: Any) -> Any:
        return self.guarded.batch_as_completed(inputs, *args, **kwargs)

    def abatch_as_completed(self, inputs: Sequence[Any], *args: Any, **kwargs: Any) -> Any:
        return self.guarded.abatch_as_completed(inputs, *args, **kwargs)

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: str | None = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        kwargs |= {} if tool_choice is None else {"tool_choice": tool_choice}
        bound = self.guarded.bind_tools(tools, **kwargs)
        if isinstance(bound.bound, RunnableBinding) and bound.bound.bound is self.guarded.bound:
            return self.bind(**bound.bound.kwargs)
        return GuardedChatModel(guarded=bound, profile=self.profile)

    def with_structured_output(self, schema: Any = None, **kwargs: Any) -> Runnable[Any, Any]:
        structured: Runnable[Any, Any] = self.guarded.with_structured_output(schema, **kwargs)
        return structured

    def get_token_ids(self, text: str) -> list[int]:
        return self._model.get_token_ids(text)

    def get_num_tokens(self, text: str) -> int:
        return self._model.get_num_tokens(text)

    def get_num_tokens_from_messages(self, *args: Any, **kwargs: Any) -> int:
        return self._model.get_num_tokens_from_messages(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        """Settings such as `model_name` read as the model's own. Its methods would be unguarded."""
        if not name.startswith("_") and name in type(self._model).model_fields:
            return getattr(self._model, name)
        return super().__getattr__(name)  # type: ignore[misc]

    # `generate` and version 3 of `stream_events` come this way, inside a model run of their own.

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        message = self.invoke(messages, _unobserved(run_manager), stop=stop, **kwargs)
        return ChatResult(generations=[ChatGeneration(message=message)])

    async def _agenerate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        message = await self.ainvoke(messages, _unobserved(run_manager), stop=stop, **kwargs)
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(self, *args: Any, **kwargs: Any) -> Iterator[ChatGenerationChunk]:
        yield _chunk(self._generate(*args, **kwargs))

    async def _astream(self, *args: Any, **kwargs: Any) -> AsyncIterator[ChatGenerationChunk]:
        yield _chunk(await self._agenerate(*args, **kwargs))

    def _get_ls_params(self, *args: Any, **kwargs: Any) -> Any:
        return self._model._get_ls_params(*args, **kwargs)

    @property
    def _llm_type(self) -> str:
        return self._model._llm_type

    @property
    def _model(self) -> BaseChatModel:
        model: BaseChatModel = unbound(self.guarded.bound)
        return model


def _unobserved(run_manager: Any) -> RunnableConfig:
    return {"callbacks": [], "metadata": run_manager.inheritable_metadata if run_manager else {}}


def _chunk(result: ChatResult) -> ChatGenerationChunk:
    return ChatGenerationChunk(message=as_chunk(result.generations[0].message))
