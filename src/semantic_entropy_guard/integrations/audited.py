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
    if any(cls.__name__ == "BaseQueryEngine" for cls in type(pipeline).__mro__):
        from semantic_entropy_guard.integrations.llamaindex import engines

        if not isinstance(pipeline, engines.GuardedQueryEngine):
            pipeline = engines.wrap_engine(
                pipeline, checker=options.checker, actions=options.actions
            )
        # A stream is checked only once it has been read.
        return lambda question, given: str(pipeline.query(question if given is None else given))
    raise SetupError(
        "An audit takes a LangChain chain, a graph, a function or a LlamaIndex query engine, not "
        f"{type(pipeline).__name__}. To compare retrievers, build one of those around each."
    )
