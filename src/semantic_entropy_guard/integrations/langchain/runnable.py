"""The guard as a step of a chain, and as a wrapper around one."""

import copy
import inspect
from abc import ABCMeta
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from functools import partial
from types import MethodType
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda, RunnableSequence
from langchain_core.runnables.utils import ConfigurableFieldSpec

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.langchain import internals
from semantic_entropy_guard.integrations.langchain.capture.output import Output
from semantic_entropy_guard.integrations.langchain.deliver.batches import FinishesBatches
from semantic_entropy_guard.integrations.langchain.deliver.messages import as_chunk
from semantic_entropy_guard.integrations.langchain.deliver.sentences import OutputSentences
from semantic_entropy_guard.integrations.langchain.options import Options
from semantic_entropy_guard.integrations.langchain.request import Request
from semantic_entropy_guard.trace.verdicts import overall

NAME = "SemanticEntropyGuard"
_MODEL_METHODS = ("bind_tools", "with_structured_output")


class OneChunk(FinishesBatches):
    """Runs as one traced step, whose stream is its whole output."""

    name: str | None = NAME

    def _run(self, given: Any, config: RunnableConfig, **kwargs: Any) -> Any:
        raise NotImplementedError

    async def _arun(self, given: Any, config: RunnableConfig, **kwargs: Any) -> Any:
        raise NotImplementedError

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return self._call_with_config(partial(self._run, **kwargs), input, config)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self._acall_with_config(partial(self._arun, **kwargs), input, config)

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Any]:
        def chunks(_: Iterator[Any], run_manager: Any, config: RunnableConfig) -> Iterator[Any]:
            yield from self._chunks(input, config, **kwargs)

        yield from self._transform_stream_with_config(iter([input]), chunks, config)

    async def astream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        async def inputs() -> AsyncIterator[Any]:
            yield input

        async def chunks(
            _: AsyncIterator[Any], run_manager: Any, config: RunnableConfig
        ) -> AsyncIterator[Any]:
            async for chunk in self._achunks(input, config, **kwargs):
                yield chunk

        async for chunk in self._atransform_stream_with_config(inputs(), chunks, config):
            yield chunk

    def _chunks(self, given: Any, config: RunnableConfig, **kwargs: Any) -> Iterator[Any]:
        yield as_chunk(self._run(given, config, **kwargs))

    async def _achunks(
        self, given: Any, config: RunnableConfig, **kwargs: Any
    ) -> AsyncIterator[Any]:
        yield as_chunk(await self._arun(given, config, **kwargs))


class _NoMiddleware(ABCMeta):
    def __getattr__(cls, name: str) -> Any:
        if name == "wrap_tool_call":  # `create_agent` asks each middleware's class for it
            raise SetupError("A guard is not a middleware. Write middleware=[guard.middleware()].")
        return super().__getattribute__(name)


class GuardStep(OneChunk, metaclass=_NoMiddleware):
    """`chain | guard`. It is handed only the output; the hook gives its chain a recorder."""

    _options: Options

    def _run(self, given: Any, config: RunnableConfig, **kwargs: Any) -> Any:
        request = Request.before(self._options, config)
        return request.finish(request.recorder.inputs[0], given)

    async def _arun(self, given: Any, config: RunnableConfig, **kwargs: Any) -> Any:
        request = Request.before(self._options, config)
        return await request.afinish(request.recorder.inputs[0], given)

    @property
    def OutputType(self) -> Any:
        chain = _chain_before(self)
        return Any if chain is None else chain.OutputType

    def get_output_schema(self, config: RunnableConfig | None = None) -> Any:
        chain = _chain_before(self)
        return chain.get_output_schema(config) if chain else super().get_output_schema(config)


def _chain_before(step: GuardStep) -> Runnable[Any, Any] | None:
    """The rest of the sequence that is asking its last step for a type, if one is.

    One guard ends many chains, and only the calling frame says which. Without it the type is `Any`.
    """
    steps = internals.steps_asking_for_a_type()
    if not isinstance(steps, list) or len(steps) < 2 or steps[-1] is not step:
        return None
    return RunnableSequence(*steps[:-1]) if len(steps) > 2 else steps[0]


