"""One request through a guard: record, check, deliver, and let the streams go on."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, wraps
from typing import Any, cast

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import var_child_runnable_config

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.langchain import internals
from semantic_entropy_guard.integrations.langchain.agent.gate import ToolGate
from semantic_entropy_guard.integrations.langchain.capture.call import Call
from semantic_entropy_guard.integrations.langchain.capture.output import Output
from semantic_entropy_guard.integrations.langchain.capture.output_parts import detached
from semantic_entropy_guard.integrations.langchain.capture.recorder import (
    Recorder,
    nearest_guard,
    recorders,
)
from semantic_entropy_guard.integrations.langchain.check import Review
from semantic_entropy_guard.integrations.langchain.deliver.held_streams import Hold, Release
from semantic_entropy_guard.integrations.langchain.deliver.output import deliver, release
from semantic_entropy_guard.integrations.langchain.options import Options
from semantic_entropy_guard.integrations.langchain.tracers import show_on_step
from semantic_entropy_guard.sampling.threads import off_loop
from semantic_entropy_guard.trace.errors import hide_unchecked_text
from semantic_entropy_guard.trace.verdicts import Judged, overall


class Request:
    def __init__(self, options: Options, recorder: Recorder, config: RunnableConfig) -> None:
        self.options, self.recorder, self.config = options, recorder, config
        self.review = Review(options, recorder, config)
        self.hold = cast(Hold, recorder.hold)

    @classmethod
    @contextmanager
    def around(
        cls,
        owner: object,
        options: Options,
        config: RunnableConfig,
        *,
        in_loop: bool,
        live: bool = False,
    ) -> Iterator[Request]:
        """For a wrapper, which is about to call `owner` with the request's config."""
        manager, hold = _manager(config).copy(), Hold(guards=0 if live else 1)
        recorder = Recorder(manager, hold=hold, owner=owner, options=options)
        recorder.guard_run_id = manager.parent_run_id
        if not live:
            manager.set_handlers(hold.held(manager.handlers))
            if internals.is_in_graph(config):
                config = {**config, **held_in_graph(config, hold, options)}
                internals.hold_tool_deltas(hold.stream)
        request = cls(options, recorder, {**config, "callbacks": manager})
        token = var_child_runnable_config.set(request.config)  # where a graph's node finds it
        if options.early and options.llm is not None:
            recorder.on_call = partial(request.review.start_early, in_loop=in_loop)
        try:
            yield request
        except Exception as error:
            if not (live or internals.carries_output(error)):
                hide_unchecked_text(error, recorder.trace.runs)
            raise
        finally:
            recorder.on_call = None
            request.review.cancel()
            if not (live or recorder.streams_output):  # a generator may end in another context
                var_child_runnable_config.reset(token)
            if hold.guards:  # the runnable failed
                hold.release(recorder.unchecked())

    @classmethod
    def before(cls, options: Options, config: RunnableConfig) -> Request:
        """For a step, whose chain has run up to it."""
        recorder = nearest_guard(recorders(_manager(config)))
        if recorder is None or recorder.guard_run_id is not None:
            if internals.is_in_graph(config):
                raise SetupError(
                    "LangGraph takes a node's chain apart, so the guard found no chain before it. "
                    "Make guard.wrap(chain) the node, or wrap the compiled graph."
                )
            raise SetupError(
                "The guard found no chain before it, and so no model call to resample. Write "
                "`chain | guard` or guard.wrap(chain), or use guard.score for a recorded answer."
            )
        return cls(options, recorder, config)

    @classmethod
    def escaping(
        cls, options: Options, config: RunnableConfig, recorder: Recorder, error: BaseException
    ) -> None:
        """Deal with an error that leaves a chain before its guard step."""
        if internals.carries_output(error):
            request = cls(options.for_step(), recorder, config)
            error.args = (request.finish(None, error.args[0]),)

    def run(self, given: Any, work: Callable[[Any], Any]) -> Any:
        """Give `work` its input, and return what may be delivered of its result."""
        try:
            with self._input(given) as own:
                value = work(own)
        except Exception as error:
            if step := self._carrying(error):
                error.args = (step.finish(given, error.args[0]),)
            raise
        return self.finish(given, value)

    async def arun(self, given: Any, work: Callable[[Any], Awaitable[Any]]) -> Any:
        try:
            with self._input(given) as own:
                value = await work(own)
        except Exception as error:
            if step := self._carrying(error):
                error.args = (await step.afinish(given, error.args[0]),)
            raise
        return await self.afinish(given, value)

    @contextmanager
    def _input(self, given: Any) -> Iterator[Any]:
        """A node that writes its answer into the state it was given would get past the guard."""
        self.recorder.note_input(given)
        own, shared = detached(given) if internals.is_in_graph(self.config) else (given, [])
        try:
            yield own
        finally:
            for original, before, after in shared:
                if isinstance(original, list):
                    if list(map(id, before)) != list(map(id, after)):
                        self.hold.state(partial(original.__setitem__, slice(None)))(after)
                    continue
                for key in before.keys() - after.keys():
                    original.pop(key, None)
                if new := {k: v for k, v in after.items() if before.get(k, ...) is not v}:
                    self.hold.state(original.update)(new)

    def finish(self, given: Any, value: Any) -> Any:
        allowed = self.recorder.unchecked()
        try:
            gate = ToolGate(self.options, self.recorder, self.review.config)
            value = gate.settle(value)
            output = Output(gate.options, self.recorder, given, value)
            value, allowed = self._deliver(output, self.review.judge(output), gate)
            return value
        finally:
            self.hold.release(allowed)

    async def afinish(self, given: Any, value: Any) -> Any:
        allowed = self.recorder.unchecked()
        try:
            gate = ToolGate(self.options, self.recorder, self.review.config)
            value = await gate.asettle(value)
            output = await asyncio.to_thread(Output, gate.options, self.recorder, given, value)
            judged = await self.review.ajudge(output)
            delivery = partial(self._deliver, output, judged, gate)
            may_block = any(verdict.withheld for _, verdict in judged)  # in on_flag
            value, allowed = await off_loop(delivery) if may_block else delivery()
            return value
        finally:
            await self.hold.arelease(allowed)

    def _deliver(self, output: Output, judged: Judged[Call], gate: ToolGate) -> tuple[Any, Release]:
        if judged:
            show_on_step(self.manager, overall(judged))
        value, stand_ins = deliver(output, judged)
        return value, release(output, judged, {**stand_ins, **gate.stand_ins()})

    def _carrying(self, error: Exception) -> Request | None:
        """The request for what an interrupt or a command takes out with it."""
        if internals.carries_output(error):
            return Request(self.options.for_step(), self.recorder, self.config)
        ToolGate(self.options, self.recorder, self.review.config).explain(error)
        return None

    @property
    def manager(self) -> BaseCallbackManager:
        return _manager(self.config)


