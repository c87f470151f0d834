"""`guard.middleware()`: for `create_agent`, and in parts for a graph with a `ToolNode`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import Runnable
from langgraph.config import get_config
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import interrupt

from semantic_entropy_guard.agents import notices
from semantic_entropy_guard.agents.calls import calls_text
from semantic_entropy_guard.agents.step import Gate
from semantic_entropy_guard.agents.transcript import ToolCall
from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.checking.inquiry import unscored
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.langchain import internals
from semantic_entropy_guard.integrations.langchain.agent.model import CheckedModel
from semantic_entropy_guard.integrations.langchain.agent.step import schemas_of
from semantic_entropy_guard.integrations.langchain.deliver import tool_permits
from semantic_entropy_guard.integrations.langchain.options import Options
from semantic_entropy_guard.integrations.langchain.tool import watch_tool
from semantic_entropy_guard.verdict import Status

_CHOICES = ["approve", "reject"]


class GuardMiddleware(AgentMiddleware[Any, Any, Any]):
    """Checks each tool call before it runs, and the final answer. List it last."""

    def __init__(self, gate: Gate) -> None:
        internals.require_langgraph()
        self._gate = gate
        self._last_tools: tuple[list[Any], dict[str, Any]] = [], {}
        self._options = Options(checker=gate.checker, actions=gate.actions, tools=gate.rules)

    def wrap_model_call(self, request: ModelRequest[Any], handler: Any) -> Any:
        return self._checked(request, handler).invoke(request.messages)

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Any) -> Any:
        return await self._checked(request, handler).ainvoke(request.messages)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Any) -> Any:
        return self._refusal(request) or handler(self._watched(request))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Any) -> Any:
        return self._refusal(request) or await handler(self._watched(request))

    def bind_tools(self, llm: Any, tools: Sequence[Any], **kwargs: Any) -> Runnable[Any, Any]:
        """`llm.bind_tools(tools)` for a graph's model node, with its decisions checked."""
        bound = llm.bind_tools(tools, **kwargs)
        return CheckedModel(self._gate, schemas_of(tools), bound.invoke, bound.ainvoke)

    def tool_node(self, tools: Sequence[Any], **kwargs: Any) -> ToolNode:
        """A `ToolNode` that runs only the calls that the model from `bind_tools` let through."""
        return ToolNode(
            tools,
            wrap_tool_call=self.wrap_tool_call,
            awrap_tool_call=self.awrap_tool_call,
            **kwargs,
        )

    def ask_person(self, state: Any) -> dict[str, Any] | None:
        """A node to put before the tools: it interrupts, for a person to decide on blocked calls.

        It is a step of its own because a resumed step starts again, and would run tools twice.
        """
        if not internals.has_checkpointer(get_config()):
            raise SetupError("ask_person pauses the agent, so give the agent a checkpointer.")
        messages = state["messages"] if isinstance(state, dict) else state.messages
        answers = list(takewhile(lambda m: not isinstance(m, AIMessage), reversed(messages)))
        message = messages[-1 - len(answers)]
        issued = tool_permits.of(message)
        answered = {m.tool_call_id for m in answers if isinstance(m, ToolMessage)}
        calls = [c for c in message.tool_calls if issued.get(str(c["id"]), {}).get("notice")]
        if not (calls := [call for call in calls if call["id"] not in answered]):
            return None
        asked = [(call, issued[str(call["id"])]) for call in calls]
        reply = interrupt(
            {
                "action_requests": [
                    {"name": c["name"], "args": c["args"], "description": notices.gist(p["notice"])}
                    for c, p in asked
                ],
                "review_configs": [
                    {"action_name": call["name"], "allowed_decisions": _CHOICES} for call in calls
                ],
            }
        )
        decided = {}
        for (call, permit), approved in zip(asked, _approvals(reply, len(calls)), strict=True):
            decided[str(call["id"])] = permit | {"notice": None if approved else notices.REJECTED}
            if approved:
                case = Case("", Generation(calls_text([ToolCall(call["name"], call["args"])])))
                case = replace(case, metadata={"overrules": permit["verdict_id"]})
                self._gate.checker.record(unscored(case, Status.SKIPPED, "A person approved it."))
        return {"messages": [tool_permits.updated(message, decided)]}

    def _checked(self, request: ModelRequest[Any], handler: Any) -> CheckedModel:
        def call(_: Any) -> Any:
            return handler(request)

        tools, schemas = self._last_tools  # reading schemas is slow, and the tools seldom change
        if list(map(id, tools)) != list(map(id, request.tools)):
            tools, schemas = self._last_tools = list(request.tools), schemas_of(request.tools)
        return CheckedModel(self._gate, schemas, call, call)

    def _refusal(self, request: ToolCallRequest) -> ToolMessage | None:
        call = request.tool_call
        if self._gate.rule(call["name"]).skip:
            return None
        permit = tool_permits.find(call, tool_permits.messages_in(request.state))
        return tool_permits.refusal(call, permit["notice"] if permit else notices.UNCHECKED)

    def _watched(self, request: ToolCallRequest) -> ToolCallRequest:
        """A tool may have a model or another agent inside."""
        if request.tool is None or self._gate.rule(request.tool.name).skip:
            return request
        return request.override(tool=watch_tool(request.tool, self._options))


class ApprovalMiddleware(GuardMiddleware):
    """A class of its own, since `after_model` adds a step to every round of the agent."""

    def after_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        return self.ask_person(state)


def _approvals(reply: Any, count: int) -> list[bool]:
    decisions = reply.get("decisions") if isinstance(reply, dict) else None
    kinds = [one.get("type") for one in decisions or () if isinstance(one, dict)]
    if len(kinds) != count or not all(kind in _CHOICES for kind in kinds):
        raise SetupError(
            f'Resume with {{"decisions": [...]}}, holding {{"type": "approve"}} or '
            f'{{"type": "reject"}} for each of the {count} calls, not {reply!r:.200}.'
        )
    return [kind == "approve" for kind in kinds]
