"""`guard.wrap(graph)`: a copy that runs each of its nodes and conditional edges under the guard."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.fallbacks import RunnableWithFallbacks

from semantic_entropy_guard.integrations.langchain import internals
from semantic_entropy_guard.integrations.langchain.agent.gate import refusal
from semantic_entropy_guard.integrations.langchain.agent.step import schemas_of
from semantic_entropy_guard.integrations.langchain.capture.chain_parts import is_tool_node
from semantic_entropy_guard.integrations.langchain.options import Options
from semantic_entropy_guard.integrations.langchain.request import Request
from semantic_entropy_guard.integrations.langchain.runnable import GuardedRunnable

_START, _END = "__start__", "__end__"
_FRAMEWORK = ("langchain.", "langgraph.")


def wrap_graph(
    graph: Any, options: Options, prepare: Callable[[Any, Options], Any]
) -> Runnable[Any, Any]:
    """Only checked text is written to the copy's state. Each node's body is given to `prepare`."""
    internals.require_langgraph()
    schemas: dict[str, Any] = {}
    bodies = {name: _gated(node.bound, schemas) for name, node in graph.nodes.items()}
    keys = list(graph.stream_channels_list)
    options = replace(options, scope="node", tool_nodes=schemas, state_keys=keys)
    route = partial(_Route.around, options=options.for_step())
    nodes = {}
    for name, node in graph.nodes.items():
        own = replace(options, is_last=options.is_last and not _has_successor(graph, name))
        changes: dict[str, Any] = {
            "writers": [internals.with_route(writer, route) for writer in node.writers],
            "cache_policy": options.own_cache(node.cache_policy),
        }
        if internals.is_graph(node.bound):
            changes["bound"] = subgraph = wrap_graph(node.bound, own, prepare)
            changes["subgraphs"] = node.subgraphs and [subgraph]
        elif name != _START:
            # A model inside a tool is another agent's, whose calls this node will never see.
            own = own if bodies[name] is node.bound else replace(own, tool_nodes={})
            changes["bound"] = GuardedRunnable(prepare(bodies[name], own), own)
        nodes[name] = node.copy(changes)
    policy = options.own_cache(graph.cache_policy)
    guarded: Runnable[Any, Any] = graph.copy({"nodes": nodes, "cache_policy": policy})
    return guarded


def _has_successor(graph: Any, name: str) -> bool:
    if (builder := getattr(graph, "builder", None)) is None:
        return False
    edges = [*builder.edges, *((s, end) for starts, end in builder.waiting_edges for s in starts)]
    return bool(builder.branches.get(name)) or any(s == name and e != _END for s, e in edges)


def _gated(runnable: Any, schemas: dict[str, Any]) -> Any:
    """With any `ToolNode` in it refusing blocked calls. Its tools are added to `schemas`."""
    if is_tool_node(runnable):
        schemas |= schemas_of(runnable.tools_by_name.values())
        return internals.with_tool_check(runnable, refusal)
    if not isinstance(runnable, RunnableWithFallbacks | RunnableBindingBase):
        return runnable
    name = "runnable" if isinstance(runnable, RunnableWithFallbacks) else "bound"
    inner = _gated(getattr(runnable, name), schemas)
    return (
        runnable if inner is getattr(runnable, name) else runnable.model_copy(update={name: inner})
    )


class _Route(Runnable[Any, Any]):
    """A conditional edge's function. A node's name is not delivered, but what it sends is."""

    def __init__(self, bound: Runnable[Any, Any], options: Options) -> None:
        self.bound, self._options = bound, replace(options, is_last=False)

    @classmethod
    def around(cls, path: Any, options: Options) -> Runnable[Any, Any]:
        module = getattr(getattr(path, "func", None), "__module__", None) or ""
        return path if module.startswith(_FRAMEWORK) else cls(path, options)  # which asks no model

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        config, names = ensure_config(config), list[Any]()
        with Request.around(self.bound, self._options, config, in_loop=False) as request:

            def work(state: Any) -> list[Any]:
                return _sends(self.bound.invoke(state, request.config), names)

            return request.run(input, work) + names

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        config, names = ensure_config(config), list[Any]()
        with Request.around(self.bound, self._options, config, in_loop=True) as request:

            async def work(state: Any) -> list[Any]:
                return _sends(await self.bound.ainvoke(state, request.config), names)

            return await request.arun(input, work) + names


def _sends(result: Any, names: list[Any]) -> list[Any]:
    """Those among an edge's destinations. The others are added to `names`."""
    destinations = result if isinstance(result, list | tuple) else [result]
    names += [one for one in destinations if not hasattr(one, "arg")]
    return [one for one in destinations if hasattr(one, "arg")]
