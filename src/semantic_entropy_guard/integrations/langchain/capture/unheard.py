"""Tells a node's own fixed text from that of a model which the guard did not hear.

A graph's node often answers with no model, and that is none of the guard's business. But one that
calls a provider's client, or a model in a thread without the config, fires no event either.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import islice
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable

from semantic_entropy_guard.integrations.langchain.capture.chain_parts import components
from semantic_entropy_guard.integrations.langchain.capture.output_parts import parts

_CLIENTS = re.compile(
    r"(anthropic|cohere|google\.gen(erative)?ai|groq|litellm|llama_cpp|llama_index\.llms|mistralai"
    r"|ollama|openai|together|transformers\.pipelines|vertexai|vllm)\b"
    r"|botocore\.client\.BedrockRuntime"
)
_OTHER_THREAD = re.compile(r"Thread|Executor|Pool|Parallel|run_in_executor|submit")
_DECORATED = (property, cached_property, staticmethod, classmethod, type(cache(len)))
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%[sd]")
_NOT_OWN = sys.stdlib_module_names | {"semantic_entropy_guard"}
_MAX_ITEMS = 100  # of one list or dictionary, which may be a whole corpus
_MAX_VALUES = 10_000


def is_unheard(node: Any, state: Any, written: Iterable[str | BaseMessage]) -> bool:
    """Whether the node can call a model unheard, and wrote more than its own text."""
    if not (written := list(written)):
        return False
    used = _used_by(node)
    can_hide = any(map(_is_client, used)) or (
        any(map(_holds_model, used)) and any(map(_loses_config, used))
    )
    return can_hide and not all(_is_made_of(used, state, part) for part in written)


def is_own_text(node: Any, state: Any, written: str | BaseMessage) -> bool:
    """Whether it is made only of strings from the node's code and its state."""
    return _is_made_of(_used_by(node), state, written)


def _is_made_of(used: list[Any], state: Any, written: str | BaseMessage) -> bool:
    strings = (one for one in used if isinstance(one, str))
    known = {piece for one in strings for piece in _PLACEHOLDER.split(one)}
    known |= {_text(p) for _, p in parts(state) if isinstance(p, str | int | float | BaseMessage)}
    rest = _text(written)
    for piece in sorted(known, key=len, reverse=True):
        rest = rest.replace(piece.strip(), "")
    return not any(map(str.isalnum, rest))


def _text(value: object) -> str:
    return str(value.text if isinstance(value, BaseMessage) else value)


def _is_client(value: Any) -> bool:
    return bool(_CLIENTS.match(f"{_module(value)}.{type(value).__name__}"))


def _holds_model(value: Any) -> bool:
    is_runnable = isinstance(value, Runnable)
    return is_runnable and any(isinstance(part, BaseLanguageModel) for part in components(value))


def _loses_config(value: Any) -> bool:
    """A LangChain model goes unheard only in another thread, or with callbacks of its own."""
    if isinstance(value, CodeType):
        return any(map(_OTHER_THREAD.search, value.co_names))
    return isinstance(value, Executor) or (isinstance(value, str) and value == "callbacks")


def _used_by(node: Any) -> list[Any]:
    """What the node's functions name, and so on through the application's own code."""
    found = [getattr(part, name, None) for part in components(node) for name in ("func", "afunc")]
    own = {package for package in map(_package, found) if not _is_never_own(package)}
    used: dict[int, Any] = {}
    # An attribute counts once some code names it: a node is not all that its class can do.
    names, attributes = {"__call__"}, defaultdict[str, list[Any]](list)
    for value in found:  # which grows as it is read
        if id(value) in used or len(used) >= _MAX_VALUES:
            continue
        used[id(value)] = value
        found += _named_by(value, own)
        if isinstance(value, CodeType):
            names.update(value.co_names, (c for c in value.co_consts if isinstance(c, str)))
        elif _is_own(value, own) and not isinstance(value, Runnable):
            for name, attribute in _attributes(value):
                attributes[name].append(attribute)
        for name in names & attributes.keys():
            found += attributes.pop(name)
    return list(used.values())


def _attributes(value: Any) -> Iterator[tuple[str, Any]]:
    for holder in (value, *(value if isinstance(value, type) else type(value)).__mro__):
        yield from list(getattr(holder, "__dict__", {}).items())


def _named_by(value: Any, own: set[str]) -> Iterable[Any]:
    if isinstance(value, CodeType):
        return value.co_consts
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, _DECORATED):
        return [getattr(value, name, None) for name in ("fget", "func", "__wrapped__")]
    if isinstance(value, dict):
        return [*islice(value, _MAX_ITEMS), *islice(value.values(), _MAX_ITEMS)]
    if isinstance(value, list | tuple):
        return islice(value, _MAX_ITEMS)
    if isinstance(value, Runnable) or not _is_own(value, own):
        return ()
    if isinstance(value, FunctionType):
        return _named_in(value)
    # The node may build an object of a class that it names, and so run its `__init__`.
    return [vars(c).get("__init__") for c in value.__mro__] if isinstance(value, type) else ()


def _named_in(function: FunctionType) -> Iterator[Any]:
    yield from (function.__code__, function.__defaults__)
    for name in _names(function.__code__):
        yield function.__globals__.get(name, sys.modules.get(name))  # it may import as it runs
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            yield cell.cell_contents


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _names(inner) if isinstance(inner, CodeType) else ()


def _is_own(value: Any, own: set[str]) -> bool:
    """Libraries are left out: a vector store holds a provider's client too."""
    package = _package(value)
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package in own or not (_is_never_own(package) or "-packages" in file)


def _is_never_own(package: str) -> bool:
    """Wherever it is installed, as with `pip install --target`."""
    return package in _NOT_OWN or package.startswith(("langchain", "langgraph", "langsmith"))


def _package(value: Any) -> str:
    return _module(value).partition(".")[0]


def _module(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    is_definition = isinstance(value, type | FunctionType | MethodType)
    return str((value if is_definition else type(value)).__module__)
