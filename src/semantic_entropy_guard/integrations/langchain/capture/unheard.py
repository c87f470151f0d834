"""Tells a node's own fixed text from that of a model which the guard did not hear.

A graph's node often answers with no model, and that is none of the guard's business. But one that
calls a provider's client, or a model in a thread without the config, fires no event either.
"""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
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
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%[sd]")
_NOT_OWN = sys.stdlib_module_names | {"semantic_entropy_guard"}
_MAX_ITEMS = 100  # of one list or dictionary, which may be a whole corpus
_MAX_VALUES = 10_000


def is_unheard(node: Any, state: Any, written: Iterable[str | BaseMessage]) -> bool:
    """Whether the node can reach a model, and wrote more than its code and its state hold."""
    texts = [_text(part) for part in written]
    used = list(islice(_used_by(node), _MAX_VALUES)) if texts else []
    if not any(map(_is_model, used)):
        return False
    known = {piece for one in used if isinstance(one, str) for piece in _PLACEHOLDER.split(one)}
    known |= {_text(p) for _, p in parts(state) if isinstance(p, str | int | float | BaseMessage)}
    rest = "\n".join(texts)
    for piece in sorted(known, key=len, reverse=True):
        rest = rest.replace(piece.strip(), "")
    return any(map(str.isalnum, rest))


def _text(value: object) -> str:
    return str(value.text if isinstance(value, BaseMessage) else value)


def _is_model(value: Any) -> bool:
    if isinstance(value, Runnable):
        return any(isinstance(part, BaseLanguageModel) for part in components(value))
    return bool(_CLIENTS.match(f"{_module(value)}.{type(value).__name__}"))


def _used_by(node: Any) -> Iterator[Any]:
    """What the node's functions name, and so on through the application's own code."""
    found = [getattr(part, name, None) for part in components(node) for name in ("func", "afunc")]
    own = {_package(function) for function in found}
    own = {name for name in own - _NOT_OWN if not name.startswith(("langchain", "langgraph"))}
    seen: set[int] = set()
    for value in found:  # which grows as it is read
        if id(value) not in seen:
            seen.add(id(value))
            yield value
            found += _named_by(value, own)


def _named_by(value: Any, own: set[str]) -> Iterable[Any]:
    if isinstance(value, CodeType):
        return value.co_consts
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, dict | list | tuple):
        return islice(value.values() if isinstance(value, dict) else value, _MAX_ITEMS)
    if isinstance(value, Runnable) or not _is_own(value, own):
        return ()
    if isinstance(value, FunctionType):
        return _named_in(value)
    return [*getattr(value, "__dict__", {}).values(), type(value)]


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
    return package in own or not (package in _NOT_OWN or "-packages" in file)


def _package(value: Any) -> str:
    return _module(value).partition(".")[0]


def _module(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    is_definition = isinstance(value, type | FunctionType | MethodType)
    return str((value if is_definition else type(value)).__module__)
