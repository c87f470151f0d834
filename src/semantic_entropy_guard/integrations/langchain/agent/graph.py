"""The nodes of `guard.wrap(graph)`: tool calls are checked where they are made."""

import asyncio
import copy
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.fallbacks import RunnableWithFallbacks

from semantic_entropy_guard.agents.step import Gate, Ruling, Step
from semantic_entropy_guard.checking.listener import is_audit
from semantic_entropy_guard.integrations.langchain.agent.step import open_step, ruled, schemas_of
from semantic_entropy_guard.integrations.langchain.capture.call import Call
from semantic_entropy_guard.integrations.langchain.capture.chain_parts import is_tool_node
from semantic_entropy_guard.integrations.langchain.capture.output_parts import (
    Path,
    exchanged,
    parts,
)
from semantic_entropy_guard.integrations.langchain.deliver import tool_permits
from semantic_entropy_guard.integrations.langchain.options import Options
from semantic_entropy_guard.integrations.langchain.replay.resampler import ModelResampler
from semantic_entropy_guard.integrations.langchain.request import Request
from semantic_entropy_guard.integrations.langchain.runnable import GuardedRunnable
from semantic_entropy_guard.verdict import Verdict


def gated(runnable: Any, schemas: dict[str, Any]) -> Any:
    """With any `ToolNode` in it refusing blocked calls. Its tools are added to `schemas`."""
    if isinstance(runnable, RunnableWithFallbacks):
        return runnable.model_copy(update={"runnable": gated(runnable.runnable, schemas)})
    if isinstance(runnable, RunnableBindingBase):
        return runnable.model_copy(update={"bound": gated(runnable.bound, schemas)})
    if not is_tool_node(runnable):
        return runnable
    schemas |= schemas_of(runnable.tools_by_name.values())
    own, async_own = runnable._wrap_tool_call, runnable._awrap_tool_call

    def wrap(request: Any, run: Any) -> Any:
        return _refusal(request) or (own(request, run) if own else run(request))

    async def awrap(request: Any, run: Any) -> Any:
        return _refusal(request) or await (async_own(request, run) if async_own else run(request))

    node = copy.copy(runnable)
    node.func, node.afunc, node._wrap_tool_call = node._func, node._afunc, wrap
    node._awrap_tool_call = awrap if async_own or not own else None  # else it falls back on `wrap`
    return node


def _refusal(request: Any) -> ToolMessage | None:
    """A call with no permit was written by the graph's own code, and is no guess."""
    return tool_permits.refusal(request, needs_permit=False)


class _Pending(NamedTuple):
    call: Call
    tool_calls: list[Any]
    step: Step
    resampler: ModelResampler | None


