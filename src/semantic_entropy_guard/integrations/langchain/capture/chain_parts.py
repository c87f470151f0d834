"""What a chain is made of, as far as can be seen without running it."""

import sys
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.output_parsers import JsonOutputToolsParser
from langchain_core.prompts import BasePromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnableLambda, RunnableSequence
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.fallbacks import RunnableWithFallbacks

from semantic_entropy_guard.integrations.langchain.internals import is_graph


def unbound(runnable: Any) -> Any:
    """What is left without `bind`, `with_config` and `with_retry`."""
    while isinstance(runnable, RunnableBindingBase):
        runnable = runnable.bound
    return runnable


def components(runnable: Any, *, in_functions: bool = False) -> Iterator[Any]:
    """The runnable and those in it. Looking `in_functions` reads their source, which is slow."""
    seen, waiting = set(), [runnable]
    while waiting:
        value = waiting.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, list | tuple):
            waiting += value
        elif isinstance(value, dict):
            waiting += value.values()
        elif isinstance(value, Runnable):
            yield value
            if isinstance(value, RunnableLambda):
                waiting += value.deps if in_functions else ()
            elif not isinstance(value, BaseLanguageModel | BasePromptTemplate | BaseRetriever):
                waiting += vars(value).values()


def has_model(runnable: Any) -> bool:
    return any(isinstance(c, BaseLanguageModel) for c in components(runnable, in_functions=True))


def is_last_step(step: object, chain: Any) -> bool:
    """`chain` may be a list of steps."""
    steps = getattr(chain := unbound(chain), "steps", chain)
    return is_last_step(step, steps[-1]) if steps and isinstance(steps, list) else chain is step


def is_state_graph(runnable: object) -> bool:
    module = sys.modules.get("langgraph.graph.state")  # nobody has a graph without importing it
    return module is not None and isinstance(runnable, module.CompiledStateGraph)


def has_guarded_nodes(graph: Any) -> bool:
    bodies = (node.bound for node in graph.nodes.values())
    return any(
        _is_a("GuardedRunnable", b) or (is_graph(b) and has_guarded_nodes(b)) for b in bodies
    )


def is_tool_node(runnable: object) -> bool:
    return _is_a("ToolNode", runnable)


def is_agent(runnable: Any) -> bool:
    """Whether it is a graph with a `ToolNode` or a tool-calling `AgentExecutor`, unwrapped."""
    if is_state_graph(runnable):
        bodies = (unbound(node.bound) for node in runnable.nodes.values())
        firsts = (b.runnable if isinstance(b, RunnableWithFallbacks) else b for b in bodies)
        return any(is_tool_node(unbound(body)) or is_agent(body) for body in firsts)
    steps = _is_a("AgentExecutor", runnable) and getattr(runnable.agent, "runnable", None)
    return any(map(has_tools, getattr(steps, "steps", ())))


def has_tools(step: object) -> bool:
    """Whether it is a model with tools bound."""
    return isinstance(unbound(step), BaseLanguageModel) and "tools" in getattr(step, "kwargs", {})


def _is_a(name: str, runnable: object) -> bool:
    return any(cls.__name__ == name for cls in type(runnable).__mro__)


def parses_calls_to(tools: Any, owners: list[Any]) -> bool:
    """Whether a model with these tools is followed by a parser, so that its calls are data."""
    sequences = [part.steps for part in components(owners) if isinstance(part, RunnableSequence)]
    return any(
        isinstance(parser, JsonOutputToolsParser)
        and getattr(model, "kwargs", {}).get("tools") == tools
        for steps in sequences + [owner for owner in owners if isinstance(owner, list)]
        for model, parser in pairwise(steps)
    )
