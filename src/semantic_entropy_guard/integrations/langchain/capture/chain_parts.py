"""What a chain is made of, as far as can be seen without running it."""

from collections.abc import Iterator
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.prompts import BasePromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnableLambda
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
