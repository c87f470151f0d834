"""What the application's own code names, as far as can be seen without running it.

Its strings tell a footer or a fixed reply from a model's text. Its clients and threads tell whether
it could call a model that no framework reports.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import islice
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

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


class Code:
    """These functions, what they name, and so on through the application's own code.

    Args:
        stops_at: The framework's objects, which are noted but not looked into.
        inside: Gives the application's functions in one of those.
    """

    def __init__(
        self,
        functions: Iterable[Any],
        stops_at: type | tuple[type, ...],
        inside: Callable[[Any], Iterable[Any]] = lambda _: (),
    ) -> None:
        found = list(functions)
        own = {package for package in map(_package, found) if not _is_never_own(package)}
        used: dict[int, Any] = {}
        # An attribute counts once some code names it: a node is not all that its class can do.
        names, attributes = {"__call__"}, defaultdict[str, list[Any]](list)
        for value in found:  # which grows as it is read
            if id(value) in used or len(used) >= _MAX_VALUES:
                continue
            used[id(value)] = value
            if isinstance(value, stops_at):
                found += inside(value)
            if isinstance(value, (str, stops_at)):
                continue
            found += _named_by(value, own)
            if isinstance(value, CodeType):
                names.update(value.co_names, (c for c in value.co_consts if isinstance(c, str)))
            elif _is_own(value, own):
                for name, attribute in _attributes(value):
                    attributes[name].append(attribute)
            for name in names & attributes.keys():
                found += attributes.pop(name)
        self.values = list(used.values())

    @cached_property
    def strings(self) -> set[str]:
        """Templates are cut at their placeholders."""
        strings = (value for value in self.values if isinstance(value, str))
        return {piece for string in strings for piece in _PLACEHOLDER.split(string)}

    @property
    def uses_client(self) -> bool:
        return any(_CLIENTS.match(f"{_module(v)}.{type(v).__name__}") for v in self.values)

    @property
    def uses_threads(self) -> bool:
        return any(
            isinstance(value, Executor)
            or (isinstance(value, CodeType) and any(map(_OTHER_THREAD.search, value.co_names)))
            for value in self.values
        )

    @staticmethod
    def spells(strings: Iterable[str], text: str) -> bool:
        """Whether the text is made only of these strings."""
        for string in sorted(set(strings), key=len, reverse=True):
            text = text.replace(string.strip(), "")
        return not any(map(str.isalnum, text))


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
    if not _is_own(value, own):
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
    return package in _NOT_OWN or package.startswith(
        ("langchain", "langgraph", "langsmith", "llama_index")
    )


def _package(value: Any) -> str:
    return _module(value).partition(".")[0]


def _module(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    is_definition = isinstance(value, type | FunctionType | MethodType)
    return str((value if is_definition else type(value)).__module__)