def held_in_graph(config: RunnableConfig, hold: Hold, options: Options) -> RunnableConfig:
    """The change to a node's config that leaves it no way out but through the guard."""

    def task(function: Any, cache_policy: Any) -> tuple[Any, Any]:
        return _guarded_task(function, options.for_step()), options.own_cache(cache_policy)

    def store(real: Any) -> Any:
        from semantic_entropy_guard.integrations.langchain.deliver.held_store import HeldStore

        return HeldStore(real, hold)

    held = internals.with_outlets_held(config, hold.stream, hold.state, store, task)
    return {"configurable": held}


def _guarded_task(function: Callable[..., Any], options: Options) -> Callable[..., Any]:
    """LangGraph streams and saves a `@task`'s result at once, so it is checked like a node's."""
    name = getattr(function, "__name__", "task")  # stands for the field that a node would write
    options = replace(options, is_last=False)

    def call(request: Request, args: Any, kwargs: Any) -> Any:
        return function(*args, **internals.reinjected(kwargs, request.config))

    @wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        with Request.around(function, options, ensure_config(), in_loop=False) as request:
            return request.run(args, lambda _: {name: call(request, args, kwargs)})[name]

    @wraps(function)
    async def arun(*args: Any, **kwargs: Any) -> Any:
        with Request.around(function, options, ensure_config(), in_loop=True) as request:

            async def work(_: Any) -> Any:
                return {name: await call(request, args, kwargs)}

            return (await request.arun(args, work))[name]

    is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
    return arun if is_async else run


def _manager(config: RunnableConfig) -> BaseCallbackManager:
    return cast(BaseCallbackManager, config["callbacks"])  # always one, inside a traced run
