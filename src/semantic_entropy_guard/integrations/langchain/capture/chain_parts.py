"""What a chain is made of, as far as can be seen without running it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.output_parsers import JsonOutputToolsParser
from langchain_core.prompts import BasePromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnableLambda, RunnableSequence
from langchain_core.runnables.base import RunnableBindingBase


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


def parses_calls_to(tools: Any, runnable: Any) -> bool:
    """Whether a model with these tools is followed by a parser, so that its calls are data."""
    return any(
        isinstance(parser, JsonOutputToolsParser)
        and getattr(model, "kwargs", {}).get("tools") == tools
        for part in components(runnable)
        if isinstance(part, RunnableSequence)
        for model, parser in pairwise(part.steps)
    )
