"""`guard.wrap(tool)`: a tool that has a model inside, whose guesses are marked as such."""

import copy
from collections.abc import Callable
from dataclasses import is_dataclass, replace
from functools import partial, wraps
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool

from semantic_entropy_guard.agents.notices import WHOLE_OUTPUT, marked
from semantic_entropy_guard.agents.transcript import as_json
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.langchain import internals
from semantic_entropy_guard.integrations.langchain.capture.call import Call
from semantic_entropy_guard.integrations.langchain.capture.output import Output
from semantic_entropy_guard.integrations.langchain.deliver.held_streams import Release
from semantic_entropy_guard.integrations.langchain.deliver.output import release
from semantic_entropy_guard.integrations.langchain.options import Options
from semantic_entropy_guard.integrations.langchain.request import Request
from semantic_entropy_guard.integrations.langchain.runnable import OneChunk
from semantic_entropy_guard.sampling.threads import off_loop
from semantic_entropy_guard.trace.verdicts import Judged, overall


def wrap_tool(tool: BaseTool, options: Options, *, live: bool) -> BaseTool:
    if live or options.include_verdict:
        raise SetupError(WHOLE_OUTPUT)
    options = replace(options, scope="tool", early=False)
    return _with_methods(
        tool,
        lambda *call: _ToolRun(tool, options, *call).invoke(_input(*call)),
        lambda *call: _ToolRun(tool, options, *call).ainvoke(_input(*call)),
    )


def watch_tool(tool: BaseTool, options: Options) -> BaseTool:
    """A copy whose result is withheld if it holds a guess. It needn't have a model in it."""
    options = replace(options, scope="node" if tool.return_direct else "result")

    def run(args: Any, kwargs: Any) -> Any:
        with Request.around(tool, options, ensure_config(), in_loop=False) as request:
            work = partial(_start, tool._run, request, args, kwargs)
            return request.run(_input(args, kwargs), lambda _: work())

    async def arun(args: Any, kwargs: Any) -> Any:
        with Request.around(tool, options, ensure_config(), in_loop=True) as request:
            work = partial(_start, tool._arun, request, args, kwargs)
            return await request.arun(_input(args, kwargs), lambda _: work())

    return _with_methods(tool, run, arun)


def _with_methods(tool: BaseTool, run: Callable[..., Any], arun: Callable[..., Any]) -> BaseTool:
    # LangChain reads these two signatures to decide what to pass.
    @wraps(tool._run)
    def _run(*args: Any, **kwargs: Any) -> Any:
        return run(args, kwargs)

    @wraps(tool._arun)
    async def _arun(*args: Any, **kwargs: Any) -> Any:
        return await arun(args, kwargs)

    guarded = tool.model_copy()
    vars(guarded).update(_run=_run, _arun=_arun)
    return guarded


def _start(method: Callable[..., Any], request: Request, args: Any, kwargs: Any) -> Any:
    """Call the tool so that its model is heard, whichever way it hands on its callbacks."""
    request.recorder.withholds = False
    kwargs = internals.reinjected(kwargs, request.config)
    if kwargs.get("run_manager") is not None:
        kwargs["run_manager"] = copy.copy(kwargs["run_manager"])
        kwargs["run_manager"].inheritable_handlers = request.manager.inheritable_handlers
    return method(*args, **kwargs)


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
            request.recorder.note_input(given)
            value = _start(self._tool._run, request, self._args, self._kwargs)
            output = Output(self._options, request.recorder, given, self._content(value))
            value, allowed = self._deliver(output, value, request.review.judge(output))
            request.hold.release(allowed)
            return value

    async def _arun(self, given: Any, config: RunnableConfig, **_: Any) -> Any:
        with Request.around(self._tool, self._options, config, in_loop=True) as request:
            request.recorder.note_input(given)
            value = await _start(self._tool._arun, request, self._args, self._kwargs)
            output = Output(self._options, request.recorder, given, self._content(value))
            judged = await request.review.ajudge(output)
            value, allowed = await off_loop(self._deliver, output, value, judged)
            await request.hold.arelease(allowed)
            return value

    def _content(self, output: Any) -> Any:
        if self._tool.response_format == "content_and_artifact":
            return output[0]
        messages = _messages(output) or [output]
        return str(messages[-1].text) if isinstance(messages[-1], ToolMessage) else output

    def _deliver(self, checked: Output, output: Any, judged: Judged[Call]) -> tuple[Any, Release]:
        verdict, actions = overall(judged), self._options.actions
        for answer, own in judged:  # so that a guard around the tool needn't check again
            if answer.run is not None:
                answer.run.verdict, answer.run.checked_by = own, self._options.checker
        if actions.delivers(verdict):
            return output, release(checked, judged, {})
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
        for call in checked.calls:
            call.verdict, call.shown = call.verdict or verdict, str(text)
        return output, Release(checked.recorder.blanks(), is_checked=False)


def _messages(output: Any) -> list[Any]:
    """Those of a LangGraph `Command`."""
    update = getattr(output, "update", None) if is_dataclass(output) else None
    return list(update.get("messages", ())) if isinstance(update, dict) else []
