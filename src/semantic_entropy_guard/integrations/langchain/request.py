"""One request through a guard: record, check, deliver, and let the streams go on."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, cast
from uuid import UUID

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.langchain.capture.output_parts import detached
from semantic_entropy_guard.integrations.langchain.capture.recorder import (
    Recorder,
    nearest_guard,
    recorders,
)
from semantic_entropy_guard.integrations.langchain.check import Review
from semantic_entropy_guard.integrations.langchain.deliver.graph_streams import (
    held_in_graph,
    is_in_graph,
)
from semantic_entropy_guard.integrations.langchain.deliver.held_streams import Hold, StandIns
from semantic_entropy_guard.integrations.langchain.deliver.output import (
    Judged,
    deliver,
    undelivered,
)
from semantic_entropy_guard.integrations.langchain.options import Options


class Request:
    def __init__(self, options: Options, recorder: Recorder, config: RunnableConfig) -> None:
        self.options, self.recorder, self.config = options, recorder, config
        self.review = Review(options, recorder, config)
        self.replaced: dict[UUID | None, AIMessage] = {}  # by a ruling on tool calls

    @classmethod
    @contextmanager
    def around(
        cls,
        runnable: Runnable[Any, Any],
        options: Options,
        config: RunnableConfig,
        *,
        in_loop: bool,
        live: bool = False,
    ) -> Iterator[Request]:
        """For a wrapper, which is about to call `runnable` with the request's config."""
        manager, hold = _manager(config).copy(), Hold(guards=0 if live else 1)
        recorder = Recorder(manager, hold=hold, owner=runnable)
        recorder.guard_run_id = manager.parent_run_id
        if not live:
            manager.set_handlers(hold.streams(manager.handlers))
            config = {**config, **held_in_graph(config, hold)}
        request = cls(options, recorder, {**config, "callbacks": manager})
        # A graph's node finds its config only here. The context is the guard's own run's.
        var_child_runnable_config.set(request.config)
        if options.early and options.llm is not None:
            recorder.on_call = partial(request.review.start_early, in_loop=in_loop)
        try:
            yield request
        finally:
            recorder.on_call = None
            request.review.cancel()
            if hold.guards:  # the runnable failed
                hold.release(recorder.blanks())

    @classmethod
    def before(cls, options: Options, config: RunnableConfig) -> Request:
        """For a step, whose chain has run up to it."""
        recorder = nearest_guard(recorders(_manager(config)))
        if recorder is None or recorder.guard_run_id is not None:
            if is_in_graph(config):
                raise SetupError(
                    "LangGraph takes a node's chain apart, so the guard found no chain before it. "
                    "Make guard.wrap(chain) the node, or wrap the compiled graph."
                )
            raise SetupError(
                "The guard found no chain before it, and so no model call to resample. Write "
                "`chain | guard` or guard.wrap(chain), or use guard.score for a recorded answer."
            )
        return cls(options, recorder, config)

    def input(self, given: Any) -> Any:
        """A node that appends its answer to the state it was given would get past the guard."""
        return detached(given) if is_in_graph(self.config) else given

    def finish(self, given: Any, output: Any) -> Any:
        stand_ins: StandIns = self.recorder.blanks()
        try:
            judged = self.review.judge(given, output)
            output, stand_ins = self._deliver(output, judged)
            return output
        finally:
            self.hold.release(stand_ins)

    async def afinish(self, given: Any, output: Any) -> Any:
        stand_ins: StandIns = self.recorder.blanks()
        try:
            judged = await self.review.ajudge(given, output)
            delivery = partial(self._deliver, output, judged)
            output, stand_ins = await asyncio.to_thread(delivery)  # on_flag may block
            return output
        finally:
            await self.hold.arelease(stand_ins)

    def _deliver(self, output: Any, judged: Judged) -> tuple[Any, StandIns]:
        shown, stand_ins = deliver(self.options, self.recorder, output, judged)
        self.hold.mute(undelivered(self.recorder, output))
        return shown, {**stand_ins, **self.replaced}

    @property
    def hold(self) -> Hold:
        return cast(Hold, self.recorder.hold)

    @property
    def manager(self) -> BaseCallbackManager:
        return _manager(self.config)


def _manager(config: RunnableConfig) -> BaseCallbackManager:
    return cast(BaseCallbackManager, config["callbacks"])  # always one, inside a traced run
