"""`guard.wrap(engine)`: a query engine or a chat engine that withholds its guesses."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

from llama_index.core.base.base_query_engine import BaseQueryEngine
from llama_index.core.chat_engine.types import BaseChatEngine
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import BaseMemory
from llama_index.core.schema import QueryType
from llama_index.core.tools import BaseTool

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.llamaindex.agent.tool import wrap_tool
from semantic_entropy_guard.integrations.llamaindex.capture import recorder
from semantic_entropy_guard.integrations.llamaindex.check import Review
from semantic_entropy_guard.integrations.llamaindex.deliver.memory import HeldMemory
from semantic_entropy_guard.integrations.llamaindex.deliver.response import (
    ChatStream,
    aone_token,
    one_token,
    streamed,
)
from semantic_entropy_guard.integrations.llamaindex.options import Options
from semantic_entropy_guard.integrations.llamaindex.request import arun, run
from semantic_entropy_guard.verdict import Guarded


def wrap_engine(engine: Any, **arguments: Any) -> Any:
    """The arguments are those of `Options`."""
    options = Options(**arguments)
    if options.live and options.include_verdict:
        raise SetupError(
            "A live stream has no verdict until it ends: leave out include_verdict, and read "
            'response.metadata["semantic_entropy"] then, or use on_verdict.'
        )
    recorder.install()
    if isinstance(engine, BaseQueryEngine):
        return GuardedQueryEngine(engine, options)
    if isinstance(engine, BaseChatEngine):
        return GuardedChatEngine(engine, options)
    if isinstance(engine, BaseTool):
        return wrap_tool(engine, options)
    raise SetupError(
        f"guard.wrap takes a LlamaIndex engine, agent or tool, not {type(engine).__name__}. "
        "Wrap index.as_query_engine(), or SimpleChatEngine.from_defaults(llm=llm)."
    )


class GuardedQueryEngine(BaseQueryEngine):
    def __init__(self, engine: BaseQueryEngine, options: Options) -> None:
        super().__init__(engine.callback_manager)
        self.engine, self.options = engine, options

    def query(self, str_or_query_bundle: QueryType) -> Any:
        return self._run(self.engine.query, str_or_query_bundle)

    async def aquery(self, str_or_query_bundle: QueryType) -> Any:
        return await self._arun(self.engine.aquery, str_or_query_bundle)

    def synthesize(self, query_bundle: QueryType, *args: Any, **kwargs: Any) -> Any:
        return self._run(self.engine.synthesize, query_bundle, *args, **kwargs)

    async def asynthesize(self, query_bundle: QueryType, *args: Any, **kwargs: Any) -> Any:
        return await self._arun(self.engine.asynthesize, query_bundle, *args, **kwargs)

    def retrieve(self, query_bundle: Any) -> Any:
        return self.engine.retrieve(query_bundle)

    def get_prompts(self) -> dict[str, Any]:
        return self.engine.get_prompts()

    def update_prompts(self, prompts_dict: dict[str, Any]) -> None:
        self.engine.update_prompts(prompts_dict)

    def _get_prompt_modules(self) -> dict[str, Any]:
        return {}

    # The public methods replace these, since the base class's events refuse a `Guarded`.
    _query, _aquery = query, aquery  # type: ignore[assignment]

    def _run(self, method: Callable[..., Any], query: Any, *args: Any, **kwargs: Any) -> Any:
        review = Review(self.options, self.engine, str(query))
        return _output(run(review, partial(method, query, *args, **kwargs)), self.options)

    async def _arun(self, method: Callable[..., Any], query: Any, *args: Any, **kwargs: Any) -> Any:
        review = Review(self.options, self.engine, str(query))
        return _output(await arun(review, partial(method, query, *args, **kwargs)), self.options)


class GuardedChatEngine(BaseChatEngine):
    """It shares the engine's memory, which gets only what the user was shown."""

    def __init__(self, engine: BaseChatEngine, options: Options) -> None:
        names = [name for name, value in vars(engine).items() if isinstance(value, BaseMemory)]
        if len(names) != 1:
            raise SetupError(
                f"A {type(engine).__name__} doesn't keep its history in one BaseMemory attribute, "
                "so withheld answers could not be kept out of it. Wrap the engine inside it."
            )
        self.engine, self.options, self._memory_name = engine, options, names[0]

    def chat(self, message: str, *args: Any, **kwargs: Any) -> Any:
        return _output(self._turn(message, *args, **kwargs), self.options)

    async def achat(self, message: str, *args: Any, **kwargs: Any) -> Any:
        return _output(await self._aturn(message, *args, **kwargs), self.options)

    def stream_chat(self, message: str, *args: Any, **kwargs: Any) -> Any:
        if self.options.live:
            ask = partial(self.engine.stream_chat, message, *args, **kwargs)
            return run(Review(self.options, self.engine, message), ask)
        if self.options.sentences:
            engine, memory = self._holding()
            ask = partial(engine.stream_chat, message, *args, **kwargs)
            return run(Review(self.options, engine, message), ask, memory.put_shown)
        return self._streamed(self._turn(message, *args, **kwargs), one_token)

    async def astream_chat(self, message: str, *args: Any, **kwargs: Any) -> Any:
        if self.options.live:
            ask = partial(self.engine.astream_chat, message, *args, **kwargs)
            return await arun(Review(self.options, self.engine, message), ask)
        if self.options.sentences:
            engine, memory = self._holding()
            ask = partial(engine.astream_chat, message, *args, **kwargs)
            return await arun(Review(self.options, engine, message), ask, memory.aput_shown)
        return self._streamed(await self._aturn(message, *args, **kwargs), aone_token)

    def reset(self) -> None:
        self.engine.reset()

    @property
    def chat_history(self) -> list[ChatMessage]:
        return self.engine.chat_history

    def _turn(self, message: str, *args: Any, **kwargs: Any) -> Any:
        engine, memory = self._holding()
        review = Review(self.options, engine, message)
        result = run(review, partial(engine.chat, message, *args, **kwargs))
        for reply in memory.shown(result, self.options.actions):
            memory.real.put(reply)
        return result

    async def _aturn(self, message: str, *args: Any, **kwargs: Any) -> Any:
        engine, memory = self._holding()
        review = Review(self.options, engine, message)
        result = await arun(review, partial(engine.achat, message, *args, **kwargs))
        for reply in memory.shown(result, self.options.actions):
            await memory.real.aput(reply)
        return result

    def _holding(self) -> tuple[BaseChatEngine, HeldMemory]:
        """A copy of the engine for one turn, whose replies wait for the verdict."""
        engine = copy.copy(self.engine)
        memory = HeldMemory(getattr(engine, self._memory_name))
        vars(engine)[self._memory_name] = memory
        return engine, memory

    def _streamed(self, result: Guarded[Any], tokens: Callable[[Any], Any]) -> Any:
        stream = streamed(ChatStream, result.output, tokens(result.output))
        return _output(Guarded(stream, result.verdict), self.options)


def _output(result: Any, options: Options) -> Any:
    return result.output if isinstance(result, Guarded) and not options.include_verdict else result
