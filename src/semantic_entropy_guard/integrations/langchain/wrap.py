"""Attaches a guard to a runnable, further in where the outside would be too late."""

from dataclasses import replace
from typing import Any

from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.runnables import Runnable, RunnableBinding, RunnableLambda, RunnableSequence
from langchain_core.runnables.history import RunnableWithMessageHistory
from langchain_core.tools import BaseTool

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.langchain import internals
from semantic_entropy_guard.integrations.langchain.capture.chain_parts import (
    components,
    has_tools,
    is_agent,
    is_state_graph,
    is_tool_node,
)
from semantic_entropy_guard.integrations.langchain.chat_model import GuardedChatModel
from semantic_entropy_guard.integrations.langchain.graph import wrap_graph
from semantic_entropy_guard.integrations.langchain.options import Options
from semantic_entropy_guard.integrations.langchain.runnable import (
    GuardedFunction,
    GuardedRunnable,
    LiveRunnable,
)
from semantic_entropy_guard.integrations.langchain.tool import wrap_tool


def wrap_runnable(
    runnable: Runnable[Any, Any], options: Options, *, live: bool = False
) -> Runnable[Any, Any]:
    core = _without_bindings(runnable)
    if isinstance(runnable, BaseTool):
        return wrap_tool(runnable, options, live=live or options.sentences)
    if is_tool_node(core):
        raise SetupError(
            "A ToolNode never sees the model call that has to be resampled. Wrap the compiled "
            "graph, or use bind_tools and tool_node of guard.middleware()."
        )
    if options.tools and live:
        raise SetupError("tools= is not for a live stream.")
    if isinstance(core, GuardedChatModel):  # the calls to check are those of the model in it
        options = replace(options, early=False)
    elif isinstance(core, BaseChatModel | BaseLLM) and options.llm is None:
        options = replace(options, llm=core)
    if live:
        return LiveRunnable(runnable, options)
    if isinstance(runnable, RunnableLambda):
        return GuardedFunction(runnable, options)
    if not (isinstance(core, RunnableWithMessageHistory) or _saves_steps(core)):
        if options.include_verdict or not isinstance(core, BaseChatModel):
            return GuardedRunnable(_with_agents_guarded(runnable, options), options)
    elif options.include_verdict:
        inner = wrap_runnable(runnable, replace(options, include_verdict=False))
        return GuardedRunnable(inner, replace(options, scope="inside", early=False))
    if isinstance(runnable, RunnableBinding):
        return runnable.model_copy(update={"bound": wrap_runnable(runnable.bound, options)})
    if isinstance(runnable, BaseChatModel):
        return GuardedChatModel(
            guarded=GuardedRunnable(runnable, options), profile=runnable.profile
        )
    if isinstance(runnable, RunnableWithMessageHistory):
        return _wrap_history(runnable, options)
    return wrap_graph(runnable, options, _with_agents_guarded)


def _wrap_history(history: RunnableWithMessageHistory, options: Options) -> Runnable[Any, Any]:
    """The same history around the guarded chain, so that it stores what the user was shown."""
    return type(history)(
        wrap_runnable(internals.chain_in(history), options),
        history.get_session_history,
        input_messages_key=history.input_messages_key,
        output_messages_key=history.output_messages_key,
        history_messages_key=history.history_messages_key,
        history_factory_config=history.history_factory_config,
        config=history.config,
        kwargs=history.kwargs,
    )


def _saves_steps(runnable: Any) -> bool:
    """Whether it is a graph, or an `entrypoint` that keeps what its tasks return."""
    if not internals.is_graph(runnable):
        return False
    return is_state_graph(runnable) or bool(runnable.checkpointer) or runnable.cache is not None


def _with_agents_guarded(runnable: Any, options: Options) -> Any:
    """A copy whose agents check their own calls. Any that this misses is refused when it runs."""
    has_hints = options.question or options.evidence or options.extract  # about the outside only
    if has_hints or not any(map(is_agent, components(runnable))):
        return runnable
    options = replace(options, scope="node", include_verdict=False)
    if isinstance(runnable, RunnableBinding):
        return runnable.model_copy(update={"bound": _with_agents_guarded(runnable.bound, options)})
    if isinstance(runnable, RunnableSequence):
        steps = (_with_agents_guarded(step, options) for step in runnable.steps)
        return RunnableSequence(*steps, name=runnable.name)
    if not is_agent(runnable):
        return runnable
    if is_state_graph(runnable):
        return wrap_graph(runnable, options, _with_agents_guarded)
    agent = runnable.agent  # of an AgentExecutor
    options = replace(options, tool_nodes={})
    steps = (GuardedRunnable(s, options) if has_tools(s) else s for s in agent.runnable.steps)
    agent = agent.model_copy(update={"runnable": RunnableSequence(*steps)})
    return runnable.model_copy(update={"agent": agent})


def _without_bindings(runnable: Runnable[Any, Any]) -> Runnable[Any, Any]:
    return _without_bindings(runnable.bound) if isinstance(runnable, RunnableBinding) else runnable