class AgentNode(GuardedRunnable):
    """A guarded node that also rules on tool calls, and on reports of their results.

    `schemas` are of the tools that `gated` nodes run. A blocked call to any other ends the turn.
    """

    def __init__(
        self, bound: Runnable[Any, Any], options: Options, schemas: Mapping[str, Any]
    ) -> None:
        super().__init__(bound, options)
        actions = options.actions
        if not options.may_raise:
            raising = (n for n in ("on_flag", "on_unverified") if getattr(actions, n) == "raise")
            milder: dict[str, Any] = dict.fromkeys(raising, "replace")
            actions = replace(actions, **milder)
        self._gate, self._schemas = Gate(options.checker, actions, options.tools, schemas), schemas

    def _run(self, given: Any, config: RunnableConfig, **kwargs: Any) -> Any:
        with Request.around(self.bound, self.options, config, in_loop=False) as request:
            output = self.bound.invoke(request.input(given), request.config, **kwargs)
            if (pending := self._open(request, output)) is None:
                return request.finish(given, output)
            with request.review.out_of_sight():
                ruling = pending.step.judge(pending.resampler)
            return request.finish(given, _applied(ruling, pending, request, output))

    async def _arun(self, given: Any, config: RunnableConfig, **kwargs: Any) -> Any:
        with Request.around(self.bound, self.options, config, in_loop=True) as request:
            output = await self.bound.ainvoke(request.input(given), request.config, **kwargs)
            if (pending := await asyncio.to_thread(self._open, request, output)) is None:
                return await request.afinish(given, output)
            with request.review.out_of_sight():
                ruling = await pending.step.ajudge(pending.resampler)
            return await request.afinish(given, _applied(ruling, pending, request, output))

    def _open(self, request: Request, output: Any) -> _Pending | None:
        """The node's tool calls. An answer is held to the rules here, and sampled as usual."""
        if is_audit():  # it only listens
            return None
        for call in reversed(request.recorder.calls):
            if not isinstance(message := call.output, AIMessage):
                continue
            schemas = {**_other_tools(call, output), **self._schemas}
            if own := [one for one in message.tool_calls if one["name"] in schemas]:
                holders = _holders(output, message).values()
                if not holders or all(map(tool_permits.of, holders)):  # a middleware has ruled
                    continue
                message = message.model_copy(update={"tool_calls": own, "invalid_tool_calls": []})
                return _Pending(call, own, *open_step(self._gate, schemas, request, call, message))
            is_agents = "tools" in call.request.arguments or _has_results(call)
            is_report = is_agents and not (call.calls_tools or call.verdict)
            if is_report and self.options.evidence is None and _holders(output, message):
                step, _ = open_step(self._gate, schemas, request, call, message)
                self._hold_to_results(request, call, step)
        return None

    def _hold_to_results(self, request: Request, call: Call, step: Step) -> None:
        has_own_grounds = self.options.question or call.structure or request.recorder.passages
        if isinstance(found := step.by_rules_alone(), Verdict):
            call.verdict, call.checked_by = found, self._gate.checker
        elif _has_results(call) and not has_own_grounds:
            call.case = found
        actions = replace(self.options.actions, reply=step.with_tools(self.options.actions.reply))
        request.options = replace(self.options, actions=actions)


def _has_results(call: Call) -> bool:
    return any(isinstance(message, ToolMessage) for message in call.messages)


def _other_tools(call: Call, output: Any) -> dict[str, Any]:
    """Those that the model was offered, unless its call is data or the node has answered it."""
    made = {one["id"]: one["name"] for one in getattr(call.output, "tool_calls", ())}
    answered = (p.tool_call_id in made for _, p in parts(output) if isinstance(p, ToolMessage))
    if call.structure is not None or (made and any(answered)):
        return {}
    with suppress(ValueError):  # in a form of the provider's own, they are checked without schemas
        if offered := schemas_of(call.request.arguments.get("tools") or ()):
            return offered
    return {name: {} for name in made.values()}


def _applied(ruling: Ruling, pending: _Pending, request: Request, output: Any) -> Any:
    """The output with permits. Text that the ruling drops is dropped from streams as well."""
    call, changes = pending.call, {}
    assert isinstance(call.output, AIMessage)
    for path, message in _holders(output, call.output).items():
        # The node may have edited its calls, so the ruling goes by those of the model.
        shown = ruled(message.model_copy(update={"tool_calls": pending.tool_calls}), ruling)
        kept = {} if ruling.ends else {"tool_calls": message.tool_calls}
        changes[path] = shown = shown.model_copy(update=kept)
        if ruling.ends or (call.text and not ruling.keeps_text):
            call.verdict, call.shown = ruling.verdict, str(shown.text)
            request.replaced[call.run_id] = shown
    return exchanged(output, changes)


def _holders(output: Any, said: AIMessage) -> dict[Path, AIMessage]:
    """Where the output has this message, or a copy of it. Earlier ones may have its call ids."""
    ids = {call["id"] for call in said.tool_calls}
    found: dict[Path, tuple[Path, AIMessage]] = {}
    for path, part in parts(output):
        if isinstance(part, AIMessage):
            shares_call = any(call["id"] in ids for call in part.tool_calls)
            if shares_call or (not ids and part.text == said.text):
                found[path[:-1]] = path, part
    return dict(found.values())
