"""Turns a pipeline of either framework into a function that an audit can put questions to."""

import inspect
from collections.abc import Callable
from typing import Any

from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnableLambda

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.langchain.audited import AuditedChain
from semantic_entropy_guard.integrations.langchain.options import Options


def asker(pipeline: Any, options: Options) -> Callable[[str, Any], object]:
    """The function takes the question, and the whole input where a row gives one."""
    if inspect.isroutine(pipeline):
        pipeline = RunnableLambda(pipeline)
    if isinstance(pipeline, Runnable) and not isinstance(pipeline, BaseRetriever):
        return AuditedChain(pipeline, options)
    if any(cls.__name__ in ("BaseQueryEngine", "BaseChatEngine") for cls in type(pipeline).__mro__):
        from semantic_entropy_guard.integrations.llamaindex.audited import AuditedEngine

        return AuditedEngine(pipeline, options.checker, options.actions)
    raise SetupError(
        "An audit takes a LangChain chain, a graph, a function or a LlamaIndex engine, not "
        f"{type(pipeline).__name__}. To compare retrievers, build one of those around each."
    )
