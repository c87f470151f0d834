"""`guard.wrap(tool)`: a tool that has a model inside, whose guesses are marked as such."""

import asyncio
import copy
from collections.abc import Callable
from dataclasses import is_dataclass, replace
from functools import wraps
from typing import Any, get_type_hints

from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool

from semantic_entropy_guard.agents.notices import WHOLE_OUTPUT, marked
from semantic_entropy_guard.agents.transcript import as_json
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.langchain.deliver.held_streams import StandIns
from semantic_entropy_guard.integrations.langchain.deliver.output import Judged, worst
from semantic_entropy_guard.integrations.langchain.options import Options
from semantic_entropy_guard.integrations.langchain.request import Request
from semantic_entropy_guard.integrations.langchain.runnable import OneChunk


def wrap_tool(tool: BaseTool, options: Options, *, live: bool) -> BaseTool:
    if live or options.include_verdict:
        raise SetupError(WHOLE_OUTPUT)
    options = replace(options, scope="tool", early=False)

    # LangChain reads these two signatures to decide what to pass.
    @wraps(tool._run)
    def run(*args: Any, **kwargs: Any) -> Any:
        return _ToolRun(tool, options, args, kwargs).invoke(_input(args, kwargs))

    @wraps(tool._arun)
    async def arun(*args: Any, **kwargs: Any) -> Any:
        return await _ToolRun(tool, options, args, kwargs).ainvoke(_input(args, kwargs))

    guarded = tool.model_copy()
    vars(guarded).update(_run=run, _arun=arun)
    return guarded


def _input(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    texts = {name: value for name, value in kwargs.items() if isinstance(value, str)}
    return args[0] if args else next(iter(texts.values())) if len(texts) == 1 else texts


class _ToolRun(OneChunk):
    """The tool runs once. Only the model call that wrote its output is made again."""

    def __init__(
        self, tool: BaseTool, options: Options, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        self._tool, self._options, self._args, self._kwargs = tool, options, args, kwargs

    def _run(self, given: Any, config: RunnableConfig, **_: Any) -> Any:
        with Request.around(self._tool, self._options, config, in_loop=False) as request:
            output = self._start(self._tool._run, request)
            judged = request.review.judge(given, self._content(output))
            output, stand_ins = self._deliver(request, output, judged)
            request.hold.release(stand_ins)
            return output

    async def _arun(self, given: Any, config: RunnableConfig, **_: Any) -> Any:
        with Request.around(self._tool, self._options, config, in_loop=True) as request:
            output = await self._start(self._tool._arun, request)
            judged = await request.review.ajudge(given, self._content(output))
            output, stand_ins = await asyncio.to_thread(self._deliver, request, output, judged)
            await request.hold.arelease(stand_ins)
            return output

    def _start(self, method: Callable[..., Any], request: Request) -> Any:
        """Call the tool so that its model is heard, whichever way it hands on its callbacks."""
        request.recorder.withholds = False
        kwargs, hints = dict(self._kwargs), get_type_hints(method) | get_type_hints(self._tool._run)
        for name, value in self._kwargs.items():
            if hints.get(name) is RunnableConfig:
                kwargs[name] = request.config
            elif type(value).__name__ == "ToolRuntime":
                kwargs[name] = replace(value, config=request.config)
            elif name == "run_manager" and value is not None:
                kwargs[name] = copy.copy(value)
                kwargs[name].inheritable_handlers = request.manager.inheritable_handlers
        return method(*self._args, **kwargs)

    def _content(self, output: Any) -> Any:
        if self._tool.response_format == "content_and_artifact":
            return output[0]
        messages = _messages(output) or [output]
        return str(messages[-1].text) if isinstance(messages[-1], ToolMessage) else output

    def _deliver(self, request: Request, output: Any, judged: Judged) -> tuple[Any, StandIns]:
        verdict, actions = worst(judged), self._options.actions
        if actions.delivers(verdict):
            return output, {}
        content = self._content(output)
        if self._tool.return_direct:  # no agent reads it first
            text = actions.substitute(verdict)
        elif isinstance(content, BaseMessage):
            text = marked(content.text)
        else:
            text = marked(content if isinstance(content, str) else as_json(content))
        if self._tool.response_format == "content_and_artifact":
            shows_it = self._tool.return_direct and str(content) in str(output[1])
            output = text, None if shows_it else output[1]
        elif isinstance(output, ToolMessage):
            output = output.model_copy(update={"content": text})
        elif messages := _messages(output):
            messages = [*messages[:-1], messages[-1].model_copy(update={"content": text})]
            output = replace(output, update=output.update | {"messages": messages})
        else:
            output = text
        return output, request.recorder.blanks()


def _messages(output: Any) -> list[Any]:
    """Those of a LangGraph `Command`."""
    update = getattr(output, "update", None) if is_dataclass(output) else None
    return list(update.get("messages", ())) if isinstance(update, dict) else []