class GuardedRunnable(OneChunk):
    """`guard.wrap(chain)`."""

    def __init__(self, bound: Runnable[Any, Any], options: Options) -> None:
        self.bound, self.options = bound, options

    def _run(self, given: Any, config: RunnableConfig, **kwargs: Any) -> Any:
        with Request.around(self.bound, self.options, config, in_loop=False) as request:
            return request.run(given, partial(self.bound.invoke, config=request.config, **kwargs))

    async def _arun(self, given: Any, config: RunnableConfig, **kwargs: Any) -> Any:
        with Request.around(self.bound, self.options, config, in_loop=True) as request:
            work = partial(self.bound.ainvoke, config=request.config, **kwargs)
            return await request.arun(given, work)

    def _chunks(self, given: Any, config: RunnableConfig, **kwargs: Any) -> Iterator[Any]:
        if not self._sends_sentences(config):
            yield from super()._chunks(given, config, **kwargs)
            return
        with Request.around(self.bound, self.options, config, in_loop=False) as request:
            request.recorder.note_input(given)
            sentences = OutputSentences(request.recorder)
            for chunk in self.bound.stream(given, request.config, **kwargs):
                yield from sentences.passed(chunk)
            yield sentences.rest(request.finish(given, request.recorder.output))

    async def _achunks(
        self, given: Any, config: RunnableConfig, **kwargs: Any
    ) -> AsyncIterator[Any]:
        if not self._sends_sentences(config):
            yield as_chunk(await self._arun(given, config, **kwargs))
            return
        with Request.around(self.bound, self.options, config, in_loop=True) as request:
            request.recorder.note_input(given)
            sentences = OutputSentences(request.recorder)
            async for chunk in self.bound.astream(given, request.config, **kwargs):
                for sentence in sentences.passed(chunk):
                    yield sentence
            yield sentences.rest(await request.afinish(given, request.recorder.output))

    def _sends_sentences(self, config: RunnableConfig) -> bool:
        """A graph streams a model's tokens, and takes a node's output whole."""
        is_output = self.options.scope == "output" and not internals.is_graph(self.bound)
        return self.options.sentences and is_output and not internals.is_in_graph(config)

    def _for_batch(
        self, configs: list[RunnableConfig]
    ) -> tuple[GuardedRunnable, list[RunnableConfig]]:
        if len(configs) < 2:
            return self, configs
        # Nobody waits for one answer of a batch, and later samples gain from a prompt cache.
        options = replace(self.options, early=False)
        if limit := configs[0].get("max_concurrency"):
            # Some requests sample while the others call the model, and all share the limit.
            requests = (limit + 1) // 2
            options = replace(options, sample_limit=limit - (requests - 1))
            configs = [{**config, "max_concurrency": requests} for config in configs]
        batched = copy.copy(self)
        batched.options = options
        return batched, configs

    def __getattr__(self, name: str) -> Any:
        """A model with fallbacks or configurable fields stays guarded when tools are bound."""
        if name not in _MODEL_METHODS:
            raise AttributeError(f"A guarded chain has no attribute {name!r}.")
        method = getattr(self.bound, name)
        return lambda *args, **kwargs: type(self)(method(*args, **kwargs), self.options)

    @property
    def InputType(self) -> Any:
        return self.bound.InputType

    @property
    def OutputType(self) -> Any:
        return Any if self.options.include_verdict else self.bound.OutputType

    @property
    def config_specs(self) -> list[ConfigurableFieldSpec]:
        return self.bound.config_specs

    def get_input_schema(self, config: RunnableConfig | None = None) -> Any:
        return self.bound.get_input_schema(config)

    def get_output_schema(self, config: RunnableConfig | None = None) -> Any:
        if self.options.include_verdict:
            return super().get_output_schema(config)
        return self.bound.get_output_schema(config)


class GuardedFunction(GuardedRunnable):
    """`@guard.wrap`: still called as the function was."""

    def __set_name__(self, owner: type, name: str) -> None:
        """On a method, the input is the argument after `self`."""

        def bind(instance: object) -> GuardedFunction:
            return type(self)(RunnableLambda(MethodType(self._function, instance)), self.options)

        # Not `__get__`, with which `inspect` would take every guarded function for a builtin.
        if getattr(self._function, "__qualname__", "") == f"{owner.__qualname__}.{name}":
            setattr(owner, name, property(bind))

    @property
    def _function(self) -> Any:
        return getattr(self.bound, "func", None) or vars(self.bound)["afunc"]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        names = list(inspect.signature(self._function).parameters)
        named = dict(zip(names[: len(args)], args, strict=True), **kwargs)
        given, config = named.pop(names[0]), named.pop("config", None)
        run = self.invoke if hasattr(self.bound, "func") else self.ainvoke
        return run(given, config, **named)


class LiveRunnable(GuardedRunnable):
    """`guard.wrap(chain, stream="live")`: streams unchecked text at once, and the verdict last."""

    def _chunks(self, given: Any, config: RunnableConfig, **kwargs: Any) -> Iterator[Any]:
        with Request.around(self.bound, self.options, config, in_loop=False, live=True) as request:
            yield from self.bound.stream(given, request.config, **kwargs)
            yield overall(request.review.judge(self._output(request, given)))

    async def _achunks(
        self, given: Any, config: RunnableConfig, **kwargs: Any
    ) -> AsyncIterator[Any]:
        with Request.around(self.bound, self.options, config, in_loop=True, live=True) as request:
            async for chunk in self.bound.astream(given, request.config, **kwargs):
                yield chunk
            yield overall(await request.review.ajudge(self._output(request, given)))

    def _output(self, request: Request, given: Any) -> Output:
        request.recorder.note_input(given)
        return Output(self.options, request.recorder, given, request.recorder.output)
